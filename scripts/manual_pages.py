"""MkDocs hooks: the site gets the README and its neighbors as pages, and the command line's own help as a reference."""

import html
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer.main
from mkdocs.structure.files import File

from regard.cli import app

ROOT = Path(__file__).parents[1]
FROM_ROOT = {"README.md": "index.md"} | {name: name for name in ("CONTRIBUTING.md", "CHANGELOG.md", "CITATION.cff")}


def on_files(files: Any, config: Any) -> None:
    for source, name in FROM_ROOT.items():
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri != "commands.md":
        return markdown
    return "\n".join([markdown, *_subcommands(typer.main.get_command(app), ["regard"])])


def _subcommands(group: Any, path: list[str]) -> Iterator[str]:
    for name in group.list_commands(None):
        command, words = group.commands[name], [*path, name]
        yield f"\n{'#' * min(len(words), 3)} {' '.join(words)}\n\n{html.escape(command.help)}\n"
        if hasattr(command, "commands"):
            yield from _subcommands(command, words)
        else:
            yield "| Argument or option | Meaning | Default |\n|---|---|---|"
            yield from map(_row, command.params)


def _row(parameter: Any) -> str:
    is_option = parameter.param_type_name == "option"
    names = [*parameter.opts, *parameter.secondary_opts] if is_option else [parameter.metavar or parameter.name.upper()]
    meaning = html.escape(" ".join((parameter.help or "").split())).replace("|", r"\|")
    unset = parameter.default is None or parameter.default is False or parameter.default == ""
    default = "Required" if parameter.required else "" if unset else f"`{parameter.default}`"
    return f"| {', '.join(f'`{name}`' for name in names)} | {meaning} | {default} |"
