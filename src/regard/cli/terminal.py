"""Printing. Names from users' files are printed as text, never as markup or control codes."""

import math
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

from rich.console import Console
from rich.text import Text

from regard.data.launch import rank

INTERRUPTED = 130  # the exit status of a command stopped by Ctrl-C
_SECONDS_BETWEEN_LINES = 10


def _text(message: object, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", str(message)), style)


def _console(stderr: bool = False) -> Console:
    """Of several processes, the first speaks. Any may tell of an error."""
    return Console(stderr=stderr, quiet=rank() > 0)


def say(message: object = "", style: str = "") -> None:
    _console().print(_text(message, style), soft_wrap=True)


def say_findings(findings: Iterable[str], notes: Iterable[str] = ()) -> None:
    for at, sentence in enumerate(findings):
        say(sentence, "" if at else "bold")
    for note in notes:
        say(note, "yellow")


def conclude(result: Any) -> None:
    say_findings(result.findings, result.notes)
    say(f"\nReport: {result.report}")


def interval(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{low:z.3f} to {high:z.3f}"


def fail(message: str) -> NoReturn:
    Console(stderr=True).print(Text("Error: ", "bold red") + _text(message), soft_wrap=True)
    sys.exit(1)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, text: Sequence[int] = (0,)) -> None:
    """Columns in `text` align left and the others right."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD)
    for at, heading in enumerate(headings):
        table.add_column(_text(heading), justify="left" if at in text else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    _console().print(table)


@contextmanager
def staged_progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar with the time left in the current stage. In a log file, a line every few seconds instead."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    console = _console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, logged = bar.add_task("Starting", total=None), time.monotonic()

        def advance(stage: str, done: int, total: int) -> None:
            nonlocal logged
            shown = bar.tasks[0]
            if stage != shown.description or done < shown.completed:
                bar.reset(task, total=total, completed=done, description=stage)  # resumed work is not speed
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and time.monotonic() > logged + _SECONDS_BETWEEN_LINES:
                logged, left = time.monotonic(), shown.time_remaining
                console.print(_text(f"{stage} {done}/{total}" + (f", about {left:.0f} s left" if left else "")))

        yield advance


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    with staged_progress() as advance:
        yield partial(advance, label)


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. The same command continues from here.", "yellow")
        raise
