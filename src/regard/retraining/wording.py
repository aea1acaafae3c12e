"""Says in plain words how far the strategies of an experiment agree."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from regard.errors import listed
from regard.faithfulness import verdict
from regard.faithfulness.result import RoadResult
from regard.retraining.plan import Strategy
from regard.stats.intervals import estimate_accuracy

ROUTES = {"each": "retrained", "once": "fine-tuned once", "none": "not retrained"}
ORDER_NAMES = {"morf": "MoRF", "lerf": "LeRF"}
_CHEAPER = {"once": "fine-tuning once", "none": "the model as it is"}
_CLEAR_RISE = 0.05
_ALIKE, _UNRELATED = 0.7, 0.3


def title(strategy: Strategy) -> str:
    return f"{ROUTES[strategy.retraining].capitalize()}, {strategy.imputer} fill"


def _likeness(value: float) -> str:
    if value >= _UNRELATED:
        return "alike" if value >= _ALIKE else "partly alike"
    return "differently" if value > -_UNRELATED else "partly in reverse" if value > -_ALIKE else "in reverse"


def agreements(matrix: pd.DataFrame, costs: pd.DataFrame) -> list[str]:
    found: dict[Any, float] = {
        (first, second): matrix.iat[row, column]
        for row, first in enumerate(matrix.index)
        for column, second in enumerate(matrix.columns)
        if np.isfinite(matrix.iat[row, column])
    }
    sentences = []
    for route, imputer, share in costs[["retraining", "imputer", "share"]].itertuples(index=False):
        pairs = {name: (("each", imputer, order), (route, imputer, order)) for order, name in ORDER_NAMES.items()}
        values = {name: found[pair] for name, pair in pairs.items() if pair in found and route != "each"}
        if values:
            cheap = "ROAD" if (route, imputer) == ("none", "linear") else _CHEAPER[route]
            ranks = " and ".join(f"{_likeness(value)} in {name} ({value:z.2f})" for name, value in values.items())
            sentences.append(
                f"With the {imputer} fill, {cheap} and retraining rank the maps {ranks}, at {share:.1%} of the cost."
            )
    orders = {
        imputer: found[pair]
        for route, imputer in costs[["retraining", "imputer"]].itertuples(index=False)
        if route == costs["retraining"].iloc[-1]
        and (pair := ((route, imputer, "morf"), (route, imputer, "lerf"))) in found
    }
    if orders:
        parts = [f"{_likeness(value)} with the {imputer} fill ({value:z.2f})" for imputer, value in orders.items()]
        route = ROUTES[costs["retraining"].iloc[-1]].capitalize()
        sentences.append(f"{route}, the two orders rank them {', '.join(parts)}.")
    return sentences


def notes(info: Mapping[str, Any], matrix: pd.DataFrame, road: RoadResult) -> list[str]:
    found, images, whole = [], info["images"], estimate_accuracy([road.images["right"]])
    if whole.low <= (guessing := road.images["label"].value_counts(normalize=True).max()):
        found.append(
            f"With nothing removed the network is right on {road.whole_accuracy:.0%} of {images['test']:,} test "
            f"images, not clearly above guessing ({guessing:.0%}), so the scores say little. Give it more images or "
            "epochs, or a pretrained backbone."
        )
    if (info["settings"]["explanations"] or {}).get("target") == "label":
        found.append("The maps explain the true label, so their masks can carry it into the test images.")
    morf = road.curves[road.curves["order"] == "morf"]
    raised = morf["method"][morf["accuracy"] > whole.high + _CLEAR_RISE].unique()
    if len(raised):
        found.append(
            f"Removing the top pixels of {listed(raised)} raised the accuracy, as when the masks give the "
            "class away. `regard leakage` tests that."
        )
    if info["model"]["given"] and not images["named_test"]:
        found.append(
            "The set names no test split, so the model may have been trained on these test images, which would flatter "
            "the scores without retraining. Name the split in a manifest, or give images that the model never saw."
        )
    if images["without_gaze"]:
        found.append(f"Left out for having no gaze: {images['without_gaze']:,} of the set's images.")
    repeated = [value for place, value in zip(matrix.index, np.diag(matrix), strict=True) if place[0] == "each"]
    if (lowest := pd.Series(repeated, dtype=float).min()) < _ALIKE:
        found.append(
            f"Retraining with another seed agrees with itself at only {lowest:z.2f}, so chance explains some of the "
            "disagreement between strategies."
        )
    return found + verdict.notes(road.summary, road.images.drop(columns="right"), np.zeros((1, 1)), road.skipped)
