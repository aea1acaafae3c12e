"""The report of a maneuver model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from regard.render.page import render_page
from regard.render.plots import INK, figure, line_styles


def accuracy_plot(result: Any) -> Figure:
    names = list(result.summary["stream"].unique())
    styles = line_styles(names, set(names) - set(result.streams))
    with figure(10, 3.4) as drawing:
        over_time, by_threshold = drawing.subplots(1, 2, sharey=True)
        for name, style in styles.items():
            rows = result.summary[result.summary["stream"] == name]
            over_time.plot(rows["time"], rows["accuracy"], label=name, **style)
            if name in result.streams:
                over_time.fill_between(rows["time"], rows["low"], rows["high"], color=style["color"], alpha=0.12, lw=0)
                last = result.thresholds.query("stream == @name and time == 0")
                by_threshold.plot(last["threshold"], last["accuracy"], **style)
        over_time.set(xlabel="Seconds from the maneuver", ylabel="Accuracy", xticks=result.summary["time"].unique())
        by_threshold.set(xlabel="Threshold, as the maneuver begins", ylim=(0, 1.03))
        over_time.yaxis.set_major_formatter(PercentFormatter(1))
        for axes in (over_time, by_threshold):
            axes.grid(axis="y")
        drawing.legend(loc="outside right center")
    return drawing


def confusion_plot(confusion: pd.DataFrame, streams: list[str]) -> Figure:
    with figure(10, 3.9) as drawing:
        for axes, stream in zip(drawing.subplots(1, len(streams), sharey=True, squeeze=False)[0], streams, strict=True):
            rows = confusion.query("stream == @stream and time == 0").set_index("maneuver")
            counts, names = rows[rows.index].to_numpy(), [name.replace("_", " ") for name in rows.index]
            shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
            axes.pcolormesh(range(len(names)), range(len(names)), shares, cmap="Blues", vmin=0, vmax=1)
            for (row, column), count in np.ndenumerate(counts):
                color = "white" if shares[row, column] > 0.55 else INK
                axes.text(column, row, f"{count:,}", ha="center", va="center", color=color)
            axes.set_xticks(range(len(names)), names, rotation=40, ha="right")
            axes.set_yticks(range(len(names)), names)
            axes.set(title=stream, xlabel="Predicted", aspect="equal", ylim=(len(names) - 0.5, -0.5))
    return drawing


def maneuver_page(result: Any) -> str:
    return render_page(
        "regard.report",
        "maneuvers.html",
        result=result,
        info=result.info,
        accuracy=accuracy_plot(result),
        confusion=confusion_plot(result.confusion, result.streams),
    )
