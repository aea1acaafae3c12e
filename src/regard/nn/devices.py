"""Chooses where a model runs."""

import torch

from regard.data.launch import local_rank
from regard.errors import RegardError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Under a launcher, "auto" and "cuda" give each process of a machine its own GPU."""
    if name in ("auto", "cuda") and torch.cuda.is_available():
        if index := local_rank() % torch.cuda.device_count():
            torch.cuda.set_device(index)  # or this process would also take memory on the first
        return torch.device("cuda", torch.cuda.current_device())
    if name == "auto":
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise RegardError(
            f"The device {str(name)!r} is not available here. Use auto, cpu, cuda, cuda:1 or mps."
        ) from error
