"""The one reader and writer of tables: delimited text or a spreadsheet, as people really save them."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype, union_categoricals

from regard.data.files import replacing
from regard.data.spreadsheets import SPREADSHEET_SUFFIXES, read_sheets
from regard.data.table_headings import ANY_UNIT, MAX_COLUMNS, Columns, HeaderRow, header_row, split_unit
from regard.data.table_numbers import MISSING, decimal_mark, parse_numbers
from regard.data.text_files import read_top, reading_text
from regard.data.words import TRUTHS, composed, first_spellings, fold
from regard.errors import RegardError, some_of

TABLE_SUFFIXES = SPREADSHEET_SUFFIXES | {".csv", ".tsv", ".txt"}
_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 50
_TOP_CHARACTERS = 2**17 - 1  # under the csv module's limit for one cell
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 2_000_000, 2**17
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = r"'*[=+\-@\t\r]"
_ESCAPED = re.compile(f"^'({_FORMULA})")


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file, indexed by line number: floats for numbers, categories for text."""

    name: str
    cells: pd.DataFrame
    headings: Mapping[str, str] = field(default_factory=dict)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def __len__(self) -> int:
        return len(self.cells)

    def text(self, column: str, *, blank: bool = False) -> list[str]:
        if not blank:
            self.refuse(self.cells[column] == "", f"has no {column}. Fill it in or delete it.")
        return self.cells[column].tolist()

    def numbers(self, column: str, *, blank: bool = False) -> np.ndarray:
        """A column that was read as numeric. Blank cells are NaN."""
        if not blank:
            self.refuse(self.cells[column].isna(), f"has no {column}. Fill it in or delete it.")
        return self.cells[column].to_numpy()

    def truths(self, column: str) -> np.ndarray:
        """A column of words such as yes and no, as 1 and 0. Blank cells are NaN."""
        words, codes = self.cells[column].cat.categories.map(fold), self.cells[column].cat.codes.to_numpy()
        unknown = ~words.isin(list(TRUTHS))
        self.refuse(unknown[codes], f"has neither true nor false under {self.headings[column]!r}. Write 1 or 0.")
        return np.array([TRUTHS.get(word, np.nan) for word in words], float)[codes]

    def spelled_alike(self, *columns: str) -> "Table":
        """These columns hold names. Each takes its first spelling in its column, whatever its case and spacing."""
        cells = {column: self.cells[column] for column in columns if column in self}
        firsts = {column: first_spellings(each.unique()) for column, each in cells.items()}
        mixed = {column: first for column, first in firsts.items() if len(set(first.values())) < len(first)}
        alike = {column: cells[column].map(first).astype("category") for column, first in mixed.items()}
        return replace(self, cells=self.cells.assign(**alike))

    def unit(self, column: str) -> str:
        """The unit in the column's heading, in lower case without spaces, or an empty string."""
        return split_unit(self.headings[column])[1]

    def with_rows(self, what: str) -> "Table":
        if not len(self):
            raise RegardError(f"{self.name} has a header but no rows. Add the {what} below it.")
        return self

    def refuse(self, wrong: Any, complaint: str) -> None:
        """Raise for the first row that is `wrong`."""
        if np.any(wrong):
            raise RegardError(f"Line {self.cells.index[np.argmax(wrong)]} of {self.name} {complaint}")


