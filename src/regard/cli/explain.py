"""`regard explain`."""

from typing import Annotated

import typer

from regard.cli import model_options as m
from regard.cli.options import Out, Overwrite, Seed
from regard.cli.terminal import INTERRUPTED, progress_bar, say


def explain(
    model: m.Model,
    images: m.Images,
    out: Out,
    methods: m.Methods = None,
    limit: m.Limit = None,
    no_overlays: Annotated[bool, typer.Option("--no-overlays", help="Save the maps alone.")] = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    mean: m.Mean = None,
    std: m.Std = None,
    size: m.Size = None,
    resize: m.Resize = None,
    model_classes: m.ModelClasses = None,
    split: m.Split = None,
    device: m.Device = "auto",
    batch_size: m.BatchSize = None,
    target: m.Target = None,
    steps: m.Steps = 50,
    samples: m.Samples = None,
    sample_noise: m.SampleNoise = None,
    layer: m.Layer = None,
    channels: m.Channels = "sum",
    preset: m.Preset = None,
) -> None:
    """Save a model's explanations as maps and overlays."""
    import regard

    named, opened = m.known_methods(methods), m.open_set(images, split, model)
    classifier = m.open_model(model, mean, std, size, resize, model_classes, device)
    with progress_bar("Explaining") as progress:
        info = regard.save_explanations(
            classifier,
            opened,
            out,
            methods=named,
            target=m.target_class(target),
            overlays=not no_overlays,
            limit=limit,
            batch_size=batch_size,
            overwrite=overwrite,
            progress=progress,
            steps=steps,
            samples=samples,
            sample_noise=sample_noise,
            layer=layer,
            channels=channels,
            preset=preset,
            seed=seed,
        )
    for note in (*info["skipped"].values(), *(f"{name} was left out. {why}" for name, why in info["unsuited"].items())):
        say(note, "yellow")
    say(f"Explained {info['images']['finished']:,} of {info['images']['total']:,} images.")
    for name in info["settings"]["methods"]:
        say(f"Maps: {out / name}.npz")
    if not no_overlays:
        say(f"Overlays: {out / 'overlays'}")
    if info["stopped_by"] == "Ctrl-C":
        raise typer.Exit(INTERRUPTED)
