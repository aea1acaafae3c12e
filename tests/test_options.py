"""The same option means the same thing in every command."""

import inspect
from collections import defaultdict
from typing import get_type_hints

import pytest
import typer.main
from typer.testing import CliRunner

import regard
from regard.cli import app


def walk(command, path=()):
    if not hasattr(command, "commands"):
        yield " ".join(path), command
    for name, each in getattr(command, "commands", {}).items():
        yield from walk(each, (*path, name))


COMMANDS = dict(walk(typer.main.get_command(app)))
OPTIONS = defaultdict(dict)
for path, command in COMMANDS.items():
    for option in command.params:
        if option.param_type_name == "option":
            OPTIONS[option.opts[0]][path] = option

FUNCTIONS = {
    "audit": "audit",
    "compare": "compare",
    "data shapes": "write_shapes",
    "data drives": "write_drives",
    "drive attend evaluate": "evaluate_attention",
    "drive attend fit": "fit_attention",
    "drive attend run": "run_attention",
    "drive maneuver evaluate": "evaluate_maneuvers",
    "drive maneuver fit": "fit_maneuvers",
    "drive maneuver run": "follow_maneuvers",
    "gain": "fit_gain",
    "gaze fit": "fit_gaze",
    "leakage": "leakage",
    "predict": "predict",
    "reader fit": "fit_reader",
    "reader predict": "predict_reader",
    "retrain": "retrain",
    "study check": "check_study",
    "study export": "export_study",
    "study init": "init_study",
    "study serve": "serve_study",
    "study simulate": "simulate_study",
    "teach concepts": "find_concepts",
    "teach lesson": "write_lessons",
    "teach questions": "write_questions",
    "teach simulate": "simulate_teaching",
}
# In Python, these go to load_model, open_images, load_maps and open_gaze.
OPENING = {"mean", "std", "size", "resize", "model_classes", "device", "split", "maps_geometry", "sigma_px"}
SWITCHES = {"no_images": "gallery", "no_audit": "audited"}  # any other --no-x is x=False


def kind(path, option):
    """The option's type, whether or not it may be left out."""
    return get_type_hints(COMMANDS[path].callback)[option.name] | None


@pytest.mark.parametrize("name", [name for name, users in OPTIONS.items() if len(users) > 1])
def test_a_shared_option_has_one_type_spelling_and_meaning(name):
    forms = {
        path: (kind(path, option), *option.opts, *option.secondary_opts, option.help.split(". ")[0].rstrip("."))
        for path, option in OPTIONS[name].items()
    }
    assert len(set(forms.values())) == 1, forms


def test_the_help_shows_no_value_after_a_switch():
    printed = CliRunner().invoke(app, ["drive", "attend", "run", "--help"]).output
    assert "--overwrite" in printed and "bool" not in printed.lower()


def test_a_meaning_has_one_name():
    names = defaultdict(set)
    for name, users in OPTIONS.items():
        for option in users.values():
            names[option.help].add(name)
    assert all(text and len(each) == 1 for text, each in names.items()), names


@pytest.mark.parametrize("path", FUNCTIONS)
def test_python_keywords_have_the_options_names_and_defaults(path):
    keywords = inspect.signature(getattr(regard, FUNCTIONS[path])).parameters
    for option in (users[path] for users in OPTIONS.values() if path in users):
        if option.name in keywords:
            default = keywords[option.name].default
            if all(isinstance(each, int | float) for each in (default, option.default)):
                assert option.default == default, option.name
        else:
            turned_off = SWITCHES.get(option.name, option.name.removeprefix("no_"))
            assert option.name in {*OPENING, "dry_run"} or turned_off in keywords, option.name


def test_every_command_that_writes_can_be_told_to_overwrite():
    assert set(OPTIONS["--out"]) <= set(OPTIONS["--overwrite"])
