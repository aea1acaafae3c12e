"""Recognizes a table's columns by their headings, however those are spelled."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from regard.data.words import composed, fold

MAX_COLUMNS = 20_000
ANY_UNIT = " [*]"
_BRACKETED_UNIT = re.compile(r"(.+?)[\[(](?:in )?([^\[(]*)[\])]")
_TRAILING_UNIT = re.compile(
    r"(.+?)(?:[\W_]+(?:in[\W_])?|(?<=[a-z])(?=[A-Z]))"
    r"((?i:[mnu\u00b5\u03bc]?s(?:ecs?)?|(?:milli|micro|nano)?seconds|px|pix(?:els?)?|norm|deg(?:rees)?|[mc]m))"
)

# Our name for a column, and its spellings from best to worst. "time [*]" also matches time_ms and "Time (s)".
Columns = Mapping[str, Sequence[str]]


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]+", "", fold(heading))


def split_unit(heading: str) -> tuple[str, str]:
    heading = composed(heading).strip()[:200]
    match = _BRACKETED_UNIT.fullmatch(heading) or _TRAILING_UNIT.fullmatch(heading)
    return (_bare(match[1]), _bare(match[2])) if match else (_bare(heading), "")


class HeaderRow(NamedTuple):
    """A row that may be the header."""

    layout: str  # the separator, or the sheet's name
    number: int  # from 0
    cells: list[str]
    places: dict[str, list[int]]  # of each spelling

    def locate(self, columns: Columns) -> dict[str, list[int]]:
        found = {
            name: next(filter(None, (self.places.get(_spelling(s)) for s in spellings)), None)
            for name, spellings in columns.items()
        }
        return {name: places for name, places in found.items() if places}


@cache
def _spelling(spelling: str) -> str:
    return _bare(spelling) + "*" * spelling.endswith(ANY_UNIT)


def header_row(layout: str, number: int, cells: list[str]) -> HeaderRow:
    places: dict[str, list[int]] = {}
    for place, cell in enumerate(cells[:MAX_COLUMNS]):
        places.setdefault(_bare(cell), []).append(place)
        places.setdefault(split_unit(cell)[0] + "*", []).append(place)
    return HeaderRow(layout, number, cells, places)
