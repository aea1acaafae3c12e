"""Which images and scores of two sides can be paired, and the paired estimates."""

from functools import reduce
from itertools import product
from typing import Any

import pandas as pd

from regard.errors import RegardError, some_of
from regard.stats.intervals import NO_VARIANCE, Estimate, Variance, estimate_mean, estimate_over_seeds
from regard.workflows.compare_sides import Side


def shared_images(a: Side, b: Side) -> pd.DataFrame:
    """The images that both have, with their groups. Refuses sides that do not measure the same thing."""
    if a.kind != b.kind:
        raise RegardError(
            f"{a.name} is the result of `{a.kind}` and {b.name} of `{b.kind}`. Give two audits, or two training runs."
        )
    if a.info["settings"].get("fractions") != b.info["settings"].get("fractions"):
        raise RegardError(
            f"{a.name} removed the fractions {a.facts['settings.fractions']} and {b.name} "
            f"{b.facts['settings.fractions']}, so their gaps are on different scales. Audit both with the same "
            "--fractions."
        )
    ids = a.images.index
    for table in (*a.scores.values(), *b.scores.values()):
        ids = ids.intersection(table.columns)
    if ids.empty:
        raise RegardError(
            f"{a.name} and {b.name} share no image: one has {some_of(a.images.index, 2)}, and the other "
            f"{some_of(b.images.index, 2)}. An image's id is its path in the set, so run both on the same folder and "
            "split. Audits with a --limit also need the same --seed."
        )
    first, second = (side.images.loc[ids.sort_values()] for side in (a, b))
    both = first.notna() & second.notna()
    differ = both & (first != second)
    # Two models may call one class by different names. A label conflicts only if the other side could have used it.
    differ["label"] &= first["label"].isin(b.classes) | second["label"].isin(a.classes)
    differ["group"] = both["group"] & (pd.factorize(first["group"])[0] != pd.factorize(second["group"])[0])
    for column, what in {"content": "are other files or pixels", "label": "have other labels"}.items():
        if differ[column].any():
            raise RegardError(
                f"The images {some_of(first.index[differ[column]])} {what} in {b.name} than in {a.name}, so they "
                "cannot be paired. Run both on the same set."
            )
    if differ["group"].any():
        raise RegardError(f"{a.name} and {b.name} group the images differently. Run both with the same groups.")
    return pd.DataFrame({"group": first["group"].combine_first(second["group"]), "checked": both["content"]})


def pairs_of(a: Side, b: Side) -> list[tuple[str, str]]:
    """Like with like. Besides those, the saved models' guides, or the methods that only one audit has."""
    alike = [(name, name) for name in a.scores if name in b.scores]
    if a.kind == "train":
        return list(dict.fromkeys([(a.info["guide"], b.info["guide"]), *alike]))
    in_a, in_b = ([name for name in x.scores if name not in (*y.scores, *x.controls)] for x, y in ((a, b), (b, a)))
    pairs = sorted([*alike, *product(in_a, in_b)], key=lambda pair: pair[0] in a.controls)
    if not pairs:
        raise RegardError(f"{a.name} and {b.name} have no method to pair. Audit both with the same --methods.")
    return pairs


def difference(first: pd.DataFrame, second: pd.DataFrame, groups: Any) -> Estimate:
    """The second's mean minus the first's, for two seeds-by-images tables. Seeds are paired too if they match."""
    if first.index.equals(second.index):
        return estimate_over_seeds(second - first, groups)
    means = [table.mean(axis=1) for table in (first, second) if len(table) > 1]
    spreads = [Variance(each.var() / len(each), len(each) - 1) for each in means]
    between_seeds = reduce(Variance.plus, spreads) if spreads else NO_VARIANCE
    return estimate_mean(second.mean() - first.mean(), groups, between_seeds)
