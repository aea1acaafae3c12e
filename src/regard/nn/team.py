"""The processes of one launch, which make the same call and agree on its steps through the launcher's store."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

from torch import distributed

from regard.data import launch
from regard.data.results import plain
from regard.errors import RegardError

T = TypeVar("T")

_SECONDS_TO_JOIN, _SECONDS_OF_SILENCE, _SECONDS_BETWEEN_BEATS = 900, 120, 2
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.2


class Team:
    """Every process must call `meet` and `lead` in the same order. Values travel as JSON. `Team()` is a team of one."""

    def __init__(self, store: Any = None, rank: int = 0, size: int = 1) -> None:
        self.store, self.rank, self.size, self.leads = store, rank, size, rank == 0
        self._meetings = 0

    def meet(self, value: Any = None) -> list[Any]:
        """Wait for the others, and return the value of each."""
        if self.size == 1:
            return [value]
        self._meetings += 1
        keys = [f"meeting/{self._meetings}/{rank}" for rank in range(self.size)]
        self.store.set(keys[self.rank], json.dumps(plain(value)))
        for rank, key in enumerate(keys):
            self._wait_for(rank, key)
        return [json.loads(self.store.get(key)) for key in keys]

    def lead(self, work: Callable[[], T]) -> T:
        """The first process does `work` once all have come this far, and all get what it returns."""
        self.meet()
        return self.meet(work() if self.leads else None)[0]

    def check(self) -> None:
        """Stop if another process has failed."""
        if self.size > 1 and self.store.check(["failure"]):
            raise RegardError(self.store.get("failure").decode())

    def _wait_for(self, rank: int, key: str) -> None:
        beats, heard = -1, time.monotonic()
        for _ in _pauses():
            if self.store.check([key]):
                return
            self.check()
            if (now := self.store.add(f"beats/{rank}", 0)) != beats:
                beats, heard = now, time.monotonic()
            elif time.monotonic() > heard + _SECONDS_OF_SILENCE:
                raise RegardError(f"Process {rank} no longer answers. Run the same command again to continue.")


SOLO = Team()


@contextmanager
def together() -> Iterator[Team]:
    """The team of this launch. Its processes leave the block together, and an error in one is raised in all."""
    if launch.process_count() == 1:
        yield SOLO
        return
    rank, size = launch.rank(), launch.process_count()
    team = Team(_joined(_launchers_store(), rank, size), rank, size)
    with _beating(team):
        try:
            yield team
            team.meet()
        except BaseException as error:
            told = str(error) if isinstance(error, RegardError) else f"Process {rank} stopped with {error!r}."
            with suppress(distributed.DistError):
                team.store.compare_set("failure", "", told)
            # Gloo reports a dead peer as a plain RuntimeError.
            if isinstance(error, distributed.DistError) or "gloo/transport" in str(error):
                raise RegardError(
                    f"Process {rank} lost contact with the others. Run the same command again to continue."
                ) from error
            raise


@cache
def _launchers_store() -> Any:
    return distributed.PrefixStore("regard", next(distributed.rendezvous("env://"))[0])


def _joined(store: Any, rank: int, size: int) -> Any:
    """A part of the store that is new to all. The rest may hold keys of earlier calls, or from before a restart."""
    own, deadline = uuid.uuid4().hex, time.monotonic() + _SECONDS_TO_JOIN
    answers = [f"{own}/here/{other}" for other in range(1, size)]
    if rank == 0:
        store.set("call", own)
    for _ in _pauses():
        if rank == 0 and store.check(answers):
            for key in answers:
                store.set(f"{store.get(key).decode()}/welcome", own)
            return distributed.PrefixStore(own, store)
        if rank and store.check([f"{own}/welcome"]):
            return distributed.PrefixStore(store.get(f"{own}/welcome").decode(), store)
        if rank and store.check(["call"]):
            store.set(f"{store.get('call').decode()}/here/{rank}", own)
        if time.monotonic() > deadline:
            raise RegardError(
                f"Not all of the {size} processes made this call within {_SECONDS_TO_JOIN // 60} minutes. "
                "Make it in every process, or inside `with regard.alone():`."
            )


def _pauses() -> Iterator[None]:
    """Polling, unlike the store's own wait, lets Ctrl-C and the heartbeat through."""
    pause = _SHORTEST_PAUSE
    while True:
        yield
        time.sleep(pause)
        pause = min(1.2 * pause, _LONGEST_PAUSE)


@contextmanager
def _beating(team: Team) -> Iterator[None]:
    """Tells a slow process from one on a lost machine, which the launcher may not notice."""
    ended = threading.Event()

    def beat() -> None:
        with suppress(distributed.DistError):
            while not ended.wait(_SECONDS_BETWEEN_BEATS):
                team.store.add(f"beats/{team.rank}", 1)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
