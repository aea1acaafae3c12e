"""Options that mean the same thing in every command."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from regard.errors import RegardError

# For options that commands word differently, the sentence that every one's help starts with.
_MEANINGS = {
    "--out": "Where to write the result.",
    "--baseline": "The condition that the others are compared with.",
    "--batch-size": "The most images that the network sees at once.",
    "--cache": "A folder that keeps the network's features for later runs.",
    "--count": "How many images to use.",
    "--epochs": "Passes over the training data.",
    "--flip": "Mirror images at random.",
    "--folds": "Cross-validate, stratified and with groups kept together.",
    "--gaze": "People's gaze: a tracker's export, or a folder of them or of heatmaps.",
    "--head": "What reads the network's features.",
    "--held-out": "The share of test images that lessons may use.",
    "--imputer": "What fills removed pixels: linear, mean, zero, a number, a GAIN's folder, or file.py:function.",
    "--limit": "Use at most this many images, chosen at random.",
    "--lr": "The learning rate.",
    "--maps": "Saved maps: a .npz, a .npy or a folder.",
    "--methods": "The explanation methods, separated by commas.",
    "--model": "The network to train.",
    "--per-class": "How many of each class to make.",
    "--preset": "A named set of settings.",
    "--resize": "The photo's shorter side before the center crop.",
    "--seeds": "How many seeds to repeat the work with.",
    "--size": "The size in pixels of the images that the network sees.",
}
_SPELLINGS = {"--out": ["--out", "-o"], "--count": ["--count", "-n"], "--flip": ["--flip/--no-flip"]}


def shared(name: str, more: str = "", panel: str | None = None, **options: Any) -> Any:
    """An option that several commands have, and what this one adds to its help."""
    return typer.Option(
        *_SPELLINGS.get(name, [name]), help=f"{_MEANINGS[name]} {more}".strip(), rich_help_panel=panel, **options
    )


def in_panel(panel: str, help: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **options)


Fps = Annotated[float | None, typer.Option(help="Frames a second of a folder of frames.")]
Threshold = Annotated[
    float | None, typer.Option(help="The score that an answer must exceed. By default the one chosen in fitting.")
]
Out = Annotated[Path, shared("--out", "A folder.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result in the output folder.")]
Seed = Annotated[int, typer.Option(help="Seed of every random choice.")]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="Labelled images: class folders, a CSV manifest or a .npz.")]
Classes = Annotated[str | None, typer.Option(help="Use only these classes, by name or number: 5,6,7,8.")]
NoImages = Annotated[bool, typer.Option("--no-images", help="Keep example images out of the report.")]
NamedMaps = Annotated[list[str] | None, shared("--maps", "Repeat for more.", metavar="NAME=PATH")]
MapsGeometry = Annotated[
    str | None,
    typer.Option(metavar="input|photo", help="What saved maps cover. By default each map's shape decides."),
]
Gaze = Annotated[Path | None, shared("--gaze")]
SigmaPx = Annotated[float | None, typer.Option(help="Sigma of the gaze heatmaps, in image pixels.")]


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def numbers(text: str, option: str) -> list[float]:
    try:
        return [float(word) for word in words(text)]
    except ValueError:
        raise RegardError(f"{option} takes numbers separated by commas, such as 0.1,0.5, not {text!r}.") from None


def named_paths(entries: list[str] | None) -> dict[str, Path]:
    """NAME=PATH pairs. A lone PATH is named after its file."""
    named: dict[str, Path] = {}
    for entry in entries or []:
        name, equals, path = entry.partition("=")
        name, path = (name.strip(), path) if equals else (Path(entry).stem, entry)
        if not name or not path or name in named:
            raise RegardError(f"--maps {entry!r} needs a name of its own and a path, as in --maps mine=maps.npz.")
        named[name] = Path(path)
    return named


def seconds(text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(s|sec|m|min|h)?", text.strip().lower())
    if not found:
        raise RegardError(f"--time-limit takes seconds, or a time such as 90s, 10m or 2h, not {text!r}.")
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600}[(found[2] or "s")[0]]


def sides(text: str | None, option: str) -> int | tuple[int, int] | None:
    """224, or WIDTHxHEIGHT as (height, width)."""
    if text is None:
        return None
    found = re.fullmatch(r"(\d+)(?:[x\N{MULTIPLICATION SIGN}](\d+))?", text.replace(" ", "").lower())
    if not found:
        raise RegardError(f"{option} takes pixels, as in 224 or 320x240 (width x height), not {text!r}.")
    return int(found[1]) if found[2] is None else (int(found[2]), int(found[1]))


def square(text: str | None, option: str) -> int | None:
    """As `sides`, for commands that take only square images."""
    found = sides(text, option)
    if isinstance(found, tuple) and found[0] != found[1]:
        raise RegardError(f"This command takes square images. Give {option} one side, such as 224, not {text!r}.")
    return found[0] if isinstance(found, tuple) else found
