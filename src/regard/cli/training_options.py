"""The options of the commands that train a network."""

from typing import Annotated

from regard.cli.options import in_panel, shared

PANEL = "Training"

Backbone = Annotated[str | None, shared("--model", "A timm backbone; by default timm/resnet18.a1_in1k.")]
Freeze = Annotated[bool, in_panel(PANEL, "Train only new layers, on the backbone's features: fast.", "--freeze")]
NoPretrained = Annotated[bool, in_panel(PANEL, "Start from random weights.", "--no-pretrained")]
ViewSize = Annotated[str | None, shared("--size", "One side; by default the backbone's.", PANEL)]
Size = Annotated[str | None, shared("--size", "224, or WIDTHxHEIGHT. Small images keep theirs.", PANEL)]
Resize = Annotated[str | None, shared("--resize", "WIDTHxHEIGHT stretches.", PANEL)]
Epochs = Annotated[int | None, shared("--epochs", panel=PANEL)]
BatchSize = Annotated[int | None, shared("--batch-size", panel=PANEL)]
Lr = Annotated[float | None, shared("--lr", panel=PANEL)]
