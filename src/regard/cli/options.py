"""Options that mean the same thing in every command."""

import re
from pathlib import Path
from typing import Annotated

import typer

from regard.errors import RegardError

Out = Annotated[Path, typer.Option("--out", "-o", help="Folder for the result.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result in the output folder.")]
Seed = Annotated[int, typer.Option(help="Seed of every random choice.")]
NamedMaps = Annotated[
    list[str] | None,
    typer.Option("--maps", metavar="NAME=PATH", help="Saved maps: a .npz, a .npy or a folder. Repeat for more."),
]
MapsGeometry = Annotated[
    str | None,
    typer.Option(metavar="input|photo", help="What saved maps cover. By default each map's shape decides."),
]
Gaze = Annotated[
    Path | None, typer.Option(help="People's gaze: a tracker's export, or a folder of them or of heatmaps.")
]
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
