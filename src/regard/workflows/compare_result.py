"""`Comparison`: two audits or training runs side by side, and what that shows."""

import math
from pathlib import Path
from typing import Any

import pandas as pd

from regard.errors import listed
from regard.stats.intervals import ALPHA, as_accuracy_change, comparison_table, estimate_accuracy, estimate_over_seeds
from regard.workflows.compare_pairing import difference, pairs_of, shared_images
from regard.workflows.compare_sides import Side

TABLES = ("comparisons", "summary", "scores", "settings")
_FEWEST_TO_TRUST = 10


class Comparison:
    """`comparisons` has B's score minus A's for each pair, `summary` each side's own score on the shared images,
    `scores` every image's, and `settings` what differs in how the two were made.
    """

    def __init__(self, a: Side, b: Side) -> None:
        self.a, self.b = a, b
        self.report: Path | None = None
        self.images = shared_images(a, b)
        self.of_audits = a.kind == "audit"
        ids, groups = self.images.index, self.images["group"] if self.images["group"].notna().all() else None
        self.grouped = groups is not None
        self.units = len(ids) if groups is None else groups.nunique()

        pairs = pairs_of(a, b)
        rows = []
        for x, y in pairs:
            first, second = a.scores[x][ids], b.scores[y][ids]
            found = difference(first, second, groups)
            rows.append((y, x, *(found if self.of_audits else as_accuracy_change(found, second.mean() - first.mean()))))
        table = comparison_table(rows, "b").rename(columns={"against": "a"})
        table[["low", "high"]] = table[["low", "high"]].clip(-2, 2)
        table.insert(0, "a", table.pop("a"))
        for at, (key, side) in enumerate({"a": a, "b": b}.items()):
            table.insert(2 + at, f"mean_{key}", [side.scores[name][ids].to_numpy().mean() for name in table[key]])
        self.comparisons = table.assign(control=table["a"].isin(a.controls), images=len(ids))

        estimate = estimate_over_seeds if self.of_audits else estimate_accuracy
        each = {(k, name): t[ids] for k, side in (("a", a), ("b", b)) for name, t in side.scores.items()}
        self.summary = pd.DataFrame(
            [(*key, *estimate(values, groups)[:3], len(values)) for key, values in each.items()],
            columns=["side", "name", "mean", "low", "high", "seeds"],
        )
        self.summary[["low", "high"]] = self.summary[["low", "high"]].clip(-1, 1)
        means = {key: values.mean() for key, values in each.items()}
        self.scores = pd.concat(means, names=["side", "name", "image"]).rename("score").reset_index()

        facts = pd.DataFrame({"a": a.facts, "b": b.facts}).fillna("").rename_axis("setting")
        # A result lists the libraries that its process happened to have imported.
        unlisted = facts.index.str.startswith("versions.") & (facts == "").any(axis=1)
        self.settings = facts[(facts["a"] != facts["b"]) & ~unlisted].reset_index()

    @property
    def complete(self) -> bool:
        return self.a.info["status"] == self.b.info["status"] == "complete"

    def amount(self, value: float, sign: str = "") -> str:
        """A gap as it is, and an accuracy in percent or, with a sign, in points."""
        if math.isnan(value):
            return ""
        return f"{value:{sign}z.3f}" if self.of_audits else f"{100 * value:{sign}z.1f}{'' if sign else '%'}"

    def span(self, row: Any) -> str:
        return "" if math.isnan(row.low) else f"{self.amount(row.low, '+')} to {self.amount(row.high, '+')}"

    @staticmethod
    def title(row: Any) -> str:
        return row.a if row.a == row.b else f"{row.b} against {row.a}"

    @property
    def findings(self) -> list[str]:
        if self.units < 2:
            return [f"One shared {'group' if self.grouped else 'image'} cannot tell the two apart. Run both on more."]
        rows = self.comparisons
        judged = rows if rows["control"].all() else rows[~rows["control"]]
        judged = judged.sort_values("p", kind="stable") if self.of_audits else judged
        return [self._headline(judged if self.of_audits else rows.head(1)), *map(self._sentence, judged.itertuples())]

    def _headline(self, rows: pd.DataFrame) -> str:
        where, clear = f"On the {len(self.images):,} images that both have", rows[rows["distinct"]]
        if clear.empty:
            return f"{where}, {self.b.name} cannot be told apart from {self.a.name}."
        if not self.of_audits:
            better, worse = (self.b, self.a) if clear["difference"].iloc[0] > 0 else (self.a, self.b)
            return f"{where}, {better.name} is more accurate than {worse.name}."
        parts = [
            f"{word} than in {self.a.name} for {listed(map(self.title, each.itertuples()))}"
            for word, each in (("larger", clear.query("difference > 0")), ("smaller", clear.query("difference < 0")))
            if len(each)
        ]
        return f"{where}, the gap in {self.b.name} is {', and '.join(parts)}."

    def _sentence(self, row: Any) -> str:
        first, second = (f"{self.amount(m)} in {side.name}" for m, side in ((row.mean_a, self.a), (row.mean_b, self.b)))
        outcome = "A clear difference" if row.distinct else "No clear difference"
        hedge = ", given the number of comparisons" if not row.distinct and row.p < ALPHA else ""
        change = f"{self.amount(row.difference, '+')}{'' if self.of_audits else ' points'}"
        subject = self.title(row) if self.of_audits else f"Guide {self.title(row)}"
        return f"{subject}: {second}, {first}. {outcome}{hedge} ({change}, 95% interval {self.span(row)})."

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the findings."""
        sides, count, changed = (self.a, self.b), len(self.images), set(self.settings["setting"])
        notes = [
            f"This comparison is partial: {side.name} covers {side.info['images']['finished']:,} of its "
            f"{side.info['images']['total']:,} images. Finish it, and compare again."
            for side in sides
            if side.info["status"] != "complete"
        ]
        notes += [
            f"Left out for being in {side.name} alone: {len(side.images) - count:,} of its {len(side.images):,} images."
            for side in sides
            if len(side.images) > count
        ]
        if 1 < self.units < _FEWEST_TO_TRUST:
            notes.append(f"With only {self.units} {'groups' if self.grouped else 'images'}, the intervals are rough.")
        if not self.images["checked"].all():
            notes.append("The images were paired by id alone, as a result holds no fingerprints of them.")
        if "model.fingerprint" in changed:
            notes.append(
                "The models differ. A gap also grows with a model's confidence, so see whether the controls moved as "
                "much as the methods."
            )
        if removal := [name for name in ("imputer", "noise", "target") if f"settings.{name}" in changed]:
            notes.append(f"The audits differ in their {listed(removal)}, which changes a gap even for the same map.")
        if not self.of_audits and (once := [s.name for s in sides if len(s.info["settings"]["seeds"]) == 1]):
            notes.append(
                f"{listed(once)} had one seed, so the intervals leave out how much that recipe varies. "
                "To judge a recipe rather than a model, train with --seeds 3."
            )
        return notes

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes, "", self.comparisons.round(3).to_string(index=False)])
