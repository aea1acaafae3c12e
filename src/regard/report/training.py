"""The report of a training job."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from regard.render.page import render_page
from regard.render.plots import figure, interval_plot, line_styles

_GUIDES = {
    "none": "no guide",
    "equal-compute": "no guide, on an input as costly as zoom's views",
    "zoom": "zoom on predicted {}",
    "gat": "extra training crops from {}",
    "kfn": "a second view masked by {}, needed at test time",
    "kfn-predicted": "a second view masked by predicted {}",
    "gat+kfn": "GAT, then KFN, with {}",
}


def meaning(variant: str) -> str:
    guide, _, source = variant.partition(":")
    return (
        "zoom on the center"
        if variant == "zoom:center"
        else _GUIDES.get(guide, "mixed images").format(source or "gaze")
    )


def learning_curves(history: pd.DataFrame, order: list[str]) -> Figure:
    means = history.groupby(["variant", "epoch"])[["loss", "val_loss", "val_accuracy"]].mean()
    titles = {"loss": "Training loss", "val_loss": "Validation loss", "val_accuracy": "Validation accuracy"}
    styles = line_styles(order, ["none"] if len(order) > 1 else [])
    with figure(10, max(3, 0.24 * len(order))) as drawing:
        panels = drawing.subplots(1, 3)
        for axes, (column, title) in zip(panels, titles.items(), strict=True):
            for variant, style in styles.items():
                axes.plot(means.loc[variant, column], **style | {"markersize": 2.5})
            axes.set(title=title, xlabel="Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.grid(axis="y")
        panels[2].yaxis.set_major_formatter(PercentFormatter(1))
        drawing.legend(panels[0].lines, list(styles), loc="outside right center")
    return drawing


def training_page(training: Any) -> str:
    summary = training.summary.sort_values("accuracy", ascending=False, kind="stable")
    points = summary[["accuracy", "low", "high"]].dropna(subset="accuracy") * 100
    line = points["accuracy"].get("none")
    label = "Test accuracy in percent, with its 95% interval"
    return render_page(
        "regard.report",
        "training.html",
        training=training,
        info=training.info,
        settings=training.info["settings"],
        summary=summary,
        meaning=meaning,
        ranking=interval_plot(points, "accuracy", label, muted=["none"], line=line) if len(points) > 1 else None,
        curves=learning_curves(training.history, list(summary.index)),
    )
