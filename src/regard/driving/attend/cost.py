"""What the detector and the head each cost for one frame."""

from collections.abc import Callable
from copy import deepcopy
from typing import TypeVar

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from regard.data.framing import Shape
from regard.driving.attend.model import AttentionModel

T = TypeVar("T")


def _counted(work: Callable[[], T]) -> tuple[T, int]:
    # The counter does not see inside fused attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        return work(), counter.get_total_flops()


def _parameters(module: nn.Module) -> int:
    return sum(weights.numel() for weights in module.parameters())


def measure_cost(model: AttentionModel, frame: Shape) -> dict[str, dict[str, int]]:
    """Parameters, and the FLOPs of matrix products and convolutions. A multiply-add counts as two."""
    looker, head = model.looker, deepcopy(model.head).requires_grad_(False)
    inputs = looker.inputs([np.zeros((*frame, 3), np.uint8)])
    (sight,), detector_flops = _counted(lambda: looker.run(looker.plain, inputs.contiguous()))
    # Nor inside a fused LSTM, which the meta device takes apart.
    features = head.stack([[sight.features] * head.design.history]).to("meta")
    _, head_flops = _counted(lambda: head.to("meta")(features))
    return {
        "detector": {"parameters": _parameters(looker.detector.module), "flops": detector_flops},
        "head": {"parameters": _parameters(head), "flops": head_flops},
    }
