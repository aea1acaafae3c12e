"""The options that say which pixels are removed, and what fills them."""

from typing import Annotated

from regard.cli.options import in_panel, numbers

PANEL = "Removal"

Fractions = Annotated[str | None, in_panel(PANEL, "Shares of pixels to remove. By default 0.1,0.3,0.5,0.7,0.9.")]
Noise = Annotated[float, in_panel(PANEL, "The linear imputer's noise, as a share of the pixel range.")]
NoControls = Annotated[bool, in_panel(PANEL, "Leave out the maps that never saw the model.", "--no-controls")]


def shares(text: str | None) -> list[float] | None:
    return None if text is None else numbers(text, "--fractions")
