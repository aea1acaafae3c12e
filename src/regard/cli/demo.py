"""`regard demo`."""

from pathlib import Path
from typing import Annotated

import typer

from regard.cli.audit import print_audit
from regard.cli.options import Overwrite, shared
from regard.cli.terminal import progress_bar, resumable, say


def demo(
    everything: Annotated[
        bool, typer.Option("--all", help="Tour every capability, in a few minutes. Running again continues.")
    ] = False,
    out: Annotated[Path | None, shared("--out", "By default regard-demo, or regard-tour with --all.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Audit a pretrained ResNet-18 on ten sample photographs, or tour everything with --all."""
    if everything:
        _tour(out or Path("regard-tour"), overwrite)
        return
    from regard.workflows.demo import demo as run_demo

    with progress_bar("Auditing") as progress:
        result = run_demo(out or Path("regard-demo"), overwrite=overwrite, progress=progress)
    print_audit(result)


def _tour(out: Path, overwrite: bool) -> None:
    from regard.workflows.demo_tour import INDEX_FILE, tour

    with resumable():
        info = tour(out, overwrite=overwrite, progress=lambda stop, done, total: say(f"{done + 1}/{total} {stop}"))
    for name, why in info["missing"].items():
        say(f"The {name} stop was left out. {why}", "yellow")
    say(f"\nIndex: {out / INDEX_FILE}")
