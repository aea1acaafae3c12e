"""A result folder: tables, arrays and pages, with result.json written last."""

import json
import math
import os
import platform
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.data.files import remove_drafts, write_text
from regard.data.images import ImageSet
from regard.data.photos import IMAGE_SUFFIXES
from regard.data.tables import write_table
from regard.data.unfinished import RESULT_FILE, UNFINISHED_FILE, as_lines, leftovers
from regard.errors import RegardError, some_of

FORMAT_VERSION = 1
REPORT_FILE = "report.html"

Progress = Callable[[int, int], None]  # called with the number done and the total
StageProgress = Callable[[str, int, int], None]  # the same, after a name for what is going on


def in_stage(progress: StageProgress | None, name: str) -> Progress | None:
    return partial(progress, name) if progress else None


def plain(value: Any) -> Any:
    """Convert to what strict JSON can hold; NaN becomes null."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)) else value


def read_result(folder: Path, kind: str | None = None) -> dict[str, Any]:
    path = folder / RESULT_FILE
    if not folder.is_dir():
        raise RegardError(f"There is no folder {str(folder)!r}. Name the folder of a result, and check its path.")
    if not path.is_file():
        raise RegardError(
            f"{folder} has no {RESULT_FILE}, so it is no finished result. If its run was stopped, repeat that command."
        )
    try:
        result = json.loads(path.read_bytes())
        written_as, found = int(result["format_version"]), result["kind"]
    except (ValueError, KeyError, TypeError) as error:
        raise RegardError(f"{path} is damaged or was not written by regard. Choose another folder.") from error
    if written_as > FORMAT_VERSION:
        raise RegardError(f"{path} has format {written_as}, and this regard reads up to {FORMAT_VERSION}. Upgrade it.")
    if kind not in (None, found):
        raise RegardError(f"{folder} holds the result of `{found}`, not of `{kind}`. Choose another folder.")
    return result


class ResultFolder:
    """Keeps track of what a command writes, so that overwriting removes those files and no others."""

    def __init__(self, path: str | os.PathLike[str], kind: str) -> None:
        self.path, self.kind = Path(path).expanduser(), kind
        self._files: dict[str, None] = {}
        self._begun = False
        if self.path.exists() and not self.path.is_dir():
            raise RegardError(f"{self.path} is a file. Name a folder for the output.")

    def taken(self, names: Iterable[str]) -> list[str]:
        """Those of these files and folders that exist, other than what this command left when it was stopped."""
        kind, begun = leftovers(self.path)
        if begun and kind != self.kind:
            raise RegardError(f"{self.path} holds part of a result of `{kind}`. Choose another folder, or delete it.")
        ours = {*begun, *(name.partition("/")[0] for name in begun)}
        return [name for name in names if name not in ours and (self.path / name).exists()]

    def claim(self, *, overwrite: bool, names: Iterable[str] = ()) -> None:
        """Refuse, unless asked to overwrite, if the folder holds a result or any of the files in `names`."""
        taken = self.taken([RESULT_FILE, *names])
        if RESULT_FILE in taken:
            read_result(self.path, self.kind)
        if taken and not overwrite:
            raise RegardError(
                f"{self.path} already holds {some_of(taken)}. Choose another output folder, or pass --overwrite."
            )

    def spare(self, images: ImageSet, names: Collection[str]) -> None:
        """Refuse, even when overwriting, to write over the set's files, or to put pictures among its photos."""
        targets = {path.resolve() for name in names if (path := self.path / name).exists()}
        pictures = any(Path(name).suffix in IMAGE_SUFFIXES for name in names)
        files = (images.fetch(position)[0] for position in range(len(images) if pictures and targets else 0))
        if images.source in targets or any(isinstance(file, Path) and file.resolve() in targets for file in files):
            raise RegardError(
                f"The result would replace the photos or their list in {self.path}. Choose another folder."
            )
        if pictures and images.source == self.path.resolve():
            raise RegardError(f"Pictures written into {self.path} would be taken for photos. Choose another folder.")

    def _begin(self) -> list[str]:
        """Mark the folder as unfinished. Returns the earlier files, which stay listed in case this run stops too."""
        stopped, earlier = leftovers(self.path)
        if (self.path / RESULT_FILE).exists():
            earlier = read_result(self.path, self.kind).get("files", [])
        if stopped != self.kind:  # or else the list is there, and leftovers can be removed even from a full disk
            write_text(self.path / UNFINISHED_FILE, as_lines([self.kind, *earlier]))
        (self.path / RESULT_FILE).unlink(missing_ok=True)
        self._begun = True
        return earlier

    def clear(self, keep: Collection[str] = ()) -> None:
        """Remove the earlier result, whole or not. Call this once the inputs are checked, so a typo loses nothing."""
        root, earlier = self.path.resolve(), dict.fromkeys(self._begin())
        own = [name for name in earlier if (self.path / name).resolve().is_relative_to(root)]
        for name in set(own).difference(keep):
            (self.path / name).unlink(missing_ok=True)
        remove_drafts([self.path / name for name in (*own, RESULT_FILE, UNFINISHED_FILE)])

    def file(self, name: str) -> Path:
        """The path for a file of this result. `name` may hold an image id, so it is kept inside the folder."""
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise RegardError(f"{name!r} would be written outside {self.path}. Name images by a relative path.")
        if name not in self._files:
            if not self._begun:
                self._begin()
            with (self.path / UNFINISHED_FILE).open("a", encoding="utf-8") as listing:
                listing.write(as_lines([name]))
            self._files[name] = None
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return self.path / name

    def write_table(self, name: str, rows: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
        write_table(rows, self.file(name))

    def finish(self, **content: Any) -> dict[str, Any]:
        """Write result.json, which marks everything before it as whole."""
        used = [
            name
            for name in ("regard", "numpy", "scipy", "statsmodels", "numba", "torch", "timm", "captum", "transformers")
            if name in sys.modules
        ]
        versions = {"python": platform.python_version()} | {name: version(name) for name in used}
        whole: dict[str, Any] = {"format_version": FORMAT_VERSION, "kind": self.kind, **content}
        result = plain(whole | {"versions": versions, "files": list(self._files)})
        write_text(self.path / RESULT_FILE, json.dumps(result, indent=2, ensure_ascii=False) + "\n")
        self.seal()
        return result

    def seal(self) -> None:
        """Drop the mark of an unfinished folder, once result.json is in place."""
        (self.path / UNFINISHED_FILE).unlink(missing_ok=True)
