"""`Leakage`: the two diagnostics, and what they mean together."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from regard.data.results import REPORT_FILE, read_result
from regard.errors import listed
from regard.retraining.detector import STEPS
from regard.stats.wording import unreadable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REVEALING, _HIDING = 0.25, 0.75  # of the ideal error


def _table(records: list[dict[str, Any]]) -> pd.DataFrame:
    """JSON has null for an interval that one group of images cannot give."""
    table = pd.DataFrame(records)
    return table.astype({name: float for name in ("low", "high", "p", "p_holm") if name in table})


class Leakage:
    """What `leakage` returns.

    `masks` is leakage.csv and `detection` is detection.csv. Either is empty if its test was not asked for.
    """

    def __init__(self, folder: Path, info: Mapping[str, Any]) -> None:
        self.folder, self.info, self.report = folder, info, folder / REPORT_FILE
        self.masks, self.detection = (_table(info[name]) for name in ("masks", "detection"))

    @cached_property
    def findings(self) -> list[str]:
        sentences = (self._of_masks() if len(self.masks) else []) + self._of_imputers()
        showing = [name for name, (error, ideal) in self._errors.items() if error <= _HIDING * ideal]
        if showing and len(self.masks) and self.masks["leaks"].any():
            fills = listed(showing, "or")
            sentences.append(
                f"With the {fills} fill, retraining can therefore score a leaking map by its masks' shape."
            )
        return sentences

    @property
    def _errors(self) -> dict[str, tuple[float, float]]:
        """Each imputer's mean error, and the ideal one."""
        each = self.detection.groupby("imputer", sort=False) if len(self.detection) else ()
        return {str(name): (rows["error"].mean(), rows["ideal"].mean()) for name, rows in each}

    def _of_masks(self) -> list[str]:
        leaking = self.masks[self.masks["leaks"]]
        chance, whole = self.masks["chance"].iloc[0], self.info["image_accuracy"]
        scale = f"where guessing gives {chance:.0%} and whole images {whole:.0%}"
        if leaking.empty:
            best = self.masks["mask_accuracy"].max()
            return [f"No map's masks are shown to give the class away: they reach at most {best:.0%}, {scale}."]
        worst = leaking.loc[leaking["mask_accuracy"].idxmax()]
        clean = [name for name in self.masks["method"].unique() if name not in set(leaking["method"])]
        return [
            f"The masks of {listed(leaking['method'].unique())} give the class away.",
            f"From masks alone, a network is right on up to {worst['mask_accuracy']:.0%} of the test images "
            f"({worst['method']}), {scale}.",
            *([f"No leak was found for {listed(clean, 'or')}."] if clean else []),
        ]

    def _of_imputers(self) -> list[str]:
        sentences = []
        for name, (error, ideal) in self._errors.items():
            effect = (
                "reveals" if error < _REVEALING * ideal else "hides" if error > _HIDING * ideal else "partly reveals"
            )
            sentences.append(
                f"The {name} fill {effect} the mask: a detector is wrong on {error:.1%} of the pixels, and would be on "
                f"{ideal:.1%} with an ideal fill."
            )
        return sentences

    @property
    def verdict(self) -> str:
        return " ".join(self.findings)

    @property
    def notes(self) -> list[str]:
        found, missing = [], self.info["images"]["without_gaze"]
        if len(self.masks) and not self.masks["leaks"].any() and not self.info["images_learned"]:
            found.append(
                "The network did not clearly beat guessing on whole images either, so finding no leak says little. "
                "Give it more images or epochs."
            )
        if len(self.detection) and self.info["settings"]["steps"] < STEPS:
            found.append(
                f"The detectors took under {STEPS} steps, and may miss a fill that longer training would find."
            )
        if missing:
            found.append(f"Left out for having no gaze: {missing:,} of the set's images.")
        if self.info["skipped"]:
            found.append(unreadable(self.info["skipped"]))
        return found

    def plot_masks(self) -> "Figure":
        from regard.retraining.figures import bands_plot

        chance = self.masks.groupby("fraction")["chance"].first()
        guides = {"whole images": 0 * chance + self.info["image_accuracy"], "guessing": chance}
        return bands_plot(
            self.masks, "method", "mask_accuracy", ("Pixels in the mask", "Accuracy from the mask alone"), guides
        )

    def plot_detection(self) -> "Figure":
        from regard.retraining.figures import bands_plot

        guides = {"ideal": self.detection.groupby("fraction")["ideal"].first()}
        return bands_plot(
            self.detection, "imputer", "error", ("Pixels filled", "Detector's error (higher hides more)"), guides
        )

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes])

    def _repr_html_(self) -> str:
        from regard.render.page import notebook_view

        drawing, table = (self.plot_masks(), self.masks) if len(self.masks) else (self.plot_detection(), self.detection)
        return notebook_view([*self.findings, *self.notes], drawing, table)


def load_leakage(folder: str | os.PathLike[str]) -> Leakage:
    """Open the result that `leakage` wrote to a folder."""
    folder = Path(folder).expanduser()
    return Leakage(folder, read_result(folder, "leakage"))
