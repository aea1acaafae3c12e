"""Reads a gaze file, a folder of them or a DataFrame into `Fixations`."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.images import ImageSet
from regard.data.layouts import open_images
from regard.data.photos import IMAGE_SUFFIXES, list_files
from regard.data.results import RESULT_FILE
from regard.data.spreadsheets import SPREADSHEET_SUFFIXES
from regard.data.tables import TABLE_SUFFIXES, TableSource
from regard.errors import RegardError, some_of
from regard.gaze.cub_gha import is_cub_gha, read_cub_gha
from regard.gaze.exports import read_export, resembles_gaze
from regard.gaze.eyelink import read_eyelink
from regard.gaze.fixations import Fixations, join_fixations
from regard.gaze.formats import TWIN_FILES
from regard.gaze.ivt import IVT
from regard.gaze.placing import place
from regard.gaze.recording import Recording
from regard.gaze.setup import Setup

GAZE_SUFFIXES = TABLE_SUFFIXES | {".asc"}
_STIMULUS_FOLDERS = ("images", "stimuli")


def read_fixations(source: Any, images: Any = None, *, ivt: IVT | None = None, **setup: Any) -> Fixations:
    """Read any known format into image pixels. Raw samples become fixations by I-VT.

    Args:
        source: a file, a folder of files, or a DataFrame with a plain table's columns.
        images: the photos, as `open_images` takes them. They give sizes, and gaze on other images is left out.
        setup: the fields of `Setup`, such as `screen_px=(1920, 1080)`.
    """
    images = None if images is None else open_images(images)
    fixations = read_unsized(source, images, ivt=ivt, **setup)
    return fixations if images is None else not_empty(fixations.sized(images))


def read_unsized(source: Any, images: ImageSet | None, *, ivt: IVT | None = None, **options: Any) -> Fixations:
    """As `read_fixations`, but opens a photo only where positions cannot be placed without its size."""
    setup, skipped = Setup(**options), list[str]()
    if isinstance(source, Fixations):
        parts = [source]
    else:
        recordings = _recordings(source, setup, skipped)
        parts = [place(recording, setup, ivt, images) for recording in recordings]
    fixations = join_fixations(parts)
    if "sigma_deg" in options and not fixations.trials["sigma_from"].str.contains("visual angle").any():
        raise RegardError(
            "--sigma-deg needs the viewing geometry: --px-per-degree, or --screen-px, --screen-mm and --distance-mm. "
            "Give that, or use --sigma-px."
        )
    if skipped:
        fixations = fixations.noting(f"Left out, as they hold no gaze or repeat another file: {some_of(skipped)}.")
    return not_empty((fixations if images is None else fixations.matched(images)).without_strays())


def not_empty(fixations: Fixations) -> Fixations:
    if len(fixations):
        return fixations
    samples, lost, off = fixations.quality[["samples", "lost_samples", "off_image"]].sum()
    if off:
        raise RegardError(f"All {off:,} fixations lie off their images. Check --screen-px, --placement and --origin.")
    if samples:
        raise RegardError(
            f"No fixation was found in {samples:,} samples, of which {lost:,} are lost. "
            "Check the screen's geometry and that rows are in time order, or raise --threshold-deg-s."
        )
    raise RegardError("The gaze holds no fixation with a position. Export it again with its data.")


def _recordings(source: Any, setup: Setup, skipped: list[str]) -> Iterator[Recording]:
    if isinstance(source, pd.DataFrame):
        yield read_export(TableSource(source), "gaze", setup)
        return
    if not isinstance(source, str | os.PathLike):
        raise RegardError(f"A {type(source).__name__} is not a source of fixations. Give a path or a DataFrame.")
    path = Path(source).expanduser()
    if not path.exists():
        raise RegardError(f"There is no file or folder {str(path)!r}. Check the path to the gaze.")
    if not path.is_dir():
        yield _read_file(path, path.stem, setup)
        return
    names = gaze_files(path, skipped)
    if not names:
        raise RegardError(f"{path} holds no gaze files. regard reads {', '.join(sorted(GAZE_SUFFIXES))} files.")
    for name in names:
        yield _read_file(path / name, name.rpartition(".")[0], setup)


def _is_cub_gha(path: Path) -> bool:
    return path.suffix.lower() not in SPREADSHEET_SUFFIXES and is_cub_gha(path)


def _read_file(path: Path, stem: str, setup: Setup) -> Recording:
    if path.suffix.lower() == ".edf":
        raise RegardError(f"{path.name} is EyeLink's binary format. Convert it to .asc with edf2asc.")
    if path.suffix.lower() == ".asc":
        return read_eyelink(path, setup)
    return read_cub_gha(path) if _is_cub_gha(path) else read_export(TableSource(path), stem, setup)


def gaze_files(folder: Path, skipped: list[str] | None = None) -> list[str]:
    """The gaze files at the first depth below `folder` that has any. Their neighbors are added to `skipped`."""
    if (folder / RESULT_FILE).exists():
        return []  # a result's tables are not gaze
    by_depth = defaultdict(list)
    for name in list_files(folder, GAZE_SUFFIXES):
        if not Path(name).name.startswith("~$"):  # a spreadsheet's lock file
            by_depth[name.count("/")].append(name)
    for _, names in sorted(by_depth.items()):
        present = set(names)
        chosen = [
            name
            for name in names
            if not any(raw in name and name.replace(raw, marked) in present for raw, marked in TWIN_FILES)
            and _holds_gaze(folder / name)
        ]
        if chosen:
            (skipped if skipped is not None else []).extend(sorted(present - set(chosen)))
            return chosen
    return []


def _holds_gaze(path: Path) -> bool:
    return path.suffix.lower() == ".asc" or _is_cub_gha(path) or resembles_gaze(TableSource(path))


def images_beside(source: Any, keys: Collection[str]) -> ImageSet | None:
    """The photos in an images or stimuli folder beside a gaze file, or in its own folder, if `keys` name any."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    home = path if path.is_dir() else path.parent
    listings = {home / name: list_files(home / name) for name in _STIMULUS_FOLDERS}
    listings[home] = sorted(file.name for file in home.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES)
    for root, names in listings.items():
        images = open_images([root / name for name in names]) if names else None
        if images and any(images.find(key) is not None for key in keys):
            return replace(images, name=f"the folder {root.resolve().name!r}")
    return None
