"""Says in plain words what a ROAD result shows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regard.errors import listed
from regard.stats.wording import unreadable

_FEWEST_TO_JUDGE_ACCURACY = 10


def findings(summary: pd.DataFrame, comparisons: pd.DataFrame, about: str, seeds: int | None) -> list[str]:
    """`about` is what the scores speak of. `seeds` is how often each network was trained, where trainings vary."""
    methods, controls = (list(summary.index[summary["control"] == flag]) for flag in (False, True))
    count = summary["images"].iloc[0]
    if seeds == 1:
        return [f"{summary.index[0]} has the largest gap. Trainings vary, so testing that takes two seeds or more."]
    if summary["low"].isna().all():
        alone = "One image" if count == 1 else "One group of images"
        return [f"{alone} cannot tell methods apart. {summary.index[0]} has the largest gap; add more to test that."]
    if not methods:
        return [f"Only the controls were scored. The strongest is {controls[0]}."]
    sentences = _against_controls(summary, comparisons, methods, controls, about) if controls else []
    sentences += _between_methods(summary, comparisons[comparisons["against"].isin(methods)], methods, count, seeds)
    if not controls:
        sentences.append("No controls ran, so it is unknown whether a map that never saw the model would do as well.")
    return sentences


def _against_controls(
    summary: pd.DataFrame, pairs: pd.DataFrame, methods: list[str], controls: list[str], about: str
) -> list[str]:
    winners = [name for name in methods if summary.loc[name, "beats_controls"]]
    if winners:
        verb, subject = ("beats", "it says") if len(winners) == 1 else ("beat", "they say")
        sentences = [f"{listed(winners)} {verb} every control, so {subject} something true about {about}."]
    else:
        sentences = ["No method is shown to beat every control, the maps that never saw the model."]
    failures: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for name in (name for name in methods if name not in winners):
        rows = pairs[pairs["method"] == name].set_index("against").loc[controls]
        worse, level = tuple(rows.query("distinct and difference < 0").index), tuple(rows.query("not distinct").index)
        failures.setdefault((worse, level), []).append(name)
    for (worse, level), names in failures.items():
        parts = [f"{'does' if len(names) == 1 else 'do'} worse than {_controls(worse)}"] if worse else []
        if level:
            parts.append(
                f"cannot be told apart from {'any control' if len(level) == len(controls) else _controls(level)}"
            )
        sentences.append(f"{listed(names)} {', and '.join(parts)}.")
    return sentences


def _controls(names: tuple[str, ...]) -> str:
    return f"the {listed(names)} control{'s' if len(names) > 1 else ''}"


def _between_methods(
    summary: pd.DataFrame, pairs: pd.DataFrame, methods: list[str], count: int, seeds: int | None
) -> list[str]:
    best, sample = methods[0], f"{count:,} images" + (f" and {seeds} seeds" if seeds else "")
    gap, low, high = summary.loc[best, ["gap", "low", "high"]]
    digits = 2 if abs(gap) >= 0.1 else 3
    figures = f"{gap:z.{digits}f} (95% interval {low:z.{digits}f} to {high:z.{digits}f})"
    if len(methods) == 1:
        return [f"{best} has a gap of {figures}."]
    level = pairs[~pairs["distinct"]]
    rivals = level[level["method"] == best]["against"]
    lead = f"{best} has the largest gap of any method, {figures}"
    sentences = [
        f"{lead}, but on {sample} it cannot be told apart from {listed(rivals, 'or')}."
        if len(rivals)
        else f"{lead}, and beats every other method."
    ]
    others = [
        f"{name} from {listed(rows['against'], 'or')}"
        for name, rows in level.groupby("method", sort=False)
        if name != best
    ]
    return sentences + ([f"{sample} are too few to tell {'; '.join(others)}."] if others else [])


def notes(summary: pd.DataFrame, images: pd.DataFrame, targets: np.ndarray, skipped: Mapping[str, str]) -> list[str]:
    found = []
    if "right" in images and len(images) >= _FEWEST_TO_JUDGE_ACCURACY:
        shares = [images[column].value_counts(normalize=True) for column in ("label", "predicted")]
        chance, accuracy = shares[0].mul(shares[1]).sum(), images["right"].mean()
        if accuracy < 0.9 and accuracy <= chance + 2 * np.sqrt(chance * (1 - chance) / len(images)):
            found.append(
                f"The model gets {accuracy:.0%} of the whole images right, which is no better than chance. Check that "
                "the labels follow the model's class order, and that its normalization is right."
            )
    found += [
        f"{count:,} of the {len(images):,} {name} maps {'is' if count == 1 else 'are'} constant, "
        "and scored as a random order."
        for name, count in summary["constant_maps"][~summary["control"]].items()
        if count
    ]
    if mixed := int((targets != targets[:, :1]).any(axis=1).sum()):
        found.append(
            f"On {mixed:,} images the maps explain different classes, and each is scored on its own class. "
            "For a fair comparison, make all maps with the same target."
        )
    if skipped:
        found.append(unreadable(skipped))
    return found
