"""CXR-Eye (Karargyris et al., 2021) in its publisher's layout, with the images of MIMIC-CXR-JPG."""

from pathlib import Path

import numpy as np

from regard.data.keys import strip_suffix
from regard.data.tables import read_table
from regard.data.text_files import as_on_disk
from regard.errors import RegardError

MASTER_SHEET = "master_sheet.csv"
_CLASSES = ("CHF", "Normal", "pneumonia")
_COLUMNS = {"path": ("path",), "patient": ("patient_id",), **{name: (name,) for name in _CLASSES}}


def read_master_sheet(root: Path) -> tuple[list[str], list[str], list[str]]:
    """Each image's path below `root`, its class and its patient."""
    table = read_table(root / MASTER_SHEET, _COLUMNS, required=list(_COLUMNS), numeric=_CLASSES)
    table = table.spelled_alike("patient")
    flags = np.stack([table.numbers(name) for name in _CLASSES], axis=1)
    table.refuse(
        (flags == 1).sum(axis=1) != 1, f"must have a 1 in exactly one of {', '.join(_CLASSES)}. Fix or delete it."
    )
    paths = as_on_disk(root, (f"{strip_suffix(path)}.jpg" for path in table.text("path")))
    if paths and not any((root / path).is_file() for path in paths):
        raise RegardError(
            f"CXR-Eye ships no images, and {paths[0]!r} is not in {root}. Link MIMIC-CXR-JPG's files folder there."
        )
    return paths, [_CLASSES[at] for at in (flags == 1).argmax(axis=1)], table.text("patient")
