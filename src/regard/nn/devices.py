"""Chooses where a model runs."""

import torch

from regard.errors import RegardError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        return torch.device(
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise RegardError(
            f"The device {str(name)!r} is not available here. Use auto, cpu, cuda, cuda:1 or mps."
        ) from error
