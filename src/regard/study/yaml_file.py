"""Reads YAML as text, lists and mappings, within the limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from regard.data.words import composed
from regard.errors import RegardError

MAX_DESIGN_BYTES = 256 * 2**10
MAX_NESTING = 20
MAX_EXPANDED = 2**20  # characters and values, with each alias written out
_NUMBER_SIGN = re.compile(r" (#\S*\d\S*)")  # as in "IRB #2024-17", which YAML takes for a comment
_TITLE = re.compile(r"\ufeff?\s*\w[^:\n]*\n")
QUOTE = "quote text that holds any of : , ? # [ ] { }"


class _Loader(yaml.BaseLoader):
    """Reads every value as text, so that the options Yes, No and 010 stay as typed, and refuses repeated keys."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.read_bytes())
        self._file, self._depth, self._size = path.name, 0, 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}  # of each finished node: its size and its depth

    def compose_node(self, parent: Any, index: Any) -> Any:
        line, is_alias = self.peek_event().start_mark.line + 1, self.check_event(yaml.AliasEvent)
        where = f"Line {line} of {self._file}"
        too_deep = RegardError(f"{where} is nested over the limit of {MAX_NESTING} levels. Check its brackets.")
        if self._depth >= MAX_NESTING:
            raise too_deep
        self._depth += 1
        before, node = self._size, super().compose_node(parent, index)
        self._depth -= 1
        assert node
        if is_alias:
            size, depth = self._extents.get(node, (0, MAX_NESTING))  # an alias within its own anchor never ends
            if self._depth + depth > MAX_NESTING:
                raise too_deep
            self._size += size
        else:
            self._size += 1 + len(node.value)
            depth = 1 + max((self._extents[child][1] for child in _children(node)), default=0)
            self._extents[node] = self._size - before, depth
        if self._size > MAX_EXPANDED:
            raise RegardError(f"{where} has aliases that expand over the limit of {MAX_EXPANDED >> 20} MiB. Use fewer.")
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value) if isinstance(key, yaml.ScalarNode) else None)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: Any) -> Any:
        end, unquoted_text = node.end_mark, node.style is None and any(map(str.isalpha, node.value))
        if unquoted_text and (lost := _NUMBER_SIGN.match(end.buffer, end.pointer)):
            raise yaml.MarkedYAMLError(problem=f"the text would be cut off at {lost[1]!r}", problem_mark=end)
        return composed(str(super().construct_scalar(node)))


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def read_yaml(path: Path) -> tuple[Any, yaml.Node | None]:
    """The content, and the nodes that say on which line each part stands."""
    if path.stat().st_size > MAX_DESIGN_BYTES:
        raise RegardError(f"{path.name} is over the limit of {MAX_DESIGN_BYTES >> 10} KiB for a design. Is it one?")
    try:
        loader = _Loader(path)
        root = loader.get_single_node()
        content = loader.construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        if error.problem_mark and (title := _TITLE.match(error.problem_mark.buffer or "")):
            line = title[0].count("\n")
            raise RegardError(f"Line {line} of {path.name} is no `name: value`. Start a comment with #.") from None
        where = f"Line {error.problem_mark.line + 1} of {path.name}" if error.problem_mark else path.name
        raise RegardError(f"{where} is not valid YAML: {error.problem}. Indent with spaces, and {QUOTE}") from None
    except yaml.YAMLError:
        raise RegardError(f"{path.name} is not YAML in UTF-8. Save it again as UTF-8 text.") from None
    return content, root
