"""Runs the manual's examples as they stand, a page at a time, in a folder of tiny inputs.

`manual/stand_ins.py` has all that differs from a user's run. A command that cannot run here falls under a rule
in `NOT_RUN`, and is checked against the program that it calls.
"""

import re
import shlex
import tomllib

import pytest
import street
import typer.main
from manual import stand_ins
from manual.inputs import Inputs
from manual.pages import PAGES, ROOT, examples, paths_read

from regard.cli import app

REGARD = typer.main.get_command(app)


def split_command(words):
    command, arguments = REGARD, words[1:]
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    return command, arguments


def parse_regard(words):
    command, arguments = split_command(words)
    command.make_context("regard", arguments)


def parse_launcher(words):
    from accelerate.commands.launch import launch_command_parser
    from torch.distributed.run import get_args_parser

    is_torchrun = words[0] == "torchrun"
    parser = get_args_parser() if is_torchrun else launch_command_parser()
    launched = parser.parse_args(words[1 if is_torchrun else 2 :])
    if launched.module:
        assert launched.training_script == "regard"
        parse_regard(["regard", *launched.training_script_args])


def check_make(words):
    assert set(words[1:]) <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


def check_pip(words):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert all(extra in extras for named in re.findall(r"\[(.*)]", words[-1]) for extra in named.split(","))


def check_script(words):
    source = (ROOT / words[1]).read_text(encoding="utf-8")
    assert all(f'"{word}"' in source for word in words if word.startswith("--"))


# What a command matches, why it is not run, and its check.
NOT_RUN = [
    (r"make ", "installs packages", check_make),
    (r"pip install ", "installs packages", check_pip),
    (r"torchrun |accelerate launch ", "starts processes, as tests/scaling does", parse_launcher),
    (r"python (benchmarks|scripts)/", "takes minutes", check_script),
    (r"regard demo", "has tests of its own", parse_regard),
    (r"regard .*(\$CUB|\$REGARD_DATA|osie/)", "needs real data", parse_regard),
]


def rule_for(example):
    line = "" if isinstance(example, str) else " ".join(example)
    return next(((why, check) for pattern, why, check in NOT_RUN if re.match(pattern, line)), None)


RUN = {page: found for page in PAGES if (found := [each for each in examples(page) if not rule_for(each)])}
CHECKED = [
    pytest.param(each, rule[1], id=f"{page}: {shlex.join(each)} ({rule[0]})")
    for page in PAGES
    for each in examples(page)
    if (rule := rule_for(each))
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        stand_ins.install(patch)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield Inputs(tmp_path_factory.mktemp("inputs"))


@pytest.mark.parametrize("page", RUN)
def test_the_examples_run(page, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"camera": [(0.0, street.scene(0)[0])]}
    for example in RUN[page]:
        print(f"\n>>> {example if isinstance(example, str) else shlex.join(example)}")
        if isinstance(example, str):
            inputs.supply(paths_read(example), tmp_path)
            exec(compile(example, page, "exec"), names)
        else:
            assert example[0] == "regard", "Add a rule to NOT_RUN."
            inputs.supply(paths_read(split_command(example)[1]), tmp_path)
            assert not REGARD.main(example[1:], "regard", standalone_mode=False)
            if "-o" in example and "--dry-run" not in example:
                assert (tmp_path / example[example.index("-o") + 1]).exists()


@pytest.mark.parametrize(("words", "check"), CHECKED)
def test_a_command_that_cannot_run_here_is_well_formed(words, check):
    check(words)
