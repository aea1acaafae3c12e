"""The options that name a model, its images and the methods that explain it."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from regard.cli.options import in_panel, named_paths, numbers, shared, sides, words
from regard.errors import RegardError

_MODEL, _METHODS = "Model and images", "Explanations"

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A timm or Hugging Face name, a model's folder, or file.py:function.")
]
Images = Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder, a CSV manifest or a .npz file.")]
Mean = Annotated[str | None, in_panel(_MODEL, "A bare module's normalization, as in 0.485,0.456,0.406.")]
Std = Annotated[str | None, in_panel(_MODEL, "Goes with --mean, as in 0.229,0.224,0.225.")]
Size = Annotated[str | None, shared("--size", "For a bare module: 224, or WIDTHxHEIGHT.", _MODEL)]
Resize = Annotated[str | None, shared("--resize", "WIDTHxHEIGHT stretches.", _MODEL)]
ModelClasses = Annotated[
    str | None, in_panel(_MODEL, "The model's class names in output order: a,b,c, or a file with one on each line.")
]
Split = Annotated[str | None, in_panel(_MODEL, "Use only this split, such as test.")]
NoLabels = Annotated[bool, in_panel(_MODEL, "Ignore the images' labels.", "--no-labels")]
Device = Annotated[str, in_panel(_MODEL, "auto, cpu, cuda or mps.")]
BatchSize = Annotated[int | None, shared("--batch-size", panel=_MODEL)]

Methods = Annotated[
    list[str] | None,
    shared(
        "--methods",
        "cam, gradcam, ixg, ig, gb, occlusion, each also with -sg, -sq or -var; NAME=file.py:function for your own; or "
        "none. By default gradcam,ixg,ig,gb.",
    ),
]
Limit = Annotated[int | None, shared("--limit")]
Target = Annotated[str | None, in_panel(_METHODS, "The class to explain: predicted (the default), label, or an index.")]
Steps = Annotated[int, in_panel(_METHODS, "Steps of integrated gradients.")]
Samples = Annotated[int | None, in_panel(_METHODS, "Noisy passes of an ensemble. By default 15.")]
SampleNoise = Annotated[
    float | None, in_panel(_METHODS, "Their noise, in normalized units. By default 15% of the range.")
]
Layer = Annotated[str | None, in_panel(_METHODS, "The layer for cam and gradcam. By default it is found.")]
Channels = Annotated[str, in_panel(_METHODS, "sum adds a map's channels with their sign; abs adds absolute values.")]
Preset = Annotated[str | None, shared("--preset", "paper: the ROAD paper's, explaining the true label.", _METHODS)]


def open_model(
    source: str,
    mean: str | None,
    std: str | None,
    size: str | None,
    resize: str | None,
    classes: str | None,
    device: str,
) -> Any:
    given: dict[str, Any] = {
        "mean": None if mean is None else numbers(mean, "--mean"),
        "std": None if std is None else numbers(std, "--std"),
        "size": sides(size, "--size"),
        "resize": sides(resize, "--resize"),
        "classes": None if classes is None else _class_names(classes),
    }
    from regard.nn.loading import load_model

    return load_model(source, device=device, **given)


def open_set(path: Path, split: str | None, model: str) -> Any:
    """Where the set names no test split, the one that `regard train` made for this model applies."""
    from regard.data.layouts import open_images
    from regard.data.splits import with_saved_splits

    images = open_images(path)
    return images if split is None else with_saved_splits(images, Path(model)).split(split)


def open_maps(entries: list[str] | None, geometry: str | None) -> dict[str, Any]:
    from regard.data.map_files import load_maps

    return {name: load_maps(path, geometry=geometry) for name, path in named_paths(entries).items()}


def open_people(gaze: Path | None, images: Any, sigma_px: float | None) -> Any:
    if gaze is None:
        if sigma_px is not None:
            raise RegardError("--sigma-px sets how gaze is drawn. Give --gaze too, or leave it out.")
        return None
    from regard.gaze import open_gaze

    try:
        return open_gaze(gaze, images, sigma_px=sigma_px)
    except RegardError as error:
        if not re.search(r"--(?!sigma-px)", str(error)):
            raise
        raise RegardError(
            f"{error} Those are options of `regard gaze fixations`: run it first, and pass its output."
        ) from None


def _class_names(text: str) -> list[str]:
    if "," in text:
        return words(text)
    if not Path(text).is_file():
        raise RegardError(
            f"There is no file {text!r}. Give the model's classes as a,b,c or as a file with one on each line."
        )
    from regard.data.labels import read_class_names

    return read_class_names(Path(text))


def method_list(texts: list[str] | None) -> list[Any] | None:
    if not texts:
        return None
    entries = [word.partition("=") for word in words(",".join(texts))]
    return [{name.strip(): code.strip()} if equals else name for name, equals, code in entries]


def known_methods(texts: list[str] | None) -> list[Any] | None:
    """As `method_list`, but a misspelt name is refused before the model is loaded."""
    from regard.attribution.names import check_methods

    check_methods(methods := method_list(texts))
    return methods


def imputer_named(text: str) -> Any:
    from regard.nn.user_code import load_object, names_code

    try:
        return float(text)
    except ValueError:
        return load_object(text)[0] if names_code(text) else text


def target_class(text: str | None) -> str | int | None:
    return int(text) if text and text.isdecimal() else text
