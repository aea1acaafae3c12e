"""`regard data`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from regard.cli.options import (
    Overwrite,
    Seed,
    shared,
    square,
)
from regard.cli.terminal import progress_bar, say

app = typer.Typer(no_args_is_help=True, help="Write data to try regard on.")


@app.command()
def shapes(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")],
    per_class: Annotated[int, shared("--per-class", "There are four.")] = 300,
    size: Annotated[str, shared("--size", "They are drawn as squares with this side.")] = "128",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Red and orange cubes and cylinders, with simulated gaze."""
    from regard.workflows.shapes import GAZE_FILE, write_shapes

    side: Any = square(size, "--size")
    with progress_bar("Drawing") as progress:
        write_shapes(out, per_class=per_class, size=side, seed=seed, overwrite=overwrite, progress=progress)
    say(f"Wrote {4 * per_class:,} images to {out}, and simulated gaze to {out / GAZE_FILE}.")
