"""`regard train`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from regard.cli import model_options as m
from regard.cli import training_options as t
from regard.cli.options import (
    Data,
    Gaze,
    MapsGeometry,
    NamedMaps,
    Out,
    Overwrite,
    Seed,
    SigmaPx,
    in_panel,
    numbers,
    shared,
    square,
)
from regard.cli.terminal import (
    print_table,
    resumable,
    say,
    say_findings,
    staged_progress,
)

Guide = Annotated[
    str | None,
    typer.Option(
        help="zoom, gat, kfn, kfn-predicted or gat+kfn, which follow gaze, or other maps as in zoom:boxes, :center, "
        ":gradcam, :ig or :NAME; or none, equal-compute, mixup, cutmix, snapmix. Of several, the best is kept."
    ),
]


def train(
    data: Data,
    out: Out,
    model: t.Backbone = None,
    freeze: t.Freeze = False,
    gaze: Gaze = None,
    sigma_px: SigmaPx = None,
    guide: Guide = None,
    maps: NamedMaps = None,
    maps_geometry: MapsGeometry = None,
    boxes: Annotated[Path | None, typer.Option(help="A table of image, x, y, width, height. CUB's is found.")] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Test every guide against no guide and controls.")] = False,
    seeds: Annotated[int | None, shared("--seeds", "By default 1, or 3 with --compare.")] = None,
    folds: Annotated[int | None, shared("--folds")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    preset: Annotated[str | None, shared("--preset", "cub or cxr-eye: the paper's recipes.", t.PANEL)] = None,
    epochs: Annotated[int | None, shared("--epochs", "By default 10, or 40 with --freeze.", t.PANEL)] = None,
    batch_size: Annotated[int | None, shared("--batch-size", "By default 16, or 64 with --freeze.", t.PANEL)] = None,
    lr: Annotated[float | None, shared("--lr", "By default 0.0003, or 0.02 with --freeze.", t.PANEL)] = None,
    size: t.ViewSize = None,
    flip: Annotated[bool | None, shared("--flip", "It can change a label.", t.PANEL)] = None,
    crops: Annotated[str | None, in_panel(t.PANEL, "GAT's large, medium and small crops. By default 2,3,4.")] = None,
    windows: Annotated[str | None, in_panel(t.PANEL, "Zoom's windows, as shares of the image's side.")] = None,
    no_pretrained: t.NoPretrained = False,
    device: m.Device = "auto",
) -> None:
    """Train a classifier, guided by where people look. If it is killed, running again continues."""
    import regard

    counts = None if crops is None else [int(n) if n.is_integer() else n for n in numbers(crops, "--crops")]
    side, zooms = square(size, "--size"), None if windows is None else numbers(windows, "--windows")
    saved, people = m.open_maps(maps, maps_geometry), m.open_people(gaze, regard.open_images(data), sigma_px)
    with staged_progress() as progress, resumable():
        result = regard.train(
            data,
            out,
            model=model,
            freeze=freeze,
            gaze=people,
            guide=guide,
            maps=saved,
            boxes=boxes,
            compare=compare,
            seeds=seeds,
            preset=preset,
            device=device,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
            folds=folds,
            epochs=epochs,
            batch_size=batch_size,
            lr=lr,
            size=side,
            flip=flip,
            crops=counts,
            windows=zooms,
            pretrained=not no_pretrained,
        )
    shares = result.summary[["val_accuracy", "accuracy", "low", "high"]].itertuples()
    rows = [(name, *("" if math.isnan(share) else f"{share:.1%}" for share in row)) for name, *row in shares]
    print_table(["Guide", "Validation", "Test", "Low", "High"], rows)
    say_findings(result.findings, result.notes)
    say(f"\nModel: {out}\nReport: {result.report}")
