"""From the options of `train` to the variants that it tries, and the maps that they follow."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from regard.data.boxes import box_maps
from regard.data.images import ImageSet
from regard.data.map_files import as_maps
from regard.data.maps import Maps
from regard.errors import RegardError, check_choice
from regard.guidance.guide_maps import center_maps
from regard.guidance.mixing import MIXES
from regard.guidance.recipes import Recipe, Variant
from regard.guidance.runs import EXPLAINED_SOURCES

_WITHOUT_GAZE_AT_TEST = ("zoom", "gat", "kfn-predicted", "none")
_COMPARED = ("zoom", "zoom:center", "equal-compute")


def chosen_variants(guide: str | Sequence[str] | None, has_gaze: bool, compare: bool, recipe: Recipe) -> list[Variant]:
    names = [name for name in guide.split(",") if name.strip()] if isinstance(guide, str) else list(guide or ())
    if not names:
        if compare and not has_gaze:
            raise RegardError(
                "There is nothing to compare. Give --gaze, or name the guides, as in --guide zoom:center."
            )
        names = list(_COMPARED if compare else _WITHOUT_GAZE_AT_TEST if has_gaze else ["none"])
    elif compare and len(names) == 1 and (only := Variant.parse(names[0])).follows_maps:
        names.append(f"{only.guide}:center")
    variants = list(dict.fromkeys(map(Variant.parse, [*names, *(["none"] if compare else [])])))
    if recipe.freeze and (mixing := [variant for variant in variants if variant.guide in MIXES]):
        raise RegardError(
            f"{mixing[0]} mixes new images in every batch, so it cannot use cached features. Leave out --freeze."
        )
    return variants


def cub_boxes(data: Any) -> Path | None:
    roots = [Path(data), Path(data) / "CUB_200_2011"] if isinstance(data, str | os.PathLike) else []
    return next(filter(Path.is_file, (root / "bounding_boxes.txt" for root in roots)), None)


def given_maps(
    variants: Sequence[Variant], images: ImageSet, gaze: Any, maps: Mapping[str, Any], boxes: Any
) -> dict[str, Maps]:
    """The maps that the variants follow, apart from those that a model must make."""
    given = {}
    for source in dict.fromkeys(variant.source for variant in variants if variant.follows_maps):
        check_choice("kind of maps", source, ["gaze", "boxes", "center", *EXPLAINED_SOURCES, *maps])
        if source in maps:
            given[source] = as_maps(maps[source])
        elif source == "center":
            given[source] = center_maps(images)
        elif source in ("gaze", "boxes"):
            if (gaze if source == "gaze" else boxes) is None:
                raise RegardError(f"A guide follows {source}, but there is none. Pass --{source} PATH.")
            given[source] = gaze if source == "gaze" else box_maps(Path(boxes), images)
    return given
