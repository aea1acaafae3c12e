"""The two presets: what a model looks like, and how it is trained."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from regard.data.framing import Shape
from regard.errors import RegardError, check_choice
from regard.nn.training import Schedule

STREAMS = ("cabin", "road")
BOTH = "both"
SECONDS = 5  # that a prediction looks back
FLOWS_SEEN = 5
TIMES = tuple(range(1 - SECONDS, 1))  # at which predictions are scored, in seconds from the maneuver
FLOW_METHODS = ("dis", "raft", "precomputed")

Crop = tuple[float, ...]  # left, top, right and bottom, as shares of the frame
WHOLE_FRAME: Crop = (0, 0, 1, 1)


@dataclass(frozen=True)
class Design:
    """All that rebuilding a saved model takes."""

    rate: int  # steps a second
    cabin_model: str
    cabin_network: str
    cabin_size: Shape
    flow_measured_at: Shape
    flow_size: Shape
    encoder: tuple[int, ...]  # channels of the ConvLSTM's layers
    decoder: tuple[int, ...]  # channels of the blocks that reduce its output to a vector
    hidden: int
    cabin_dropout: float
    streams: tuple[str, ...] = STREAMS
    flow: str = "dis"
    crop: Crop = WHOLE_FRAME

    def __post_init__(self) -> None:
        check_choice("flow", self.flow, FLOW_METHODS)
        check_choice("cabin network", self.cabin_network, ("factorized", "inflated", "kinetics"))
        if not re.fullmatch(r"(timm/)?resnet(18|34|50|101|152)(\.\w+)?", self.cabin_model):
            raise RegardError(f"{self.cabin_model!r} is no plain ResNet. Name one such as timm/resnet18.a1_in1k.")
        left, top, right, bottom = self.crop if len(self.crop) == 4 else (0, 0, 0, 0)
        if not (0 <= left <= right - 0.05 and 0 <= top <= bottom - 0.05 and max(right, bottom) <= 1):
            raise RegardError(
                f"--crop takes left, top, right and bottom as shares of the frame, as in 0.2,0.1,0.8,0.9, "
                f"not {self.crop}."
            )

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Design":
        tupled: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
        return cls(**tupled)

    @property
    def steps(self) -> int:
        return SECONDS * self.rate

    @property
    def outputs(self) -> tuple[str, ...]:
        """Each stream alone, and then their fusion. The last is the model's answer."""
        return (*self.streams, BOTH) if len(self.streams) > 1 else self.streams

    def step_at(self, time: int) -> int:
        return self.steps - 1 + time * self.rate


@dataclass(frozen=True)
class Preset:
    design: Design
    schedules: Mapping[str, Schedule]  # of the flow predictor and of each output
    flip: bool = False
    class_weights: tuple[float, ...] = (1, 1, 1, 1, 1)
    label_smoothing: float = 0.0
    least_steps: Mapping[str, int] = field(default_factory=dict)

    def schedule(self, stage: str, clips: int) -> Schedule:
        """A small set gets more epochs, as the number of steps is what learning takes."""
        usual = self.schedules[stage]
        steps_each = -(-clips // usual.batch_size)
        return replace(usual, epochs=max(usual.epochs, self.least_steps.get(stage, 0) // steps_each))


_QUICK = Schedule(10, 16, 3e-3, weight_decay=0.05, choose_by="loss")
_LIGHT = Preset(
    Design(
        rate=5,
        cabin_model="timm/resnet18.a1_in1k",
        cabin_network="factorized",
        cabin_size=(80, 96),
        cabin_dropout=0.5,
        flow_measured_at=(96, 160),
        flow_size=(12, 20),
        encoder=(16, 8),
        decoder=(16, 32),
        hidden=64,
    ),
    {
        "flow": Schedule(10, 8, 1e-2, choose_by="loss"),
        "cabin": replace(_QUICK, epochs=30, batch_size=32),
        "road": _QUICK,
        BOTH: _QUICK,
    },
    label_smoothing=0.1,
    least_steps={"flow": 400, "cabin": 150, "road": 150, BOTH: 150},
)

_DAMPENED = Schedule(50, 8, 0.01, "sgd", 1e-3, (30,), "loss")  # the authors' 0.1, under their dampening of 0.9
_UNPUBLISHED = replace(_QUICK, epochs=30, lr=1e-3)
_PAPER = Preset(
    Design(
        rate=6,
        cabin_model="timm/resnet50.a1_in1k",
        cabin_network="inflated",
        cabin_size=(112, 112),
        cabin_dropout=0.7,
        flow_measured_at=(224, 352),
        flow_size=(112, 176),
        encoder=(128, 64, 64, 32),
        decoder=(64, 128, 256, 512),
        hidden=2048,
    ),
    {
        "flow": _DAMPENED,
        "cabin": replace(_DAMPENED, epochs=40, batch_size=12),
        "road": _UNPUBLISHED,
        BOTH: _UNPUBLISHED,
    },
    flip=True,
    class_weights=(1, 2, 4, 2, 4),
)
PRESETS = {"light": _LIGHT, "paper": _PAPER}


def chosen_streams(names: Sequence[str] | str) -> tuple[str, ...]:
    names = [names] if isinstance(names, str) else names
    for name in names:
        check_choice("stream", name, (*STREAMS, BOTH))
    return tuple(stream for stream in STREAMS if stream in names or BOTH in names)


def adjusted(preset: str, *, epochs: int | None, flip: bool | None, **design: Any) -> Preset:
    """A preset with the user's choices, of which None keeps the preset's."""
    check_choice("preset", preset, PRESETS)
    base = PRESETS[preset]
    return replace(
        base,
        design=replace(base.design, **{name: value for name, value in design.items() if value is not None}),
        schedules={stage: each if epochs is None else _lasting(each, epochs) for stage, each in base.schedules.items()},
        least_steps=base.least_steps if epochs is None else {},
        flip=base.flip if flip is None else flip,
    )


def _lasting(schedule: Schedule, epochs: int) -> Schedule:
    drops = schedule.drops and tuple(-(-drop * epochs // schedule.epochs) for drop in schedule.drops)
    return replace(schedule, epochs=epochs, drops=drops)
