"""`Anticipation`: how well maneuvers were foreseen on held-out clips."""

from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.results import REPORT_FILE
from regard.driving.maneuver import scores
from regard.driving.maneuver.labels import MANEUVERS
from regard.driving.maneuver.scores import CONTROLS, MAJORITY, MISSING_FRAMES
from regard.errors import listed
from regard.stats.intervals import as_accuracy_change, comparison_table, estimate_mean
from regard.stats.wording import accuracy_interval, skip_notes, standing

TABLES = ("summary", "comparisons", "confusion", "thresholds", "predictions", "flow")
NAMES = {
    "cabin": "the cabin stream",
    "road": "the road stream",
    "both": "the fusion of both streams",
    MAJORITY: "the commonest maneuver",
    MISSING_FRAMES: "the control that sees only which frames are missing",
}
_FLOW_METRICS = ("mse", "ssim", "psnr")
_FEW_CLIPS = 5


class Anticipation:
    """How well maneuvers were foreseen on held-out clips.

    `summary` has a row for each stream or control and each second. `info` is what result.json says.
    """

    def __init__(
        self, folder: Path, predictions: pd.DataFrame, flow_errors: pd.DataFrame, info: dict[str, Any]
    ) -> None:
        self.folder, self.report, self.predictions, self.info = folder, folder / REPORT_FILE, predictions, info
        self.streams = [name for name in predictions["stream"].unique() if name not in CONTROLS]
        order = {name: place for place, name in enumerate(NAMES)}
        predictions = predictions.sort_values("stream", key=lambda names: names.map(order), kind="stable")
        self.summary = scores.summary(predictions)
        self.confusion = scores.confusions(predictions)
        self.thresholds = scores.by_threshold(predictions)
        self.comparisons = self._compared()
        self.flow = _flow_summary(flow_errors)

    def _compared(self) -> pd.DataFrame:
        last = self.predictions[self.predictions["time"] == 0]
        last = last.assign(correct=last["maneuver"] == last["predicted"])
        correct = last.pivot_table("correct", ["recording", "clip"], "stream").astype(float)
        order = [name for name in (*self.streams[::-1], *CONTROLS[::-1]) if name in correct]
        pairs = [pair for pair in combinations(order, 2) if pair[0] == order[0] or pair[1] == order[-1]]
        changes, recordings = {(a, b): correct[a] - correct[b] for a, b in pairs}, correct.index.get_level_values(0)
        rows = [(*pair, *as_accuracy_change(estimate_mean(each, recordings), each)) for pair, each in changes.items()]
        return comparison_table(rows, "stream")

    def at(self, time: int = 0, stream: str | None = None) -> Mapping[str, Any]:
        """A row of the summary, by default for all streams together at the moment of the maneuver."""
        return self.summary.set_index(["stream", "time"]).loc[stream or self.streams[-1], time].to_dict()

    @property
    def findings(self) -> list[str]:
        best, name = self.at(), self.streams[-1]
        interval = accuracy_interval(best["low"], best["high"])
        sentences = [
            f"As the maneuver begins, {NAMES[name]} is right on {best['accuracy']:.1%} of {best['clips']:,.0f} "
            f"{'simulated ' * self.info['simulated']}clips{interval}."
        ]
        for row in self.comparisons[self.comparisons["stream"] == name].itertuples():
            verb = standing(row.difference, row.distinct)
            sentences.append(f"It {verb} {NAMES[row.against]} ({self.at(0, row.against)['accuracy']:.1%}).")
        if (self.summary["time"] == -2).any():
            sentences.append(f"Two seconds before the maneuver, it is right on {self.at(-2)['accuracy']:.1%}.")
        if len(self.flow):
            error = self.flow.groupby("predictor")["mse"].mean()
            sentences.append(
                f"The predicted flow has a squared error of {error['predicted']:.4f}, against {error['last flow']:.4f} "
                "for repeating the last flow."
            )
        return sentences

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the findings."""
        counts, notes = self.info["clips"], skip_notes(self.info["skipped"])
        tested = self.predictions.drop_duplicates("clip")["maneuver"].value_counts()
        if rare := [name for name in MANEUVERS if tested.get(name, 0) < _FEW_CLIPS]:
            notes.append(f"Under {_FEW_CLIPS} test clips show {listed(rare, 'or')}: too few to trust their scores.")
        if counts.get("trained_on"):
            notes.append(f"{counts['trained_on']:,} clips are left out, as the model was fitted on their recordings.")
        if counts.get("in_no_fold"):
            notes.append(f"{counts['in_no_fold']:,} clips are in none of the fold files, and were not used.")
        if counts.get("sharing_a_recording"):
            notes.append(
                f"{counts['sharing_a_recording']:,} test clips share a recording with training clips of their fold, "
                "which can inflate the accuracy. Leave out --fold-files for grouped folds."
            )
        if not counts["grouped"] and not self.info["simulated"]:
            notes.append("Not all clips name their recording, so each of those counts as a recording of its own.")
        leak = self.comparisons.query("stream == @MISSING_FRAMES and distinct and difference > 0")
        if len(leak):
            notes.append("Which frames are missing gives the maneuver away in this data. Judge against that control.")
        return notes

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes, "", self.summary.round(3).to_string(index=False)])


def _flow_summary(errors: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (
            predictor,
            time,
            len(each),
            *each[list(_FLOW_METRICS)].mean(),
            *estimate_mean(each["mse"], each["recording"])[1:3],
        )
        for (predictor, time), each in (errors.groupby(["predictor", "time"]) if len(errors) else ())
    ]
    return pd.DataFrame(rows, columns=["predictor", "time", "clips", *_FLOW_METRICS, "mse_low", "mse_high"])
