"""Splits a batch among a team's processes, so that together they compute what one process would."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn

from regard.errors import RegardError
from regard.nn.shared_norm import SharedBatchNorm
from regard.nn.team import Team

_BACKENDS = {"cpu": "gloo", "cuda": "nccl"}


@contextmanager
def connected(team: Team, device: torch.device) -> Iterator[None]:
    """Lets the team exchange tensors. A process group that the user's script opened is used, and stays open."""
    if team.size == 1 or distributed.is_initialized():
        yield
        return
    if device.type not in _BACKENDS:
        raise RegardError(f"Several processes cannot train together on {device.type}. Start one, or use --device cpu.")
    store = distributed.PrefixStore(team.lead(lambda: uuid.uuid4().hex), team.store)
    distributed.init_process_group(_BACKENDS[device.type], store=store, rank=team.rank, world_size=team.size)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def spread(team: Team, count: int, compute: Callable[[slice], Sequence[Tensor]]) -> Sequence[Tensor]:
    """Each process computes its part of `count` rows, and gets them all. Too few to go round are computed by each."""
    if not _goes_round(team, count):
        return compute(slice(None))
    edges = [count * rank // team.size for rank in range(team.size + 1)]
    return tuple(_gathered(team, own, edges) for own in compute(slice(edges[team.rank], edges[team.rank + 1])))


def _goes_round(team: Team, count: int) -> bool:
    return 1 < team.size <= count


def _gathered(team: Team, own: Tensor, edges: list[int]) -> Tensor:
    padded = own.new_zeros(-(-edges[-1] // team.size), *own.shape[1:])
    padded[: len(own)] = own.detach()
    parts = [torch.empty_like(padded) for _ in range(team.size)]
    distributed.all_gather(parts, padded)
    parts = [part[: edges[rank + 1] - edges[rank]] for rank, part in enumerate(parts)]
    parts[team.rank] = own.view_as(own)
    if own.requires_grad:  # gradients are averaged later, and only this process has these rows'
        parts[team.rank].register_hook(lambda gradient: gradient * team.size)
    return torch.cat(parts)


@contextmanager
def splitting(team: Team, backbones: Iterable[nn.Module]) -> Iterator[None]:
    """Every process gives these modules the same batch, and runs them on its part of it.

    The cheap layers after them, and the loss, see the whole batch, so a loss may mix images or weigh them unevenly.
    """

    def forward(whole: Callable[[Tensor], Any], images: Tensor) -> Any:
        if not _goes_round(team, len(images)):
            return whole(images)
        with SharedBatchNorm():
            return spread(team, len(images), lambda part: whole(images[part]))

    split = set(backbones) if team.size > 1 else set()
    for module in split:
        module.forward = partial(forward, module.forward)
    try:
        yield
    finally:
        for module in split:
            del module.forward
