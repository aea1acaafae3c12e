"""The audit's report."""

from collections.abc import Sequence
from typing import Any

from regard.data.map_metrics import METRICS
from regard.render.page import Example, render_page
from regard.render.plots import interval_plot
from regard.report.reader import prediction_parts

_CLASSES_SHOWN = 30
_FEWEST_IMAGES_IN_A_CLASS = 3
_MEANINGS = {
    "cam": "class activation map",
    "gradcam": "Grad-CAM",
    "ixg": "input \N{MULTIPLICATION SIGN} gradient",
    "ig": "integrated gradients",
    "gb": "guided backpropagation",
    "occlusion": "sliding-window occlusion",
    "gaze": "where people looked",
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


def audit_page(
    audit: Any,
    examples: Sequence[Example] = (),
    gaze_examples: Sequence[Example] = (),
    reader_examples: Sequence[Example] = (),
) -> str:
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
        gaze_examples=gaze_examples,
        gaze_findings=audit.gaze and gaze_findings(audit.gaze),
        **(_gaze_parts(audit.gaze, road.methods) if audit.gaze and len(audit.gaze.summary) else {}),
        **(prediction_parts(audit.reader, reader_examples) if audit.reader else {}),
    )


def gaze_findings(gaze: Any) -> list[str]:
    if not len(gaze.against_floor):
        return gaze.sentences
    if winners := list(gaze.against_floor.query("metric == 'cc' and closer == True")["method"]):
        return [f"Closer to people than the mean map: {', '.join(winners)}.", *gaze.sentences]
    return ["No method is shown to be closer to people than the mean map.", *gaze.sentences]


def _gaze_parts(gaze: Any, methods: Sequence[str]) -> dict[str, Any]:
    summary = gaze.summary
    closest_first = summary.sort_values("cc", ascending=False).rename(columns={"cc_low": "low", "cc_high": "high"})
    closest_first = closest_first[["cc", "low", "high"]].clip(-1, 1)
    references = [name for name in summary.index if name not in methods]
    label = "Correlation with people's gaze (CC), with its 95% interval"
    floor = summary.loc[references[0], "cc"] if references else None
    return {
        "gaze_plot": interval_plot(closest_first, "cc", label, muted=references, line=floor),
        "gaze_metrics": {metric: title for metric, title in METRICS.items() if summary[metric].notna().any()},
    }
