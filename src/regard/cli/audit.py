"""`regard audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from regard.cli import model_options as m
from regard.cli import removal_options as r
from regard.cli.options import (
    Gaze,
    MapsGeometry,
    NamedMaps,
    NoImages,
    Out,
    Overwrite,
    Seed,
    SigmaPx,
    seconds,
    shared,
)
from regard.cli.reader import print_prediction
from regard.cli.terminal import INTERRUPTED, interval, print_table, progress_bar, say, say_findings

TimeLimit = Annotated[str | None, typer.Option(help="Stop scoring after this long, as in 90s, 10m or 2h.")]
Reader = Annotated[
    Path | None, typer.Option(help="The folder of regard reader fit. Predicts how people will read each method.")
]


def audit(
    model: m.Model,
    images: m.Images,
    out: Out,
    methods: m.Methods = None,
    maps: NamedMaps = None,
    maps_geometry: MapsGeometry = None,
    gaze: Gaze = None,
    sigma_px: SigmaPx = None,
    reader: Reader = None,
    limit: m.Limit = None,
    time_limit: TimeLimit = None,
    no_images: NoImages = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    mean: m.Mean = None,
    std: m.Std = None,
    size: m.Size = None,
    resize: m.Resize = None,
    model_classes: m.ModelClasses = None,
    split: m.Split = None,
    no_labels: m.NoLabels = False,
    device: m.Device = "auto",
    batch_size: m.BatchSize = None,
    target: m.Target = None,
    steps: m.Steps = 50,
    samples: m.Samples = None,
    sample_noise: m.SampleNoise = None,
    layer: m.Layer = None,
    channels: m.Channels = "sum",
    preset: m.Preset = None,
    fractions: r.Fractions = None,
    imputer: Annotated[str, shared("--imputer", panel=r.PANEL)] = "linear",
    noise: r.Noise = 0.01,
    no_controls: r.NoControls = False,
) -> None:
    """Find out which explanation of a model is true. Stop at any time; running again continues."""
    import regard

    shares, duration = r.shares(fractions), seconds(time_limit)
    named, opened = m.known_methods(methods), m.open_set(images, split, model)
    saved = m.open_maps(maps, maps_geometry)
    people = m.open_people(gaze, opened, sigma_px)
    classifier = m.open_model(model, mean, std, size, resize, model_classes, device)
    with progress_bar("Auditing") as progress:
        result = regard.audit(
            classifier,
            opened,
            out,
            methods=named,
            maps=saved,
            gaze=people,
            reader=reader,
            labels=False if no_labels else None,
            target=m.target_class(target),
            fractions=shares,
            controls=not no_controls,
            imputer=m.imputer_named(imputer),
            noise=noise,
            channels=channels,
            preset=preset,
            steps=steps,
            samples=samples,
            sample_noise=sample_noise,
            layer=layer,
            limit=limit,
            time_limit=duration,
            gallery=not no_images,
            batch_size=batch_size,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    print_audit(result)
    if result.interrupted:
        raise typer.Exit(INTERRUPTED)


def print_audit(result: Any) -> None:
    rows = [
        (
            row.Index,
            f"{row.gap:z.3f}",
            interval(row.low, row.high),
            "control" if row.control else "beats every control" if row.beats_controls else "",
        )
        for row in result.summary.itertuples()
    ]
    print_table(["Method", "Gap", "95% interval", ""], rows, text=(0, 3))
    say_findings(result.road.findings)
    for sentence in (*result.gaze.sentences, result.info["gaze"]["sigma"]) if result.gaze else ():
        say(sentence)
    if result.reader:
        print_prediction(result.reader)
    for note in result.notes:
        say(note, "yellow")
    say(f"\nReport: {result.report}")
    if result.info["gallery"]:
        say("It embeds example images from the set. regard audit --no-images leaves them out.", "dim")