class TableSource:
    """A file or a DataFrame whose top rows have been read, so that a caller can ask what it holds before reading it."""

    def __init__(self, source: Path | pd.DataFrame) -> None:
        self._source = source
        self._sheets: dict[str, pd.DataFrame] = {}
        self.name = "the DataFrame" if isinstance(source, pd.DataFrame) else source.name
        if isinstance(source, pd.DataFrame):
            self._top = {"": [[str(heading) for heading in source.columns]]}
        elif source.suffix.lower() in SPREADSHEET_SUFFIXES:
            self._sheets = read_sheets(source)
            self._top = {
                name: [list(map(str, row)) for row in sheet.head(_ROWS_SEARCHED_FOR_HEADER).to_numpy()]
                for name, sheet in self._sheets.items()
            }
        else:
            lines = re.findall(r".*\n|.+", read_top(source, _TOP_CHARACTERS))
            self._top = {s: list(islice(_records(lines, s), _ROWS_SEARCHED_FOR_HEADER)) for s in _SEPARATORS}
        self._rows = [header_row(layout, *row) for layout, rows in self._top.items() for row in enumerate(rows)]

    def has(self, columns: Columns, required: Collection[str]) -> bool:
        return bool(self._headers(columns, required))

    def _headers(self, columns: Columns, required: Collection[str]) -> list[HeaderRow]:
        wanted = {name: columns[name] for name in required}
        return [row for row in self._rows if len(row.locate(wanted)) == len(wanted)]

    def _header(self, columns: Columns, required: Sequence[str]) -> HeaderRow:
        headers = self._headers(columns, required)
        if not any(cell.strip() for row in self._rows for cell in row.cells):
            raise RegardError(f"{self.name} is empty. It needs a header row with {some_of(required)}, and rows below.")
        best = max(headers or self._rows, key=lambda row: (len(row.locate(columns)), len(row.cells) * (not headers)))
        if not headers:
            missing = next(name for name in required if name not in best.locate(columns))
            spellings = dict.fromkeys(spelling.removesuffix(ANY_UNIT) for spelling in columns[missing])
            raise RegardError(
                f"{self.name} has no {missing} column. Head it with one of {some_of(spellings)}. "
                f"The header seems to be {some_of((cell[:40] for cell in best.cells), 8)}."
            )
        if self._sheets and required and len(sheets := dict.fromkeys(row.layout for row in headers)) > 1:
            raise RegardError(f"{self.name} has such a table on the sheets {some_of(sheets)}. Save each as a file.")
        return best

    def read(self, columns: Columns, *, required: Sequence[str], numeric: Collection[str] = ()) -> Table:
        header = self._header(columns, required)
        found = header.locate(columns)
        for name, places in found.items():
            if len(places) > 1:
                rivals = some_of(header.cells[place] for place in places)
                raise RegardError(f"{self.name} has {len(places)} columns for {name}: {rivals}. Rename all but one.")
        at = {name: places[0] for name, places in found.items()}
        headings = {name: header.cells[place].strip() for name, place in at.items()}
        number_places = {place for name, place in at.items() if name in numeric}
        below = self._top[header.layout][header.number + 1 :]
        mark = decimal_mark(pd.Series([row[p] for row in below for p in number_places if p < len(row)], dtype=str))
        pieces: dict[str, list[Any]] = {name: [] for name in at}
        for chunk in self._chunks(header, set(at.values()), number_places, mark):
            for name, place in at.items():
                cells = chunk[place]
                where = f"{self.name}, under {headings[name]!r},"
                pieces[name].append(parse_numbers(cells, mark, where) if name in numeric else _words(cells))
        frame = pd.DataFrame(
            {name: (np.concatenate if name in numeric else union_categoricals)(each) for name, each in pieces.items()},
            copy=False,
        )
        frame.index += header.number + 2
        filled = np.any([frame[name].notna() if name in numeric else frame[name] != "" for name in at], axis=0)
        return Table(self.name, frame if filled.all() else frame[filled], headings)

    def _chunks(
        self, header: HeaderRow, wanted: set[int], numbers: set[int], mark: str | None
    ) -> Iterator[pd.DataFrame]:
        """The rows below the header, with columns named by position and an index of line numbers."""
        if isinstance(self._source, pd.DataFrame):
            yield self._source.set_axis(range(len(header.cells)), axis=1).set_axis(range(2, len(self._source) + 2))
            return
        if self._sheets:
            yield self._sheets[header.layout].rename(index=lambda row: row + 1).iloc[header.number + 1 :]
            return
        # One column more than any row should have: pandas would otherwise drop surplus cells without a word.
        width = max(map(len, self._top[header.layout])) + 1
        if width > MAX_COLUMNS:
            raise RegardError(f"{self.name} is over the limit of {MAX_COLUMNS:,} columns. Delete those not needed.")
        surplus = range(len(header.cells), width)
        text = wanted - numbers | set(surplus)
        types: Any = {place: "category" if place in text else "S1" for place in range(width) if place not in numbers}
        with reading_text(self._source) as file:
            list(islice(_records(file, header.layout), header.number + 1))
            try:
                for chunk in pd.read_csv(
                    file,
                    sep=header.layout,
                    names=range(width),
                    index_col=False,
                    dtype=types,
                    decimal=mark if mark and mark != header.layout else ".",
                    na_values=dict.fromkeys(numbers, MISSING),
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    low_memory=False,
                    chunksize=min(_CELLS_AT_ONCE // width, _ROWS_AT_ONCE),
                ):
                    chunk.index += header.number + 2
                    for place in surplus:
                        if (beyond := _words(chunk[place]) != "").any():
                            raise self._too_long(chunk.index[beyond.argmax()])
                    yield chunk
            except pd.errors.ParserError as error:
                if line := re.search(r"fields in line (\d+)", str(error)):
                    raise self._too_long(int(line[1]) + header.number + 1) from error
                raise RegardError(
                    f"{self.name} has a quotation mark that is never closed, or is cut off ({str(error).strip()}). "
                    "Fix that cell, or export the file again."
                ) from error

    def _too_long(self, line: int) -> RegardError:
        return RegardError(
            f"Line {line} of {self.name} has more cells than the header. Put quotes around cells that hold the "
            "separator, such as numbers with a decimal comma, or give every column a heading."
        )


def _records(lines: Any, separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _words(cells: pd.Series) -> pd.Categorical:
    """Cells as trimmed text, as it was before `write_table`. The work is done once for each distinct value."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    words = [
        "" if pd.isna(value) else str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        for value in values
    ]
    merged, names = pd.factorize(pd.Series([_ESCAPED.sub(r"\1", composed(word)) for word in words], dtype=str))
    return pd.Categorical.from_codes(merged[codes], categories=names)


def read_table(
    source: Path | pd.DataFrame, columns: Columns, *, required: Sequence[str], numeric: Collection[str] = ()
) -> Table:
    """Read `columns`, whatever the separator, letter case, padding, decimal mark, empty rows or title above them."""
    return TableSource(source).read(columns, required=required, numeric=numeric)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    text = [name for name in frame if not is_numeric_dtype(frame[name])]
    safe = {name: frame[name].astype("string").str.replace(f"^({_FORMULA})", r"'\1", regex=True) for name in text}
    return frame.assign(**safe)


def write_table(rows: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a CSV whole or not at all, from one frame or from parts. Text stays text when a spreadsheet opens it."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for number, part in enumerate([rows] if isinstance(rows, pd.DataFrame) else rows):
            _as_text(part).to_csv(file, index=False, header=not number, lineterminator="\n")
