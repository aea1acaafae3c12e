"""The report on a model of attended objects."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from regard.render.page import Example, render_page
from regard.render.plots import figure, line_styles

METRIC_NAMES = {
    "kl": "KL (lower is better)",
    "cc": "CC",
    "auc": "AUC",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "accuracy": "Accuracy",
}
_REGIONS = {"all": "All objects", "center": "Center", "periphery": "Periphery"}
_MOST_POINTS, _MOST_CLASSES = 500, 10


def roc_curves(objects: pd.DataFrame, model: dict[str, Any]) -> Figure:
    from sklearn.metrics import roc_curve

    maps = {"head": ("score", model["threshold"]), "mean map": ("baseline_score", model["baseline_threshold"])}
    styles = line_styles(list(maps), ["mean map"])
    with figure(10, 3.4) as drawing:
        panels = drawing.subplots(1, len(_REGIONS), sharey=True)
        for axes, (region, title) in zip(panels, _REGIONS.items(), strict=True):
            rows = objects if region == "all" else objects[objects["region"] == region]
            axes.set(title=title, xlabel="False alarms", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
            axes.grid()
            if rows["attended"].nunique() < 2:
                axes.text(0.5, 0.5, "A curve needs both attended\nand unattended objects.", ha="center", va="center")
                continue
            for name, (column, threshold) in maps.items():
                false, true, _ = roc_curve(rows["attended"], rows[column])
                step = len(false) // _MOST_POINTS + 1
                axes.plot([*false[::step], 1], [*true[::step], 1], **styles[name] | {"marker": ""}, label=name)
                axes.plot(
                    *(rows[column] > threshold).groupby(rows["attended"]).mean(), "o", color=styles[name]["color"]
                )
        panels[0].set(ylabel="Recall")
        panels[0].legend(loc="lower right")
    return drawing


def attention_page(info: dict[str, Any], summary: pd.DataFrame, objects: pd.DataFrame, gallery: list[Example]) -> str:
    classes = objects.groupby("class").agg(
        found=("attended", "size"), attended=("attended", "sum"), predicted=("predicted", "sum")
    )
    return render_page(
        "regard.report",
        "attend.html",
        info=info,
        summary=summary,
        names=METRIC_NAMES,
        curves=roc_curves(objects, info["model"]) if objects["attended"].nunique() == 2 else None,
        classes=classes.nlargest(_MOST_CLASSES, "found"),
        examples=gallery,
    )
