"""Splits images for training, stratified by class and with groups kept together."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regard.data.images import ImageSet, split_name
from regard.data.seeds import stream
from regard.data.tables import read_table
from regard.data.words import fold
from regard.errors import RegardError, check_count, some_of

SPLITS_FILE = "splits.csv"
_HELD_OUT_PARTS = 5

Pair = tuple[np.ndarray, np.ndarray]


class Split(NamedTuple):
    """Positions in an image set."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def deal_folds(
    rows: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, count: int, seed: int
) -> list[np.ndarray]:
    units = rows if groups is None else groups[rows]
    if len(set(units)) < count:
        what = "images" if groups is None else "groups"
        raise RegardError(
            f"{len(set(units))} {what} are too few to split into {count} parts. Add more, or name the splits."
        )
    stratified = np.bincount(labels[rows]).max() >= count
    if stratified and groups is None:
        folds = _stratified_folds(labels[rows], count, seed)
        return [rows[folds == fold] for fold in range(count)]
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    splitter = StratifiedGroupKFold if stratified else GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The groups parameter")
        parts = splitter(count, shuffle=True, random_state=seed).split(rows, labels[rows], units)
        return [rows[held] for _, held in parts]


def _stratified_folds(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each image's fold, as scikit-learn's StratifiedKFold deals it. Importing that would take most of a second."""
    classes, random = pd.factorize(labels)[0], np.random.RandomState(seed)
    folds, dealt = np.empty(len(labels), int), 0
    for label, size in enumerate(np.bincount(classes)):
        folds[classes == label] = random.permutation(np.sort(np.arange(dealt, dealt + size) % count))
        dealt += size
    return folds


def hold_out(
    rows: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rest, and a fifth. A class is never held out whole."""
    units = len(rows) if groups is None else len(set(groups[rows]))
    for held in deal_folds(rows, labels, groups, max(2, min(_HELD_OUT_PARTS, units)), seed):
        lost = np.isin(labels[held], labels[np.setdiff1d(rows, held)], invert=True)
        held = held[~lost] if groups is None else held[~np.isin(groups[held], groups[held[lost]])]
        if len(held):
            return np.setdiff1d(rows, held), held
    units_of = "images" if groups is None else "groups"
    raise RegardError(f"There are too few {units_of} of each class to hold any out. Give at least three of each.")


def fold_pairs(rows: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, folds: int) -> list[Pair]:
    """Each fold's other rows, and its own."""
    check_count("The number of folds", folds, 2, 100)
    return [(np.setdiff1d(rows, held), held) for held in deal_folds(rows, labels, groups, folds, 0)]


def with_validation(pairs: Sequence[Pair], labels: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Split]:
    state = int(stream(seed, "validation").integers(2**31))
    return [Split(*hold_out(rest, labels, groups, state), test) for rest, test in pairs]


def split_images(
    images: ImageSet, labels: np.ndarray, usable: Any, *, folds: int | None = None, seed: int = 0
) -> list[Split]:
    """One split, or one for each fold. The set's own splits are kept, and missing ones are made from its training part.

    The test images do not depend on the seed, so that runs with different seeds can be paired.
    """
    rows = np.asarray(usable)
    groups = None if images.groups is None else pd.factorize(np.asarray(images.groups))[0]
    named = np.asarray(images.splits if images.splits is not None and folds is None else ["train"] * len(images))[rows]
    if unknown := set(named) - {"train", "val", "test"}:
        raise RegardError(
            f"{images.name} names the split {some_of(unknown)}. Use train, val and test, or pass --folds."
        )
    train, val, test = (rows[named == name] for name in ("train", "val", "test"))
    if not len(train):
        raise RegardError(f"{images.name} has no images in its train split. Add some, or pass --folds.")
    if groups is not None and images.groups is not None:
        _check_groups_apart(images.groups, (train, val, test))
    if folds is not None:
        pairs = fold_pairs(rows, labels, groups, folds)
    else:
        pairs = [(train, test) if len(test) else hold_out(train, labels, groups, 0)]
    return (
        [Split(rest, val, held) for rest, held in pairs] if len(val) else with_validation(pairs, labels, groups, seed)
    )


def training_splits(
    images: ImageSet,
    classes: Sequence[str],
    labels: np.ndarray,
    contents: Mapping[int, str],
    *,
    folds: int | None = None,
    seed: int = 0,
) -> list[Split]:
    """`split_images` on the images whose pixels' digests are in `contents`. Copies of held-out images are left out."""

    def without(rows: np.ndarray, *held_out: np.ndarray) -> np.ndarray:
        held = {contents[row] for row in np.concatenate(held_out)}
        return rows[[contents[row] not in held for row in rows]]

    found = split_images(images, labels, list(contents), folds=folds, seed=seed)
    untrained = sorted(set(labels[np.concatenate(found[0])]) - set(labels[found[0].train]))
    if untrained and images.splits is not None and folds is None:
        names = some_of(classes[label] for label in untrained)
        raise RegardError(f"The class {names} has no training images. Check its spelling in each split.")
    splits = [Split(without(train, val, test), without(val, test), test) for train, val, test in found]
    if not all(len(rows) for split in splits for rows in split):
        raise RegardError("The training or validation images are all copies of held-out ones. Add others.")
    return splits


def _check_groups_apart(groups: Sequence[str], parts: Sequence[np.ndarray]) -> None:
    train, val, test = ({groups[row] for row in part} for part in parts)
    if shared := sorted(train & val | train & test | val & test):
        raise RegardError(
            f"More than one split has images of the group {some_of(shared)}, which would inflate the accuracy. "
            "Keep each group in one split, or leave the splits out; regard train also takes --folds."
        )


def with_saved_splits(images: ImageSet, model: Path) -> ImageSet:
    """Give a set that names no test split the splits in a trained model's folder, if that model was trained on it."""
    if "test" in (images.splits or ()) or not (model / SPLITS_FILE).is_file():
        return images
    table = read_table(model / SPLITS_FILE, {"image": ["image"], "split": ["split"]}, required=["image", "split"])
    ids = {fold(image): image for image in images.ids} | {image: image for image in images.ids}
    named = [ids.get(image) or ids.get(fold(image)) for image in table.text("image")]
    if missing := [image for image, found in zip(table.text("image"), named, strict=True) if found is None]:
        if len(missing) < len(named) / 2 and not images.numbered:
            warnings.warn(
                f"The model's {SPLITS_FILE} is not used, because {images.name} lacks {some_of(missing, 2)}. Test "
                "images may now be ones that it was trained on. Restore those files, or delete their lines.",
                stacklevel=2,
            )
        return images
    saved = dict(zip(named, map(split_name, table.text("split")), strict=True))
    return replace(images, splits=[saved.get(image, "unused") for image in images.ids])
