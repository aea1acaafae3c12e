"""Sends data to a device without making the host wait for the work that is queued there."""

import numpy as np
import torch
from torch import Tensor


def upload(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """On the CPU, the result shares the memory of `values`."""
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    if (tensor.device.type, device.type) == ("cpu", "cuda"):
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
