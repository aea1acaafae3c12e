"""Writes fixation tables and part analyses, and holds what the other gaze workflows share."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.keys import KeyIndex
from regard.data.results import ResultFolder
from regard.data.staging import staged
from regard.data.tables import write_table
from regard.errors import RegardError
from regard.gaze import Fixations, discriminative_parts, hit_rates, part_dwell, part_shares, read_fixations
from regard.gaze.part_files import read_attributes, read_pairs, read_parts

PathLike = str | os.PathLike[str]


def source_name(source: Any) -> str:
    """How an input is named in a result, which holds no absolute path."""
    return Path(source).resolve().name if isinstance(source, str | os.PathLike) else type(source).__name__


def reading_settings(reading: dict[str, Any]) -> dict[str, Any]:
    return {name: vars(value) if name == "ivt" and value else value for name, value in reading.items()}


def save_fixations(
    source: Any, out: PathLike, *, images: Any = None, overwrite: bool = False, **reading: Any
) -> Fixations:
    """Read gaze as `read_fixations` does, and write it as one CSV that every command reads with no options."""
    out = Path(out).expanduser()
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise RegardError(f"The output is one table, so name a .csv file rather than {out.name!r}.")
    if out.exists():
        if isinstance(source, str | os.PathLike) and out.resolve() == Path(source).expanduser().resolve():
            raise RegardError(f"{out} is the file being read. Choose another name for the output.")
        if not overwrite:
            raise RegardError(f"{out} already exists. Choose another name, or pass --overwrite.")
    fixations = read_fixations(source, images, **reading)
    frame = fixations.to_frame()
    # Positions round down, since rounding up could push one past the image's edge.
    write_table(frame.assign(**{axis: (frame[axis] * 1000 + 1e-6) // 1 / 1000 for axis in "xy"}).round(3), out)
    return fixations


@dataclass(frozen=True)
class PartAnalysis:
    dwell: pd.DataFrame  # image, part, fixations, dwell_ms, share, rank
    shares: pd.DataFrame  # part, share, low, high, looked_at
    parts_viewed: pd.DataFrame  # how many images have each number of parts viewed
    targets: pd.DataFrame | None = None  # class, against, part
    hits: pd.DataFrame | None = None  # k, hit_rate, low, high, floor, images
    notes: tuple[str, ...] = ()


def analyze_parts(
    gaze: Any,
    parts: PathLike,
    out: PathLike | None = None,
    *,
    pairs: PathLike | None = None,
    attributes: PathLike | None = None,
    images: Any = None,
    overwrite: bool = False,
    **reading: Any,
) -> PartAnalysis:
    """Which parts people dwell on and, given `pairs` of classes, how often those are the parts that tell them apart.

    Args:
        parts: CUB-200-2011's folder, or a table of image, part, x, y and optionally visible and class.
        pairs: a table of first and second.
        attributes: a table of class, part, attribute and share. CUB's folder brings its own.
    """
    folder = None if out is None else ResultFolder(out, "gaze parts")
    if folder:
        folder.claim(overwrite=overwrite, names=[f"{name}.csv" for name in PartAnalysis.__annotations__])
    if attributes and not pairs:
        raise RegardError("Attributes are used only to compare classes. Pass --pairs too.")
    known = read_parts(Path(parts).expanduser())
    images = known.images or images
    fixations = read_fixations(gaze, images, **reading)
    locations, classes = known.locations, known.classes
    if known.images is None:
        keys = KeyIndex(list(fixations.images.index))
        ids = {name: keys.find(name) for name in locations["image"].unique()}
        locations = locations.assign(image=[ids[name] or name for name in locations["image"]])
        classes = None if classes is None else classes.rename(lambda name: ids.get(name) or name)
    dwell = part_dwell(fixations, locations)
    counts = dwell.groupby("image").size().value_counts().sort_index()
    result = PartAnalysis(dwell, part_shares(dwell), counts.rename_axis("parts").reset_index(name="images"))
    if pairs:
        described = read_attributes(Path(attributes).expanduser()) if attributes else known.attributes
        if described is None or classes is None:
            raise RegardError(
                "Hit rates need --attributes, and a class column in the table of parts. Add what is missing."
            )
        listed = read_pairs(Path(pairs).expanduser(), list(described["class"].unique()))
        targets = discriminative_parts(described, listed)
        if unmarked := set(targets["part"]) - set(locations["part"]):
            raise RegardError(
                f"The attributes describe a part {unmarked.pop()!r} that has no location. Name parts alike."
            )
        result = replace(result, targets=targets, hits=hit_rates(dwell, classes, targets))
    if folder:
        with staged(folder) as draft:
            for name, table in vars(result).items():
                if isinstance(table, pd.DataFrame):
                    draft.write_table(f"{name}.csv", table)
            inputs = {"gaze": gaze, "parts": parts, "pairs": pairs, "attributes": attributes}
            draft.finish(
                inputs={name: source_name(source) for name, source in inputs.items() if source is not None},
                settings=reading_settings(reading),
                notes=fixations.notes,
                shares=result.shares,
                hits=result.hits,
            )
    return replace(result, notes=fixations.notes)
