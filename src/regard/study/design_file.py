"""Reads a design file, and says on which line it is wrong."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from regard.errors import RegardError
from regard.study.design import DESIGN_FORMAT, Design
from regard.study.pages import Part
from regard.study.yaml_file import QUOTE, read_yaml

DESIGN_FILE = "study.yaml"
_FAULTS_SHOWN = 8


def design_path(path: Path) -> Path:
    """The design file, given itself or its folder."""
    path = path.expanduser() / DESIGN_FILE if path.expanduser().is_dir() else path.expanduser()
    if not path.is_file():
        raise RegardError(f"There is no design file {str(path)!r}. Check the path, or run `regard study init`.")
    return path


def read_design(path: Path) -> Design:
    content, root = read_yaml(path)
    if not isinstance(content, dict):
        raise RegardError(f"{path.name} holds no design. `regard study init` writes one to start from.")
    if isinstance(stated := content.get("format"), str) and stated.isdecimal() and int(stated[:9]) > DESIGN_FORMAT:
        raise RegardError(f"{path.name} has format {stated}, and this regard reads up to {DESIGN_FORMAT}. Upgrade it.")
    try:
        return Design.model_validate(content)
    except ValidationError as error:
        faults = [_explain(fault, root, path.name) for fault in error.errors()[:_FAULTS_SHOWN]]
        raise RegardError("\n".join(faults)) from None


def _line(node: Any, location: tuple[str | int, ...]) -> int:
    line = node.start_mark.line
    for part in location:
        if isinstance(node, yaml.MappingNode) and (found := [pair for pair in node.value if pair[0].value == part]):
            line, node = found[0][0].start_mark.line, found[0][1]
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            node = node.value[part]
            line = node.start_mark.line
    return line + 1


def _settings(model: type[Part] = Part) -> set[str]:
    return set(model.model_fields).union(*map(_settings, model.__subclasses__()))


def _explain(fault: Any, root: Any, name: str) -> str:
    location = fault["loc"]
    if location[:1] == ("pages",):
        location = location[:2] + location[3:]  # pydantic puts the page's type in between
    key = next((part for part in reversed(location) if isinstance(part, str) and part != "[key]"), "")
    where = f"Line {_line(root, location)} of {name}" if location else name
    match fault["type"]:
        case "value_error":
            what = str(fault["ctx"]["error"])
        case "missing":
            where, what = where if len(location) > 1 else name, f"{key} is missing. Add it."
        case "extra_forbidden" if key.isdecimal():
            what = f"the comma before {key} ends a value. Write numbers with a decimal point."
        case "extra_forbidden":
            close = get_close_matches(key.lower(), _settings() - {key}, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"Move or delete it, or {QUOTE}"
            what = f"{key!r} is no setting here. {remedy}"
        case "union_tag_invalid" | "union_tag_not_found":
            what = "a page's type is one of instructions, questions, comprehension, likert, lesson and trials."
        case "string_pattern_mismatch" if key == "completion_url":
            what = "completion_url must start with https:// and hold no spaces."
        case "string_pattern_mismatch" if key != "language":
            what = f"{fault['input']!r} cannot be a name. Use letters, digits and dashes."
        case "string_too_short":
            what = f"{key} is blank. Give it a text, or delete it."
        case "int_parsing" | "float_parsing":
            what = f"{key} must be a {'whole ' * (fault['type'] == 'int_parsing')}number, not {fault['input']!r}."
        case "list_type":
            what = f"{key} takes a list, as in [first, second]."
        case "string_type":
            what = f"{key} must be text. Put it in quotes if it holds a colon, a comma or brackets."
        case "model_type" | "dict_type" | "model_attributes_type":
            what = f"{key} takes indented `name: value` lines."
        case _:
            what = f"{key}: {fault['msg'][0].lower()}{fault['msg'][1:]}."
    return f"{where}: {what}"
