"""The report of a study's analysis."""

from typing import Any

import pandas as pd

from regard.render.page import render_page
from regard.study.analysis import figures
from regard.study.analysis.prose import decimals, decimals_for


def _flow(enrolled: pd.DataFrame) -> pd.DataFrame:
    """For each condition, how many started, how many each rule removed, and how many are left."""
    counts = pd.crosstab(enrolled["excluded"], enrolled["condition"]).reindex(enrolled["excluded"].unique())
    lost = counts.drop("", errors="ignore").rename(index=lambda reason: f"Excluded: {reason}")
    return pd.concat([counts.sum().to_frame("Started").T, lost, (counts.sum() - lost.sum()).to_frame("Kept").T])


def analysis_page(analysis: Any) -> str:
    data, explored = analysis.data, analysis.exploratory
    return render_page(
        "regard.report",
        "study_analysis.html",
        analysis=analysis,
        data=data,
        main=data.main,
        decimals=decimals,
        decimals_for=decimals_for,
        families=dict(list(explored.groupby("family"))) if len(explored) else {},
        flow=None if data.enrolled is None else _flow(data.enrolled),
        conditions_plot=figures.conditions_plot(analysis),
        differences_plot=figures.differences_plot(analysis) if len(analysis.comparisons) > 1 else None,
        normality_plot=figures.normality_plot(analysis),
        measures_plot=figures.measures_plot(analysis) if data.others else None,
    )
