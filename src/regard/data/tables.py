"""The one reader and writer of tables: delimited text or a spreadsheet, as people really save them."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from regard.data.files import replacing
from regard.errors import RegardError, some_of

SPREADSHEET_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
TABLE_SUFFIXES = SPREADSHEET_SUFFIXES | {".csv", ".tsv", ".txt"}
MAX_TABLE_BYTES = 4 * 2**30
_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 50
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = r"'*[=+\-@\t\r]"

Columns = Mapping[str, Sequence[str]]  # our name for a column, and its spellings from best to worst


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file as text, indexed by line number."""

    name: str
    cells: pd.DataFrame

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def text(self, column: str, *, blank: bool = False) -> list[str]:
        values = self.cells[column]
        if not blank and (values == "").any():
            raise RegardError(
                f"Line {(values == '').idxmax()} of {self.name} has no {column}. Fill it in or delete it."
            )
        return as_typed(values).tolist()


def _fold(heading: object) -> str:
    return re.sub(r"[\W_]+", "", str(heading).casefold())


def _locate(header: Sequence[object], columns: Columns) -> dict[str, int]:
    folded = [_fold(heading) for heading in header]
    found = {
        name: [folded.index(s) for s in map(_fold, spellings) if s in folded] for name, spellings in columns.items()
    }
    return {name: places[0] for name, places in found.items() if places}


def read_table(path: Path, columns: Columns, *, required: Sequence[str]) -> Table:
    """Read `columns`, whatever the separator, letter case, padding, empty rows or title above the header."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise RegardError(f"{path.name} is over the limit of {MAX_TABLE_BYTES >> 30} GiB for a table. Split it.")
    try:
        if path.suffix.lower() in SPREADSHEET_SUFFIXES:
            rows = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="calamine").to_numpy().tolist()
        else:
            with path.open(encoding="utf-8-sig", newline="") as file:
                top = list(islice(file, _LINES_SEARCHED_FOR_HEADER))
                separator = max(
                    _SEPARATORS,
                    key=lambda s: max((len(_locate(r, columns)) for r in csv.reader(top, delimiter=s)), default=0),
                )
                file.seek(0)
                rows = list(csv.reader(file, delimiter=separator, skipinitialspace=True))
    except UnicodeDecodeError as error:
        raise RegardError(f"{path.name} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    headers = [_locate(row, columns) for row in rows[:_LINES_SEARCHED_FOR_HEADER]]
    line = max(range(len(headers)), key=lambda at: len(headers[at]), default=0)
    if missing := [name for name in required if not headers or name not in headers[line]]:
        raise RegardError(
            f"{path.name} has no {missing[0]} column. Head it with one of {some_of(columns[missing[0]])}."
        )
    body = {at: row for at, row in enumerate(rows[line + 1 :], line + 2) if any(cell.strip() for cell in row)}
    cells = {
        name: [row[place].strip() if place < len(row) else "" for row in body.values()]
        for name, place in headers[line].items()
    }
    return Table(path.name, pd.DataFrame(cells, index=list(body), dtype=str))


def as_typed(values: pd.Series) -> pd.Series:
    """Undo the apostrophe that `write_table` puts before text that looks like a formula."""
    return values.str.replace(f"^'({_FORMULA})", r"\1", regex=True)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a CSV whole or not at all. Text stays text when a spreadsheet opens it."""
    text = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    safe = {name: frame[name].astype("string").str.replace(f"^({_FORMULA})", r"'\1", regex=True) for name in text}
    with replacing(path) as draft:
        frame.assign(**safe).to_csv(draft, index=False, lineterminator="\n")
