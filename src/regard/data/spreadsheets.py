"""Opens workbooks, which are read whole and so have limits of their own."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd

from regard.data.text_files import check_size
from regard.errors import RegardError

SPREADSHEET_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
MAX_SPREADSHEET_BYTES = 100 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50_000_000
_USED_RANGE = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def _check_contents(path: Path) -> None:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as book:  # .xls is no archive
        if sum(entry.file_size for entry in book.infolist()) > MAX_UNPACKED_BYTES:
            raise RegardError(f"{path.name} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GiB. Save as CSV.")
        for name in (name for name in book.namelist() if name.startswith("xl/worksheets/")):
            with book.open(name) as sheet:
                corner = _USED_RANGE.search(sheet.read(4096))
            if not corner:
                continue
            # Every cell up to the last one takes memory, even if empty.
            columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(corner[1][::-1]))
            if columns * int(corner[2]) > MAX_CELLS:
                raise RegardError(
                    f"A sheet of {path.name} reaches to cell {(corner[1] + corner[2]).decode()}, over the limit of "
                    f"{MAX_CELLS:,} cells. Delete stray cells beyond the table, or save it as CSV."
                )


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    from python_calamine import CalamineError

    check_size(path, MAX_SPREADSHEET_BYTES)
    _check_contents(path)
    try:
        return pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    except (CalamineError, ValueError) as error:
        raise RegardError(f"{path.name} does not open as a spreadsheet ({error}). Save it again, or as CSV.") from error
