"""Words as people type them: in any letter case, with stray spaces, and with accents composed or not."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from regard.data.table_numbers import MISSING

TRUTHS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "right", "correct", "accept", "accepted", "valid"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n", "wrong", "incorrect", "reject", "rejected"), 0.0),
    "invalid": 0.0,
    **dict.fromkeys((word.casefold() for word in MISSING), float("nan")),
}


def composed(text: str) -> str:
    """macOS spells é as e and an accent, and most other systems as one letter."""
    return unicodedata.normalize("NFC", text)


def tidy(name: str) -> str:
    """Equal for names that look the same."""
    return " ".join(composed(name).split())


def fold(name: str) -> str:
    """Equal for names that look the same but for their letter case."""
    return tidy(name).casefold()


def first_spellings(names: Iterable[str]) -> dict[str, str]:
    """Cat and cat were typed for one thing. Single letters stay apart: their case may be the class."""
    first: dict[str, str] = {}
    return {name: first.setdefault(fold(name) if len(name) > 1 else name, name) for name in names}


def numeric_order(name: str) -> list[Any]:
    """A sort key that puts 2.jpg before 10.jpg."""
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"(\d+)", name))]
