"""This process's place among those that torchrun or accelerate launch started."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

_PLACE = ("RANK", "WORLD_SIZE")


def process_count() -> int:
    return int(os.environ["WORLD_SIZE"]) if all(name in os.environ for name in (*_PLACE, "MASTER_ADDR")) else 1


def rank() -> int:
    return int(os.environ["RANK"]) if process_count() > 1 else 0


def local_rank() -> int:
    """Its number among the processes of its machine."""
    return max(0, int(os.environ.get("LOCAL_RANK", 0)))


@contextmanager
def hiding(variables: Iterable[str]) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(variables) if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def alone() -> AbstractContextManager[None]:
    """Inside this block, regard works as if the launcher had started no other process.

    Use it for a call that only one process makes, or that each makes with arguments of its own.
    """
    return hiding(_PLACE)
