"""Scores saved maps against gaze."""

import os
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from regard.data.framing import WHOLE, Framing, Shape
from regard.data.images import ImageSet, Sample
from regard.data.map_files import as_maps, load_maps
from regard.data.maps import Maps
from regard.data.results import Progress, ResultFolder
from regard.data.staging import staged
from regard.data.threads import on_all_cores
from regard.errors import RegardError, UnreadableImageError, check_count, some_of
from regard.gaze import GazeComparison, GazeMaps, GazeReference, Heatmaps, open_gaze, summarize_gaze
from regard.gaze.heatmaps import same_proportions
from regard.workflows.gaze import PathLike, reading_settings, source_name

_TABLES = ("scores.csv", "summary.csv", "against_floor.csv")
_MAX_SIDE = 4096


def compare_with_gaze(
    gaze: Any,
    maps: Mapping[str, Any],
    out: PathLike | None = None,
    *,
    images: Any = None,
    maps_geometry: str | None = None,
    resize: int | None = None,
    size: int | None = None,
    side: int = 256,
    signed: str = "positive",
    blur: bool = False,
    uniform: float = 0.01,
    overwrite: bool = False,
    progress: Progress | None = None,
    **reading: Any,
) -> GazeComparison:
    """Score each set of maps on the images that all of them and the gaze cover, one image at a time.

    Args:
        gaze, images, reading: as `open_gaze` takes them.
        maps: by name, `Maps`, arrays in the order of `images`, or paths that `load_maps` opens.
        resize, size: for maps of a model's input, the photo's shorter side after resizing and the center crop's side.
        side: larger photos are scored at this longer side.
        signed, blur, uniform: see `GazeReference`.
    """
    folder = None if out is None else ResultFolder(out, "gaze compare")
    if folder:
        folder.claim(overwrite=overwrite, names=_TABLES)
    if not isinstance(maps, Mapping) or not maps:
        raise RegardError("There are no named maps to score. Pass --maps NAME=PATH, or a dict of name to maps.")
    check_count("--side", side, 8, _MAX_SIDE)
    framing = _framing(resize, size)
    opened = {
        name: load_maps(each, geometry=maps_geometry) if isinstance(each, str | os.PathLike) else as_maps(each)
        for name, each in maps.items()
    }
    people = open_gaze(gaze, images, **reading)
    photos = people.images or _stand_ins(people)
    places = {name: each.locate(photos) for name, each in opened.items()}
    viewed = people.locate(photos) >= 0
    shared = np.flatnonzero(np.all([viewed, *(found >= 0 for found in places.values())], axis=0))
    if not len(shared):
        named = "; ".join(f"{name} has {some_of((each.ids or [])[:2])}" for name, each in opened.items())
        raise RegardError(
            f"No image has both gaze and every map: the gaze has {some_of(people.ids[:2])}; {named}. "
            "Name maps after their images, and pass --images if the gaze uses other keys, such as CUB's numbers."
        )
    reference = GazeReference(people, signed=signed, blur=blur, uniform=uniform)
    reading_maps = threading.Lock()  # a user's lazy maps may not be thread-safe

    def score(index: int) -> dict[str, Any]:
        try:
            with reading_maps:
                view = _view(photos, index, framing, side)
                values = {
                    name: _on_view(name, each, places[name][index], view, framing) for name, each in opened.items()
                }
            return reference.compare(view.id, view.shape, view.window, values)
        except UnreadableImageError as error:
            return {"image": photos.ids[index], "skipped": f"damage ({error})"}

    records = on_all_cores(score, shared.tolist(), progress)
    viewed[shared] = False
    records += [{"image": photos.ids[index], "skipped": "lack of a map"} for index in np.flatnonzero(viewed).tolist()]
    result = summarize_gaze(records, dict(zip(photos.ids, photos.groups, strict=True)) if photos.groups else None)
    if result.scores.empty:
        raise RegardError(f"No image could be scored. {' '.join(result.sentences[:3])} Check the gaze and the crop.")
    settings = reference.settings()
    result.sentences.extend([*settings["notes"], settings["sigma"]])
    if folder:
        with staged(folder) as draft:
            for name, table in zip(
                _TABLES, (result.scores, result.summary.reset_index(), result.against_floor), strict=True
            ):
                draft.write_table(name, table)
            draft.finish(
                inputs={"gaze": source_name(gaze), "maps": {name: source_name(each) for name, each in maps.items()}},
                settings={**reading_settings(reading), **settings, "resize": resize, "size": size, "side": side},
                summary=result.summary.reset_index(),
                sentences=result.sentences,
                skipped=result.skipped,
            )
    return result


def _framing(resize: int | None, size: int | None) -> Framing | None:
    if resize is None and size is None:
        return None
    if resize is None or size is None:
        raise RegardError("--resize and --size describe a model's input together, as in --resize 256 --size 224.")
    check_count("--size", size, 2, _MAX_SIDE)
    check_count("--resize", resize, size)
    return Framing((size, size), resize)


def _blank(shape: Shape) -> np.ndarray:
    return np.broadcast_to(np.float32(0), (1, *shape))


def _stand_ins(gaze: GazeMaps | Heatmaps) -> ImageSet:
    """The images as far as the gaze knows them: ids and sizes."""
    return ImageSet(gaze.ids, lambda position: (_blank(gaze.shape(position)), None), "the gaze")


def _view(photos: ImageSet, index: int, framing: Framing | None, side: int) -> Sample:
    """The grid on which an image is scored. Its pixels are never read."""
    photo = photos.photo_shape(index)
    height, width = (max(1, round(length * min(1, side / max(photo)))) for length in photo)
    shape, window = (framing.size, framing.window(photo)) if framing else ((height, width), WHOLE)
    return Sample(index=index, id=photos.ids[index], pixels=_blank(shape), span=1.0, photo_shape=photo, window=window)


def _on_view(name: str, maps: Maps, position: int, view: Sample, framing: Framing | None) -> np.ndarray:
    if framing is None and maps.geometry != "photo":
        shape = maps.read(position).shape
        if shape != view.photo_shape and (maps.geometry or not same_proportions(shape, view.photo_shape)):
            raise RegardError(
                f"The map {name!r} for {view.id!r} is {shape[1]}x{shape[0]} px and may cover only a crop of the "
                f"{view.photo_shape[1]}x{view.photo_shape[0]} photo. Give the model's framing, as in --resize 256 "
                "--size 224"
                + ("." if maps.geometry else ", or pass --maps-geometry photo if it covers the whole photo.")
            )
    return maps.on_input(position, view)
