"""Which parts of an object people dwell on, and whether those are the parts that tell two classes apart."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from regard.errors import RegardError, some_of
from regard.gaze.fixations import Fixations
from regard.stats.intervals import estimate_mean

_TOP_K = (1, 2, 3, 4)


def part_dwell(fixations: Fixations, locations: pd.DataFrame) -> pd.DataFrame:
    """Give each fixation to the nearest visible part. Returns image, part, fixations, dwell_ms, share and rank.

    Args:
        locations: image, part, x and y. A part may have several points, such as two eyes and a crown for the head.
    """
    table = fixations.table
    if table["duration_ms"].isna().any():
        raise RegardError("Dwell times need each fixation's duration. Add a duration_ms column to the gaze.")
    points, marks = table[["x", "y"]].to_numpy(), locations[["x", "y"]].to_numpy()
    marked, nearest = locations.groupby("image").indices, np.full(len(table), -1)
    for image, rows in table.groupby("image").indices.items():
        if (candidates := marked.get(image)) is not None:
            nearest[rows] = candidates[np.square(points[rows, None] - marks[candidates]).sum(axis=2).argmin(axis=1)]
    if (nearest < 0).all():
        raise RegardError(
            f"No image has both gaze and parts. The gaze names {some_of(table['image'].unique()[:2])} and the parts "
            f"{some_of(locations['image'].unique()[:2])}. Use the same names in both."
        )
    looks = table[nearest >= 0].assign(part=locations["part"].to_numpy()[nearest[nearest >= 0]])
    dwell = looks.groupby(["image", "part"]).agg(fixations=("x", "size"), dwell_ms=("duration_ms", "sum")).reset_index()
    by_image = dwell.groupby("image")["dwell_ms"]
    # Tied parts all take the worse rank, so that a tie is never a hit by luck of order.
    rank = by_image.rank(ascending=False, method="max").astype(int)
    return dwell.assign(share=dwell["dwell_ms"] / by_image.transform("sum"), rank=rank)


def part_shares(dwell: pd.DataFrame) -> pd.DataFrame:
    """For each part, its mean share of an image's dwell time with a 95% interval, largest first."""
    shares = dwell.pivot(index="image", columns="part", values="share").fillna(0)
    rows = [(part, *estimate_mean(shares[part])[:3], (shares[part] > 0).mean()) for part in shares]
    frame = pd.DataFrame(rows, columns=["part", "share", "low", "high", "looked_at"])
    return frame.sort_values("share", ascending=False, ignore_index=True)


def discriminative_parts(attributes: pd.DataFrame, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """For both classes of each pair, the part in whose attributes two of their images are expected to differ most.

    Args:
        attributes: class, part, attribute, and the share of the class's images that have the attribute.
    """
    shares = attributes.pivot_table(index=["part", "attribute"], columns="class", values="share", fill_value=0)
    rows = []
    for first, second in dict.fromkeys(tuple(sorted(pair)) for pair in pairs):
        if unknown := [name for name in (first, second) if name not in shares]:
            raise RegardError(f"Class {unknown[0]!r} has no attributes. The classes are {some_of(shares.columns)}.")
        if first == second:
            raise RegardError(f"Class {first!r} is paired with itself. Pair it with the class it was compared with.")
        # The mean over all M x N pairs of images, without forming them.
        differing = shares[first] * (1 - shares[second]) + shares[second] * (1 - shares[first])
        part = differing.groupby("part").sum().idxmax()
        rows += [(first, second, part), (second, first, part)]
    return pd.DataFrame(rows, columns=["class", "against", "part"])


def hit_rates(dwell: pd.DataFrame, classes: pd.Series, targets: pd.DataFrame) -> pd.DataFrame:
    """How often the discriminative part is among an image's k longest-viewed parts.

    `floor` is the same for a guess that ignores the image: the k parts viewed longest over all images.

    Args:
        classes: the class of each image, indexed by image.
        targets: from `discriminative_parts`.
    """
    viewed = classes[classes.index.isin(dwell["image"])].rename("class").rename_axis("image").reset_index()
    cases = viewed.merge(targets, on="class").merge(dwell, on=["image", "part"], how="left")
    if cases.empty:
        raise RegardError("No image of the paired classes has both gaze and parts. Check the classes in the pairs.")
    usual = cases["part"].map({part: rank for rank, part in enumerate(part_shares(dwell)["part"], 1)})
    pair = ["\0".join(sorted(names)) for names in zip(cases["class"], cases["against"], strict=True)]
    rows = []
    for k in _TOP_K:
        mean, low, high, _ = estimate_mean(cases["rank"] <= k, pair)  # a pair's images share their answer
        rows.append((k, mean, *np.clip([low, high], 0, 1), (usual <= k).mean(), len(cases)))
    return pd.DataFrame(rows, columns=["k", "hit_rate", "low", "high", "floor", "images"])
