"""Folds of clips: grouped by recording, or as published."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from regard.data.splits import Split, fold_pairs, with_validation
from regard.data.text_files import read_lines
from regard.data.words import fold, numeric_order
from regard.driving.maneuver.labels import MANEUVERS
from regard.errors import RegardError, listed

_LEAST_RECORDINGS = 4  # two folds, each with one to train on and one to validate on
_ROLES = {"training": False, "train": False, "validation": True, "val": True, "test": True}

PublishedFold = dict[str, bool]  # whether each clip is tested


def _key(name: str) -> str:
    return "/".join([part for part in re.split(r"[/\\]", fold(name)) if part][-2:])


def read_folds(path: Path) -> list[PublishedFold]:
    """The authors' headerless fold0.csv to fold4.csv, or one of them."""
    files = (
        [file for file in path.iterdir() if re.fullmatch(r"(?i)fold.*\.csv", file.name)] if path.is_dir() else [path]
    )
    if not files:
        raise RegardError(f"{path} holds no fold0.csv. Name the folder of the fold files, or one of them.")
    return [_read_fold(file) for file in sorted(files, key=lambda file: numeric_order(file.name))]


def _read_fold(path: Path) -> PublishedFold:
    tested: PublishedFold = {}
    for number, line in read_lines(path).items():
        cells = [cell for each in re.split(r"[,;\t|]", line) if (cell := each.strip().strip('"').strip())]
        role = _ROLES.get(cells[-1].casefold()) if len(cells) > 1 else None
        if role is not None:
            tested[_key(cells[0])] = role
        elif tested and len(cells) > 1:
            raise RegardError(f"Line {number} of {path.name} must end in training or validation. Correct it.")
    if len(set(tested.values())) < 2:
        raise RegardError(
            f"{path.name} needs training and validation rows, as in lchange/CLIP/,lchange,126,training. Add them."
        )
    return tested


def split_clips(clips: pd.DataFrame, folds: int | Sequence[PublishedFold], seed: int) -> list[Split]:
    """`clips` has the columns clip, label and recording. The test clips do not depend on the seed."""
    if (each := clips.groupby("label")["recording"].nunique()).ge(_LEAST_RECORDINGS).sum() < 2:
        counts = listed(f"{count} of {MANEUVERS[label]}" for label, count in each.items())
        raise RegardError(
            f"Fitting needs two maneuvers with {_LEAST_RECORDINGS} recordings each, and the usable clips have "
            f"{counts}. Add more."
        )
    if isinstance(folds, int) and clips["recording"].nunique() < folds:
        raise RegardError(f"{clips['recording'].nunique()} recordings are too few for {folds} folds. Lower --folds.")
    rows, labels, groups = np.arange(len(clips)), clips["label"].to_numpy(), pd.factorize(clips["recording"])[0]
    if isinstance(folds, Sequence):
        roles = [clips["clip"].map(_key).map(tested) for tested in folds]
        pairs = [(rows[role.eq(False)], rows[role.eq(True)]) for role in roles]
        if not all(len(part) for pair in pairs for part in pair):
            raise RegardError(
                f"A fold file names no training or no validation clip of this data, such as {clips['clip'][0]!r}. "
                "Check that the two belong together."
            )
    else:
        pairs = fold_pairs(rows, labels, groups, folds)
    return with_validation(pairs, labels, groups, seed)
