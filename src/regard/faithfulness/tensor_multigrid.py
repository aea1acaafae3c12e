"""The method of `multigrid.py` on batched tensors, for a GPU.

The stencil is made of sums of neighbors, not of a convolution, which cuDNN would round to TF32. Only the transfers
between grids are matrix products, and their rounding changes how fast the solver converges, not what it converges to.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from regard.faithfulness.multigrid import LEAST_DIAGONAL, MAX_ITERATIONS, SINK_RESISTANCE, STRONG_SINK, tolerance
from regard.nn.transfer import upload

_EACH_IMAGE = (1, 2, 3)


def _neighbors(values: Tensor) -> Tensor:
    """Summing 2x2 blocks twice weighs corners by 1, sides by 2 and the center by 4."""
    blocks = functional.avg_pool2d(values, 2, 1, padding=1, divisor_override=1)
    return functional.avg_pool2d(blocks, 2, 1, divisor_override=1).sub_(values, alpha=4)


@lru_cache(maxsize=64)
def _interpolation(cells: int, device: torch.device) -> Tensor:
    """The (cells, coarse cells) weights along one axis: bilinear between cell centers."""
    fine, weights = np.arange(cells), np.zeros((cells, (cells + 1) // 2), np.float32)
    weights[fine, fine // 2] = 3 / 4
    weights[fine, np.clip(fine // 2 + 2 * (fine % 2) - 1, 0, (cells - 1) // 2)] += 1 / 4
    return upload(weights, device)


def _restrict(values: Tensor) -> Tensor:
    down, across = (_interpolation(cells, values.device) for cells in values.shape[2:])
    return down.T @ (values @ across)


def _prolong(values: Tensor, like: Tensor) -> Tensor:
    down, across = (_interpolation(cells, values.device) for cells in like.shape[2:])
    return (down @ values) @ across.T


class _Grid(NamedTuple):
    """Both are (N, 1, H, W), and zero where a cell is not an unknown."""

    unknown: Tensor
    inverse: Tensor  # of the diagonal


def _grids(unknown: Tensor) -> tuple[Tensor, list[_Grid]]:
    """The finest diagonal and every grid. An image that needs no coarser grid has no unknowns on it."""
    finest = diagonal = _neighbors(torch.ones_like(unknown[:1]))
    grids = [_Grid(unknown, unknown / diagonal.clamp_min(LEAST_DIAGONAL))]
    while unknown.shape[2:].numel() > 1:
        leak = (diagonal - _neighbors(unknown)).mul_(unknown)
        weak = (leak < STRONG_SINK * unknown).any(dim=_EACH_IMAGE, keepdim=True)
        sink = _restrict(leak / (1 + SINK_RESISTANCE * leak) if len(grids) > 1 else leak)
        unknown = ((_restrict(unknown) > 0) & weak).float()
        diagonal = sink.add_(_neighbors(torch.ones_like(unknown[:1])))
        grids.append(_Grid(unknown, unknown / diagonal.clamp_min(LEAST_DIAGONAL)))
    return finest, grids


def _precondition(grids: list[_Grid], residual: Tensor) -> Tensor:
    """One V-cycle: an estimate of the error."""
    (unknown, inverse), *coarser = grids
    guess = inverse * residual
    if coarser:
        correction = _precondition(coarser, _restrict(_neighbors(guess).mul_(unknown)))
        guess.addcmul_(_prolong(correction, guess), unknown)
    return _neighbors(guess).add_(residual).mul_(inverse)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=_EACH_IMAGE, keepdim=True)


def _solve(unknown: Tensor, known: Tensor) -> Tensor:
    """Conjugate gradients, with steps of each image's own. An image leaves the batch when it has converged."""
    diagonal, grids = _grids(unknown)
    residual = _neighbors(known).mul_(unknown)
    answers, solution, direction = torch.empty_like(known), torch.zeros_like(known), torch.zeros_like(known)
    rows, previous = torch.arange(len(known), device=known.device), known.new_ones(len(known), 1, 1, 1)
    for _ in range(MAX_ITERATIONS):
        error = _precondition(grids, residual)
        large = torch.linalg.vector_norm(error, torch.inf, dim=_EACH_IMAGE) > tolerance(*known.shape[2:])
        left = int(large.sum())  # the only wait for the device
        if left < len(rows):
            done, going = large.byte().argsort().split([len(rows) - left, left])
            answers.index_copy_(0, rows[done], solution[done].add_(error[done]))
            if not left:
                return answers
            state = (rows, solution, direction, residual, error, previous)
            rows, solution, direction, residual, error, previous = (each[going] for each in state)
            grids = [_Grid(grid.unknown[going], grid.inverse[going]) for grid in grids]
        product = _dot(error, residual)
        direction, previous = error.addcmul_(product / previous, direction), product
        change = _neighbors(direction).addcmul_(diagonal, direction, value=-1).mul_(grids[0].unknown)
        step = product / _dot(change, direction)  # `change` has the opposite sign of the system's
        solution.addcmul_(step, direction, value=-1)
        residual.addcmul_(step, change, value=-1)
    raise ArithmeticError("the imputation did not converge")


def filled_holes(images: Tensor, holes: Tensor, spans: Tensor) -> Tensor:
    """float32 (N, C, H, W) images with their bool (N, 1, H, W) holes filled. `spans` is (N, 1, 1, 1)."""
    with torch.autocast("cuda" if images.is_cuda else "cpu", enabled=False):
        # Solve for the difference from the kept pixels' mean, in units of the range, to spend float32's digits well.
        kept = (~holes).sum(dim=(2, 3), keepdim=True).clamp_min(1)
        base = torch.where(holes, 0, images).sum(dim=(2, 3), keepdim=True) / kept
        solution = _solve(holes.float(), (images - base).div_(spans).masked_fill_(holes, 0))
        return torch.where(holes, torch.addcmul(base, spans, solution), images)
