"""The five maneuvers, in the order of Brain4Cars."""

import re

import numpy as np

from regard.errors import RegardError, listed

MANEUVERS = ("straight", "left_change", "left_turn", "right_change", "right_turn")
STRAIGHT = 0
MIRRORED = np.array([0, 3, 4, 1, 2])
_OTHER_SPELLINGS = (
    ("endaction", "gostraight"),
    ("lchange", "leftlanechange", "lanechangeleft"),
    ("lturn", "turnleft"),
    ("rchange", "rightlanechange", "lanechangeright"),
    ("rturn", "turnright"),
)
_LABELS = {
    spelling: label
    for label, name in enumerate(MANEUVERS)
    for spelling in (name.replace("_", ""), *_OTHER_SPELLINGS[label])
}


def label_of(name: str, where: object) -> int:
    label = _LABELS.get(re.sub(r"[\W_]+", "", name.casefold()))
    if label is None:
        raise RegardError(f"{where} names the maneuver {name!r}. Use {listed(MANEUVERS, 'or')}.")
    return label


def in_words(maneuver: str) -> str:
    return maneuver.replace("_change", " lane change").replace("_", " ")
