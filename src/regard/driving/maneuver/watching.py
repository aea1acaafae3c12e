"""Watches the last seconds of each clip once, and keeps what was seen."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from regard.data.files import file_stamp, save_arrays, without_folders
from regard.data.results import StageProgress
from regard.data.seeds import digest
from regard.data.video import SAME_TIME
from regard.driving.maneuver.clips import ClipSet
from regard.driving.maneuver.network import Anticipator
from regard.driving.maneuver.senses import Senses, Source, frames_at, open_source
from regard.driving.maneuver.timelines import SeenClips, Timeline, timeline_of
from regard.errors import RegardError

_BYTES_COMPARED = 2**20


def watch(
    found: ClipSet,
    network: Anticipator,
    fps: Mapping[str, float | None],
    *,
    flip: bool = False,
    cache: Path | None = None,
    progress: StageProgress | None = None,
) -> SeenClips:
    """A clip that lacks a stream, is damaged or copies another is left out and named."""
    design, senses = network.design, Senses(network)
    rows: list[tuple[Any, ...]] = []
    kept: list[Mapping[str, np.ndarray]] = []
    skipped: dict[str, str] = {}
    first_with: dict[str, str] = {}
    for done, clip in enumerate(found.clips, 1):
        try:
            if lacking := [stream for stream in design.streams if stream not in clip.files]:
                raise RegardError(f"{clip.name} has no {lacking[0]} video.")
            rates = {stream: fps.get(stream) or found.fps.get(stream) for stream in design.streams}
            sources = {stream: open_source(clip.files[stream], stream, design.flow, rates[stream]) for stream in rates}
            stamps = [file_stamp(file) for source in sources.values() for file in _files(source)]
            saved = cache and cache / f"features-{digest(stamps)}.npz"
            seen = _loaded(saved) if saved and saved.exists() else _seen(sources, senses, flip)
        except RegardError as error:
            skipped[clip.name] = without_folders(str(error), clip.files.values(), found.root)
        else:
            if saved and not saved.exists():  # outside the try, as a full disk is no fault of the clip
                save_arrays(saved, seen)
            content = " ".join(map(_content, sources.values()))
            shows_something = all(seen[f"{stream}_present"].any() for stream in design.streams)
            if shows_something and first_with.setdefault(content, clip.name) != clip.name:
                skipped[clip.name] = f"{clip.name} is a copy of {first_with[content]}."
            else:
                rows.append((clip.name, clip.label, clip.recording or clip.name, content, int(seen["begins"])))
                kept.append(seen)
        if progress:
            progress("Watching the clips", done, len(found.clips))
    if not kept:
        raise RegardError(f"No clip of {found.name} can be used. {next(iter(skipped.values()))}")
    timelines = {
        stream: Timeline(
            torch.from_numpy(np.stack([seen[stream] for seen in kept])),
            np.stack([seen[f"{stream}_present"] for seen in kept]),
        )
        for stream in design.streams
    }
    clips = pd.DataFrame(rows, columns=["clip", "label", "recording", "content", "begins"])
    return SeenClips(design, clips, timelines, skipped)


def _files(source: Source) -> list[Path]:
    return [source.path / name for name in source.files or [""]]


def _content(source: Source) -> str:
    """A digest that survives copying and renaming. A video's size and its last bytes tell it from any other."""
    last = _files(source)[-1]
    with last.open("rb") as file:
        file.seek(max(0, last.stat().st_size - _BYTES_COMPARED))
        return digest([each.stat().st_size for each in _files(source)], file.read())


def _loaded(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


def _seen(sources: Mapping[str, Source], senses: Senses, flip: bool) -> dict[str, np.ndarray]:
    """Each video's last frame is the moment of the maneuver, so videos of unequal length are aligned by their ends."""
    design, begins = senses.design, 0
    arrays: dict[str, np.ndarray] = {}
    for stream, source in sources.items():
        times = source.last_time() - np.arange(design.steps)[::-1] / design.rate
        frames = list(frames_at(source, times[times > -SAME_TIME].clip(0)))
        before: list[Any] = [None] * (design.steps - len(frames))
        if len(frames) < (times > -SAME_TIME).sum():
            raise RegardError(f"The last frames of {source.path} do not decode. Copy it again, or convert it to MP4.")
        if stream == "cabin":
            pixels = [frame.pixels for frame in frames]
            views = [senses.cabin(pixels, mirrored=view) for view in (False, True)[: 1 + flip]]
        else:
            senses.restart()
            views = [[senses.road(frame, source.fps) for frame in frames]]
        timeline = timeline_of([before + view for view in views], senses.blank(stream))
        arrays |= {stream: timeline.values[0].numpy(), f"{stream}_present": timeline.present[0]}
        begins = max(begins, len(before))
    return arrays | {"begins": np.array(begins)}
