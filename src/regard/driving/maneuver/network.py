"""The two streams and their classifiers (figure 4.1 and table 4.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from regard.data.results import read_result
from regard.driving.maneuver.conv_lstm import FlowPredictor
from regard.driving.maneuver.design import BOTH, Design
from regard.driving.maneuver.factorized import FrameMoments, TemporalResNet
from regard.driving.maneuver.flow import colored
from regard.driving.maneuver.labels import MANEUVERS
from regard.driving.maneuver.resnet3d import ResNet3d
from regard.errors import RegardError
from regard.nn.hub import loading, timm_model
from regard.nn.saved import load_weights

FIT_KIND = "drive maneuver fit"
_ROAD_DROPOUT = 0.3


def _decoder(design: Design) -> tuple[nn.Sequential, int]:
    """The blocks that reduce the encoder's output to a vector, and its length."""
    blocks = [
        nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2, 3), nn.BatchNorm2d(outputs))
        for inputs, outputs in pairwise((design.encoder[-1], *design.decoder))
    ]
    height, width = design.flow_size
    for _ in blocks:
        height, width = (height + 1) // 3, (width + 1) // 3
    return nn.Sequential(*blocks, nn.Flatten(), nn.Dropout(_ROAD_DROPOUT)), design.decoder[-1] * height * width


class Head(nn.Module):
    """From the features of one stream, or of both, to logits."""

    def __init__(self, design: Design, output: str, cabin_width: int) -> None:
        super().__init__()
        self.branches, width = nn.ModuleDict(), 0
        if output != "cabin":
            self.branches["road"], width = _decoder(design)
        if output != "road":
            standardize = nn.LayerNorm(cabin_width, elementwise_affine=False) if output == BOTH else nn.Identity()
            self.branches["cabin"] = nn.Sequential(standardize, nn.Dropout(design.cabin_dropout))
            width += cabin_width
        self.classifier = (
            nn.Linear(width, len(MANEUVERS))
            if output == "cabin"
            else nn.Sequential(
                *(nn.BatchNorm1d(width), nn.Linear(width, design.hidden), nn.ReLU()),
                *(nn.BatchNorm1d(design.hidden), nn.Linear(design.hidden, len(MANEUVERS))),
            )
        )

    def forward(self, features: Mapping[str, Tensor]) -> Tensor:
        return self.classifier(torch.cat([branch(features[name]) for name, branch in self.branches.items()], dim=1))


class Anticipator(nn.Module):
    """`eye` is frozen and sees each cabin frame once. All else takes windows of what it saw, and of flow."""

    def __init__(self, design: Design, *, pretrained: bool = False) -> None:
        super().__init__()
        self.design = design
        self.eye: nn.Module = nn.Identity()
        self.cabin: Any = None
        if "cabin" in design.streams:
            with loading(design.cabin_model):
                resnet = timm_model(design.cabin_model.removeprefix("timm/"), pretrained=pretrained, num_classes=0)
            if design.cabin_network == "factorized":
                self.eye = FrameMoments(resnet).to(memory_format=torch.channels_last)
                self.cabin = TemporalResNet(self.eye.width)
            else:
                self.cabin = ResNet3d(resnet, kinetics=design.cabin_network == "kinetics")
        self.flow: Any = FlowPredictor(design.encoder) if "road" in design.streams else None
        width = self.cabin.width if self.cabin else 0
        self.heads: Any = nn.ModuleDict({output: Head(design, output, width) for output in design.outputs})
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def features(self, windows: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {
            stream: self.cabin(window) if stream == "cabin" else self.flow.encode(colored(window))
            for stream, window in windows.items()
        }

    @torch.no_grad()
    def forward(self, windows: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The probabilities of each output that the given streams allow."""
        features = self.features(windows)
        heads = {name: head for name, head in self.heads.items() if head.branches.keys() <= features.keys()}
        return {name: head(features).softmax(dim=1) for name, head in heads.items()}


def load_anticipator(folder: Path, streams: Sequence[str], crop: Sequence[float] | None = None) -> Anticipator:
    """A saved model, set to use only `streams`, and perhaps another part of the cabin's frame."""
    design = Design.from_json(read_result(folder, FIT_KIND)["design"])
    if not (usable := tuple(stream for stream in design.streams if stream in streams)):
        raise RegardError(f"{folder.name} was fitted on the {design.streams[0]} stream alone. Give it that stream.")
    network = Anticipator(design)
    load_weights(network, folder)
    network.design = replace(design, streams=usable, crop=tuple(crop or design.crop))
    return network
