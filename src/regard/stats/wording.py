"""The phrases that findings share."""

import math
from collections.abc import Mapping

from regard.errors import some_of

_SKIPS_SHOWN = 5


def accuracy_interval(low: float, high: float) -> str:
    return "" if math.isnan(low) else f" (95% interval {low:.1%} to {high:.1%})"


def standing(difference: float, distinct: bool) -> str:
    return "cannot be told apart from" if not distinct else "beats" if difference > 0 else "trails"


def unreadable(skipped: Mapping[str, str]) -> str:
    return f"Left out as unreadable: {some_of(skipped, 10)}."


def skip_notes(skipped: Mapping[str, str]) -> list[str]:
    """The first few reasons, from a mapping of names to them."""
    notes = [f"Left out: {why}" for why in list(skipped.values())[:_SKIPS_SHOWN]]
    return notes + [f"{len(skipped):,} were left out in all. result.json names them."] * (len(skipped) > _SKIPS_SHOWN)
