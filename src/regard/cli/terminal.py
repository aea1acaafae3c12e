"""Printing. Names from users' files are printed as text, never as markup or control codes."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from rich.console import Console
from rich.text import Text

INTERRUPTED = 130  # the exit status of a command stopped by Ctrl-C


def _text(message: object, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", str(message)), style)


def say(message: object = "", style: str = "") -> None:
    Console().print(_text(message, style), soft_wrap=True)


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
    Console().print(table)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar with the time left. In a log file, a line at every tenth of the work instead."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        tenth = None

        def advance(done: int, total: int) -> None:
            nonlocal tenth
            if tenth is None:
                bar.reset(task, total=total, completed=done)  # resumed work must not count as speed
            bar.update(task, completed=done, total=total)
            before, tenth = tenth, 10 * done // max(total, 1)
            if not console.is_terminal and tenth != before:
                left = bar.tasks[0].time_remaining
                console.print(
                    f"{label} {done}/{total}" + (f", about {left:.0f} s left" if left else ""), highlight=False
                )

        yield advance
