"""What the manual names exists, and what is public is in the manual. `make docs` checks its links."""

import pkgutil
import re
from importlib import import_module

import pytest
import typer.main
import yaml
from manual.pages import PAGES, ROOT, inline_code

import regard
from regard.cli import app

IN_REFERENCE = re.findall(r"^::: (\S+)$", PAGES["docs/api.md"], re.MULTILINE)
EQUATIONS = {"4": 2, "5": 3, "6": 6, "B": 1, "F": 5}  # how many each part of the dissertation numbers


def options_of(command):
    own = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def test_the_papers_code_names_resolve():
    names = [name for name in inline_code("docs/papers.md") if re.fullmatch(r"\w+(\.\w+)+", name)]
    assert len(names) > 80
    for name in names:
        pkgutil.resolve_name(f"regard.{name}")


def test_every_numbered_equation_has_a_row():
    places = " ".join(re.findall(r"^\| Equations? ([^|]+)\|", PAGES["docs/papers.md"], re.MULTILINE))
    wanted = {f"{part}.{number + 1}" for part, count in EQUATIONS.items() for number in range(count)}
    assert set(re.findall(r"\w\.\d", places)) == wanted


@pytest.mark.parametrize("package", ["regard", "regard.gaze", "regard.reader", "regard.study"])
def test_the_reference_has_every_public_name(package):
    public = getattr(import_module(package), "__all__", [])
    assert not {f"{package}.{name}" for name in public} - set(IN_REFERENCE)


def test_everything_in_the_reference_has_a_docstring():
    from griffe import load

    package = load("regard", search_paths=[ROOT / "src"])
    assert not [name for name in IN_REFERENCE if not package[name.removeprefix("regard.")].has_docstring]


@pytest.mark.parametrize("page", PAGES)
def test_names_and_options_in_the_text_exist(page):
    scripts = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("benchmarks/*.py"))
    launchers = {"--max-restarts", "--multi_gpu"}
    known = options_of(typer.main.get_command(app)) | set(re.findall(r'"(--[\w-]+)"', scripts)) | launchers
    text = " ".join(inline_code(page))
    assert not set(re.findall(r"--\w[\w-]*\w(?![\w-])", text)) - known - {"--help"}
    for name in re.findall(r"\bregard(?:\.\w+)+", text):
        pkgutil.resolve_name(name)


def test_the_readme_lists_every_page():
    assert not [page for page in PAGES if page != "README.md" and f"]({page})" not in PAGES["README.md"]]


def test_the_citation_and_the_changelog_have_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["version"] == regard.__version__
    assert f"## {regard.__version__}" in PAGES["CHANGELOG.md"]
