"""Errors that a user can act on. Each message names the cause and the remedy."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral
from types import ModuleType


class RegardError(ValueError):
    """Input that regard cannot use. The command line prints the message without a traceback."""


class UnreadableImageError(RegardError):
    """One image is damaged. Long runs name it and go on."""


class UnsuitedMethodError(RegardError):
    """An explanation method does not apply to this architecture."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise RegardError(
            f'This needs {module}, which did not import ({error}). In the checkout, run: pip install ".[{extra}]"'
        ) from error


def listed(items: Iterable[object], joint: str = "and") -> str:
    *rest, last = map(str, items)
    return f"{', '.join(rest)} {joint} {last}" if rest else last


def some_of(items: Iterable[object], shown: int = 4) -> str:
    """List the first few items for a message."""
    names = [repr(str(item)) for item in items]
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        close = get_close_matches(str(value).lower(), choices, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise RegardError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(choices)}.")


def check_count(what: str, value: object, least: int = 1, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < least or (most is not None and int(value) > most):
        span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise RegardError(f"{what} must be a whole number {span}, not {value!r}.")


def check_share(option: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise RegardError(f"{option} must be from 0 to 1, as in 0.5, not {value}.")
