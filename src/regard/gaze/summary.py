"""What the records of `GazeReference.compare` say when taken together."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from regard.data.map_metrics import LOWER_IS_CLOSER, METRICS
from regard.errors import check_choice
from regard.gaze.reference import CEILING, FLOOR
from regard.stats.intervals import estimate_mean, paired_comparisons

_FLOOR_COLUMNS = ["metric", "method", "difference", "low", "high", "p", "p_holm", "closer"]


@dataclass(frozen=True, repr=False)
class GazeComparison:
    """The floor and the ceiling appear as the methods "mean map" and "other viewers"."""

    scores: pd.DataFrame  # image, method and each metric
    summary: pd.DataFrame  # by method: images, then cc, cc_low, cc_high and so on
    against_floor: pd.DataFrame  # metric, method, the paired difference with low, high, p and p_holm, and closer
    sentences: list[str]
    skipped: dict[str, int]  # how many images were left out for each reason

    def __repr__(self) -> str:
        return "\n".join([self.summary[list(METRICS)].round(3).to_string(), *self.sentences])

    def most_different(self, method: str, count: int = 6) -> pd.DataFrame:
        """The rows of `scores` where this method's CC with people is lowest."""
        check_choice("method", method, list(self.summary.index))
        return self.scores[self.scores["method"] == method].sort_values(["cc", "image"]).head(count)


def summarize_gaze(records: Iterable[Mapping[str, Any]], groups: Mapping[str, str] | None = None) -> GazeComparison:
    """Means with 95% intervals, and each method against the floor. The records' order does not matter.

    Args:
        groups: each image's group, such as its patient, where images are not independent.
    """
    records = sorted(records, key=lambda record: record["image"])
    skipped = Counter(record["skipped"] for record in records if "skipped" in record)
    rows = [
        {"image": record["image"], "method": method, **scores}
        for record in records
        for method, scores in record.get("scores", {}).items()
    ]
    scores = pd.DataFrame(rows, columns=["image", "method", *METRICS]).astype(dict.fromkeys(METRICS, float))
    names = sorted(scores["method"].unique(), key=lambda name: (name == CEILING, name == FLOOR))
    methods = [name for name in names if name not in (FLOOR, CEILING)]
    columns: dict[str, Any] = {"images": scores["method"].value_counts()}
    pairs = []
    for metric in METRICS:
        table = scores.pivot(index="image", columns="method", values=metric)
        clusters = None if groups is None else [groups[image] for image in table.index]
        estimates = {name: estimate_mean(table[name], clusters) for name in names}
        for suffix, field in (("", "mean"), ("_low", "low"), ("_high", "high")):
            columns[metric + suffix] = {name: getattr(estimate, field) for name, estimate in estimates.items()}
        if FLOOR in names and methods and table[FLOOR].notna().any():
            paired = paired_comparisons(table, [(method, FLOOR) for method in methods], clusters)
            better = paired["difference"] < 0 if metric in LOWER_IS_CLOSER else paired["difference"] > 0
            pairs.append(paired.assign(metric=metric, closer=paired["distinct"] & better)[_FLOOR_COLUMNS])
    summary = pd.DataFrame(columns, index=pd.Index(names, name="method"))
    against_floor = pd.concat(pairs, ignore_index=True) if pairs else pd.DataFrame(columns=_FLOOR_COLUMNS)
    sentences = [_verdict(method, summary, against_floor) for method in methods]
    if CEILING in names:
        sentences.append(f"People agree with each other at CC {summary['cc'][CEILING]:z.2f}, each against the rest.")
    sentences += [f"Left out for {reason}: {count:,} of {len(records):,} images." for reason, count in skipped.items()]
    if off := sum(record.get("off_photo", 0) for record in records):
        total = off + sum(record.get("fixations", 0) + record.get("outside", 0) for record in records)
        sentences.append(
            f"{off:,} of {total:,} fixations lie off their photos, and were dropped. If the photos were resized after "
            "people saw them, all gaze is misplaced: give the old size to `regard gaze fixations --image-px`."
        )
    return GazeComparison(scores, summary, against_floor, sentences, dict(skipped))


def _verdict(method: str, summary: pd.DataFrame, against_floor: pd.DataFrame) -> str:
    own, paired = summary.loc[method], against_floor[against_floor["method"] == method].set_index("metric")
    if "cc" not in paired.index or pd.isna(paired["p"]["cc"]):
        return f"{method} has CC {own['cc']:z.2f} with people. There are too few images to set that against a mean map."
    cc = paired.loc["cc"]
    figures = (
        f"CC {own['cc']:z.2f} against {own['cc'] - cc['difference']:z.2f} "
        f"(difference {cc['difference']:+z.2f}, 95% interval {cc['low']:+z.2f} to {cc['high']:+z.2f})."
    )
    if cc["closer"]:
        return f"{method} is closer to people than the mean map is: {figures}"
    hedge = f", as far as {own['images']:,.0f} images can show" if cc["high"] > 0 else ""
    verdict = f"{method} is no closer to people than the mean map, which never sees the image{hedge}: {figures}"
    if cc["low"] > 0:
        verdict += " That gain could be chance, given how many methods were compared."
    if "sauc" in paired.index and paired["closer"]["sauc"] and own["sauc_low"] > 0.5:
        verdict += (
            f" It does follow the image to a degree: shuffled AUC, which ignores center bias, is {own['sauc']:.2f}."
        )
    return verdict
