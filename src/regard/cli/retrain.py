"""`regard retrain`."""

from typing import Annotated, Any

import typer

from regard.cli import model_options as m
from regard.cli import removal_options as r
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
    shared,
    sides,
    words,
)
from regard.cli.terminal import conclude, interval, print_table, resumable, say, staged_progress
from regard.errors import RegardError


def retrain(
    data: Data,
    out: Out,
    model: Annotated[
        str,
        shared(
            "--model",
            "small, or a timm backbone, to train on the whole images first; or a trained model: a folder from "
            "regard train, a Hugging Face name or file.py:function.",
        ),
    ] = "small",
    methods: Annotated[
        list[str] | None,
        shared(
            "--methods", "As in regard audit, and any control by name. Without maps or gaze, by default gradcam,ig."
        ),
    ] = None,
    maps: NamedMaps = None,
    maps_geometry: MapsGeometry = None,
    gaze: Gaze = None,
    sigma_px: SigmaPx = None,
    preset: Annotated[
        str | None, shared("--preset", "paper: the ROAD paper's fractions, fills and maps. kar: keep-and-retrain.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what it would cost, and stop.")] = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    retraining: Annotated[
        str | None,
        in_panel(r.PANEL, "each (ROAR, KAR), once (on random removals), none (ROAD). By default all three."),
    ] = None,
    imputer: Annotated[str | None, shared("--imputer", "Give several with commas. By default linear.", r.PANEL)] = None,
    orders: Annotated[
        str | None, in_panel(r.PANEL, "morf removes the top pixels, and lerf keeps them. By default both.")
    ] = None,
    fractions: r.Fractions = None,
    noise: r.Noise = 0.01,
    no_controls: r.NoControls = False,
    freeze: t.Freeze = False,
    size: t.Size = None,
    resize: t.Resize = None,
    epochs: t.Epochs = None,
    batch_size: t.BatchSize = None,
    lr: t.Lr = None,
    seeds: Annotated[int | None, shared("--seeds", "By default 2, or 1 if frozen.", t.PANEL)] = None,
    device: m.Device = "auto",
    mean: m.Mean = None,
    std: m.Std = None,
    model_classes: m.ModelClasses = None,
    target: m.Target = None,
    steps: m.Steps = 50,
    samples: m.Samples = None,
    sample_noise: m.SampleNoise = None,
    layer: m.Layer = None,
    channels: m.Channels = "sum",
) -> None:
    """Score maps with and without retraining (ROAR, KAR, ROAD), and see whether they agree."""
    import regard

    def announce(cost: object) -> None:
        say(cost)
        if dry_run:
            raise typer.Exit

    chosen: dict[str, Any] = {"model": model, "size": sides(size, "--size"), "resize": sides(resize, "--resize")}
    shares, images = r.shares(fractions), regard.open_images(data)
    saved, people = m.open_maps(maps, maps_geometry), m.open_people(gaze, images, sigma_px)
    if (mean, std, model_classes) != (None, None, None):
        if model == "small":
            raise RegardError("--mean, --std and --model-classes describe a trained model. Name it with --model.")
        chosen = {"model": m.open_model(model, mean, std, size, resize, model_classes, device)}
    with resumable(), staged_progress() as progress:
        result = regard.retrain(
            images,
            out,
            **chosen,
            methods=m.method_list(methods),
            maps=saved,
            gaze=people,
            retraining=None if retraining is None else words(retraining),
            imputer=None if imputer is None else [*map(m.imputer_named, words(imputer))],
            orders=None if orders is None else words(orders),
            fractions=shares,
            controls=not no_controls,
            noise=noise,
            preset=preset,
            freeze=freeze,
            epochs=epochs,
            batch_size=batch_size,
            lr=lr,
            target=m.target_class(target),
            steps=steps,
            samples=samples,
            sample_noise=sample_noise,
            layer=layer,
            channels=channels,
            seeds=seeds,
            seed=seed,
            device=device,
            overwrite=overwrite or dry_run,
            announce=announce,
            progress=progress,
        )
    gaps = result.gaps
    print_table(["Gap", *gaps.columns], [(name, *(f"{gap:z.3f}" for gap in row)) for name, row in gaps.iterrows()])
    if len(areas := result.road.areas) and result.road.orders == ["lerf"]:
        rows = [(row.method, f"{row.area:.3f}", interval(row.low, row.high)) for row in areas.itertuples()]
        print_table(["Method", "Area under accuracy", "95% interval"], rows)
    conclude(result)
