"""`regard leakage`."""

from typing import Annotated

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
from regard.cli.terminal import conclude, print_table, resumable, staged_progress


def leakage(
    data: Data,
    out: Out,
    maps: NamedMaps = None,
    maps_geometry: MapsGeometry = None,
    gaze: Gaze = None,
    sigma_px: SigmaPx = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    fractions: r.Fractions = None,
    imputer: Annotated[str, shared("--imputer", "Give several with commas, or none.", r.PANEL)] = "linear,mean",
    noise: r.Noise = 0.01,
    channels: m.Channels = "sum",
    model: Annotated[str, shared("--model", "It classifies the masks: small or scratch-resnet18.", t.PANEL)] = "small",
    size: t.Size = None,
    resize: t.Resize = None,
    epochs: t.Epochs = None,
    fill_detector: Annotated[str, in_panel(t.PANEL, "What looks for fills: default, or the paper's.")] = "default",
    detector_steps: Annotated[int, in_panel(t.PANEL, "Training steps of each fill detector.")] = 300,
    device: m.Device = "auto",
) -> None:
    """Find out whether masks give the class away, and whether a fill gives the mask away."""
    import regard

    removed, images = r.shares(fractions), regard.open_images(data)
    saved, people = m.open_maps(maps, maps_geometry), m.open_people(gaze, images, sigma_px)
    with resumable(), staged_progress() as progress:
        result = regard.leakage(
            images,
            out,
            maps=saved,
            gaze=people,
            fractions=removed,
            imputer=[m.imputer_named(word) for word in words(imputer) if word.lower() != "none"],
            noise=noise,
            channels=channels,
            model=model,
            size=sides(size, "--size"),
            resize=sides(resize, "--resize"),
            epochs=epochs,
            fill_detector=fill_detector,
            detector_steps=detector_steps,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    shares = [f"{100 * share:g}%" for share in result.info["settings"]["fractions"]]
    for table, name, value, heading in (
        (result.masks, "method", "mask_accuracy", "Accuracy from masks"),
        (result.detection, "imputer", "error", "Detector's error"),
    ):
        if len(table):
            rows = [(each, *(f"{v:.1%}" for v in rows)) for each, rows in table.groupby(name, sort=False)[value]]
            print_table([heading, *shares], rows)
    conclude(result)
