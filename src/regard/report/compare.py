"""The report of `regard compare`."""

from typing import Any

from regard.render.page import render_page
from regard.render.plots import interval_plot


def comparison_page(comparison: Any) -> str:
    rows = comparison.comparisons
    titles = [comparison.title(row) for row in rows.itertuples()]
    points = rows[["difference", "low", "high"]].set_axis(titles) * (1 if comparison.of_audits else 100)
    measure = "gap" if comparison.of_audits else "accuracy in points"
    label = f"Difference in {measure}, B \N{MINUS SIGN} A, with its 95% interval"
    differences = interval_plot(points, "difference", label, muted=comparison.a.controls, line=0)
    return render_page("regard.report", "compare.html", comparison=comparison, differences=differences)
