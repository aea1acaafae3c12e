"""An Accelerator for one training, whatever the launcher or the user's own script has set up."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.utils import AutocastKwargs, DistributedDataParallelKwargs

from regard.data.launch import hiding
from regard.nn.team import Team

# From any of these, Accelerate would take it that all processes train one network, and wait for them.
_LAUNCH_VARIABLES = ("LOCAL_RANK", "WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")


def precision_on(device: torch.device) -> str:
    if device.type != "cuda":
        return "no"
    with torch.cuda.device(device):  # older cards only emulate bf16, which is slower than float32
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"


@contextmanager
def accelerating(device: torch.device, team: Team) -> Iterator[Accelerator]:
    """It averages gradients over `team` and no one else."""
    handlers = [
        # A cached cast that was made without gradients, as for SnapMix's maps, would cut its weights off from the loss.
        AutocastKwargs(cache_enabled=False),
        # Allows for layers that are never used, as the last ones of some backbones are in a zoom network.
        DistributedDataParallelKwargs(static_graph=True),
    ]
    foreign = [name for name in os.environ if name.startswith("ACCELERATE_")]
    with ExitStack() as stack:
        for state in (AcceleratorState, GradientState, PartialState):
            stack.enter_context(_emptied(state._shared_state))
        with hiding([*foreign, *(_LAUNCH_VARIABLES if team.size == 1 else ())]):
            accelerator = Accelerator(
                cpu=device.type == "cpu",
                device_placement=False,
                mixed_precision=precision_on(device),
                kwargs_handlers=handlers,
            )
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Grad strides do not match")  # of one-channel weights, where none matter
        yield accelerator


@contextmanager
def _emptied(settings: dict[str, object]) -> Iterator[None]:
    """Accelerate keeps its settings for the whole process."""
    earlier = dict(settings)
    settings.clear()
    try:
        yield
    finally:
        settings.clear()
        settings.update(earlier)
