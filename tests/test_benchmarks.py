"""The benchmarks are too slow for CI, but a renamed command or option must not break them unseen."""

from pathlib import Path

import typer.main

from regard.cli import app


def test_the_timed_commands_exist_with_their_options(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from suite.features import FEATURES

    lines = [feature.command for feature in FEATURES.values() if isinstance(feature.command, str)]
    assert lines
    for line in lines:
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "commands") and words != ["--help"]:
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("-")} <= known | {"--help"}, line
