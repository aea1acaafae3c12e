"""Optical flow between steps. Its unit is frame widths and heights a second, whatever the video's size and rate."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from regard.data.framing import Shape
from regard.errors import import_extra
from regard.nn.hub import loading

Estimator = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from two RGB frames to (H, W, 2) pixels

_HALF_SATURATED = 0.15  # a lane change moves the view by about 0.03 a second, and a turn by 0.3
_WHEEL = torch.tensor([[math.cos(third * math.tau / 3), math.sin(third * math.tau / 3)] for third in range(3)])
_RAFT_LEAST_SIDE = 128


def resized(values: np.ndarray, size: Shape) -> np.ndarray:
    cv2 = import_extra("cv2", "drive")
    return cv2.resize(values, size[::-1], interpolation=cv2.INTER_AREA)


def per_second(pixels: np.ndarray, elapsed: float, size: Shape) -> np.ndarray:
    """(H, W, 2) displacements in pixels as flow of `size`."""
    return resized(pixels, size) / (np.array(pixels.shape[1::-1], np.float32) * elapsed)


def mirrored(flow: Tensor) -> Tensor:
    """(..., 2, H, W) flow as the mirrored video would give it."""
    return flow.flip(-1) * flow.new_tensor([-1, 1])[:, None, None]


def colored(flow: Tensor) -> Tensor:
    """(..., 2, H, W) flow as a picture in [0, 1]: grey is still, the hue is the direction, and the scale is fixed."""
    squashed = flow / (flow.square().sum(dim=-3, keepdim=True).sqrt() + _HALF_SATURATED)
    return 0.5 + 0.5 * torch.einsum("ck,...khw->...chw", _WHEEL.to(flow), squashed)


def dis() -> Estimator:
    cv2 = import_extra("cv2", "drive")
    method = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    method.setFinestScale(1)  # the frames are small already
    return lambda *frames: method.calc(*(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames), None)


def raft(device: torch.device) -> Estimator:
    from torchvision.models import optical_flow

    with loading("torchvision's raft_small"):
        network = optical_flow.raft_small(weights="DEFAULT").eval().to(device)

    @torch.no_grad()
    def estimate(*frames: np.ndarray) -> np.ndarray:
        height, width = frames[0].shape[:2]
        times = -(-_RAFT_LEAST_SIDE // min(height, width))
        pair = torch.from_numpy(np.stack(frames)).to(device).permute(0, 3, 1, 2) / 127.5 - 1
        pair = torch.nn.functional.interpolate(pair, scale_factor=times, mode="bilinear")
        return resized(network(pair[:1], pair[1:])[-1][0].permute(1, 2, 0).cpu().numpy(), (height, width)) / times

    return estimate
