"""`regard gaze fit` and `regard gaze predict`."""

from pathlib import Path
from typing import Annotated

import typer

from regard.cli import model_options as m
from regard.cli.options import Out, Overwrite, Seed, SigmaPx, shared, square
from regard.cli.terminal import print_table, progress_bar, say, staged_progress
from regard.cli.training_options import Backbone, NoPretrained, ViewSize


def fit(
    images: m.Images,
    gaze: Annotated[Path, shared("--gaze", "It need not cover every image.", show_default=False)],
    out: Out,
    model: Backbone = None,
    sigma_px: SigmaPx = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    size: ViewSize = None,
    no_pretrained: NoPretrained = False,
    device: m.Device = "auto",
) -> None:
    """Learn to predict where people look, with a small head on a frozen backbone."""
    import regard

    side, opened = square(size, "--size"), regard.open_images(images)
    people = m.open_people(gaze, opened, sigma_px)
    with staged_progress() as progress:
        info = regard.fit_gaze(
            opened,
            people,
            out,
            model=model,
            size=side,
            pretrained=not no_pretrained,
            device=device,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    scores = {"predicted": info, "mean map": info["baseline"]}
    print_table(
        ["Map", "KL", "CC", "SIM"],
        ([name, *(f"{row[k]:.3f}" for k in ("kl", "cc", "sim"))] for name, row in scores.items()),
    )
    for note in (info["gaze"]["sigma"], *info["skipped"].values()):
        say(note)
    say(f"Tested on {info['images']['test']:,} images. Model: {out}")


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `regard gaze fit` wrote.")],
    images: m.Images,
    out: Out,
    split: m.Split = None,
    device: m.Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Write a predicted gaze heatmap for each image."""
    import regard

    with progress_bar("Predicting") as progress:
        opened = regard.open_images(images, split=split)
        info = regard.predict_gaze(model, opened, out, device=device, overwrite=overwrite, progress=progress)
    for why in info["skipped"].values():
        say(why, "yellow")
    say(f"Wrote {info['images']['finished']:,} predicted heatmaps to {out}.")
