"""The audit's report."""

from collections.abc import Sequence
from typing import Any

from regard.render.page import Example, render_page

_CLASSES_SHOWN = 30
_FEWEST_IMAGES_IN_A_CLASS = 3
_MEANINGS = {
    "cam": "class activation map",
    "gradcam": "Grad-CAM",
    "ixg": "input \N{MULTIPLICATION SIGN} gradient",
    "ig": "integrated gradients",
    "gb": "guided backpropagation",
    "occlusion": "sliding-window occlusion",
    "random": "control: random pixels",
    "smooth-random": "control: random blobs",
    "center": "control: nearness to the center",
    "edges": "control: the image's edges",
}
_ENSEMBLES = {"sg": "mean", "sq": "mean square", "var": "variance"}


def meaning(name: str) -> str:
    base, _, kind = name.rpartition("-")
    if kind in _ENSEMBLES:
        return f"{_MEANINGS.get(base, base)}, {_ENSEMBLES[kind]} under noise"
    return _MEANINGS.get(name, "your own")


def audit_page(audit: Any, examples: Sequence[Example]) -> str:
    road = audit.road
    shown = [name for name in road.summary.index if name in road.methods] or road.controls
    classes = road.by_class[road.by_class["images"] >= _FEWEST_IMAGES_IN_A_CLASS]
    by_class = classes.pivot(index=["images", "class", "class_name"], columns="method", values="gap")
    return render_page(
        "regard.report",
        "audit.html",
        audit=audit,
        road=road,
        info=audit.info,
        settings=audit.info["settings"],
        shown=shown,
        meaning=meaning,
        by_class=by_class.sort_index(ascending=[False, True, True]).head(_CLASSES_SHOWN),
        class_count=road.by_class["class"].nunique(),
        fewest_in_class=_FEWEST_IMAGES_IN_A_CLASS,
        has_ensembles=any(name.rpartition("-")[2] in _ENSEMBLES for name in road.methods),
        examples=examples,
    )
