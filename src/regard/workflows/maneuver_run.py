"""Follows a drive, and writes the probabilities over time and an annotated video."""

import math
import os
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from regard.data.results import Progress, ResultFolder, read_result
from regard.data.staging import staged
from regard.data.video import SAME_LENGTH_SECONDS, Frame, check_same_length
from regard.data.video_writer import VIDEO_FILE, spare_source, writing_video
from regard.driving.maneuver.annotation import annotated
from regard.driving.maneuver.design import WHOLE_FRAME
from regard.driving.maneuver.follower import Follower
from regard.driving.maneuver.labels import MANEUVERS
from regard.driving.maneuver.network import load_anticipator
from regard.driving.maneuver.scores import decide
from regard.driving.maneuver.senses import Source, frames_at, open_source
from regard.errors import RegardError, check_share
from regard.nn.devices import pick_device

TABLE_FILE = "probabilities.csv"
_SHOWN_EACH_STEP = 2
_SIMULATED = "The model was fitted on simulated clips."


def follow_maneuvers(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    cabin: str | os.PathLike[str] | None = None,
    road: str | os.PathLike[str] | None = None,
    offset: float | None = None,
    threshold: float | None = None,
    crop: Sequence[float] | None = None,
    video: bool = True,
    fps: float | None = None,
    road_fps: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Predict at each step from the last five seconds, and return the table. Times count from the cabin video's start.

    `offset` is how many seconds after the cabin video the road video starts. With it, their lengths may differ.
    The table's `attrs["notes"]` lists what to know before trusting it.
    """
    paths = {name: Path(path).expanduser() for name, path in (("cabin", cabin), ("road", road)) if path is not None}
    if not paths:
        raise RegardError("There is no video to follow. Pass --cabin, --road or both.")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise RegardError(f"--cabin and --road both name {cabin}. Give each camera's own video.")
    if threshold is not None:
        check_share("--threshold", threshold)
    model, folder = Path(model).expanduser(), ResultFolder(out, "drive maneuver run")
    folder.claim(overwrite=overwrite, names=[TABLE_FILE, VIDEO_FILE])
    for path in paths.values():
        spare_source(path, folder.path)
    network = load_anticipator(model, tuple(paths), crop).to(pick_device(device))
    design, rates = network.design, {"cabin": fps, "road": road_fps or fps}
    if unused := [name for name in paths if name not in design.streams]:
        raise RegardError(f"{model.name} was fitted without the {unused[0]} stream. Leave out --{unused[0]}.")
    sources = {name: open_source(path, name, design.flow, rates[name]) for name, path in paths.items()}
    starts, seconds = _shared_span(sources, offset)
    output, fitted = design.outputs[-1], read_result(model)
    threshold = fitted["thresholds"][output] if threshold is None else threshold
    follower = Follower(network, sources["road"].fps if "road" in sources else 0)
    shown, values = _SHOWN_EACH_STEP if video else 1, array("f")
    with staged(folder) as draft:
        with writing_video(draft.file(VIDEO_FILE), design.rate * shown) if video else nullcontext() as add:
            for tick, frames in enumerate(_paired(sources, starts, design.rate * shown)):
                if tick % shown == 0:
                    answer = follower.step(frames)[output]
                    values.extend(answer)
                    if progress and math.isfinite(seconds):
                        progress(tick // shown + 1, max(tick // shown + 1, math.ceil(seconds * design.rate)))
                if add:
                    chosen = None if np.isnan(answer[0]) else int(decide(answer, threshold))
                    pictures = [frame.pixels for frame in frames.values()]
                    add(
                        annotated(
                            pictures, next(iter(frames.values())).time, answer, chosen, _SIMULATED * fitted["simulated"]
                        )
                    )
        table = _table(np.reshape(values, (-1, len(MANEUVERS))), starts.get("cabin", 0), design.rate, threshold)
        draft.write_table(TABLE_FILE, table)
        settings = {"stream": output, "threshold": threshold, "offset": offset, "crop": design.crop, "fps": rates}
        videos = {name: source.path.resolve().name for name, source in sources.items()}
        about = {"model": model.resolve().name, "fitted_on_simulated_clips": fitted["simulated"], "videos": videos}
        notes = [f"{_SIMULATED} Its answers say nothing about real drives."] * fitted["simulated"]
        if "cabin" in sources and not crop and design.crop != WHOLE_FRAME:
            shares = ",".join(f"{share:.2f}" for share in design.crop)
            notes.append(f"The cabin was cropped to {shares}, as in fitting. For another camera, pass --crop.")
        if max(source.seconds for source in sources.values()) > seconds + SAME_LENGTH_SECONDS:
            notes.append(f"Only the {seconds:.1f} s that both videos cover were followed.")
        if (table["predicted"] == "").all():
            notes.append(
                f"Nothing was predicted: {' or '.join(videos.values())} is blank, or too short to show motion."
            )
        table.attrs["notes"] = notes
        draft.finish(status="complete", **about, notes=notes, settings=settings, steps=len(table))
    return table


def _shared_span(sources: Mapping[str, Source], offset: float | None) -> tuple[dict[str, float], float]:
    """Where in each video the time that they share begins, and how long it is."""
    starts = dict.fromkeys(sources, 0.0)
    if len(sources) == 2 and offset is None:
        remedy = "If they start together, pass --offset 0; otherwise, how many seconds later the road video starts."
        check_same_length(sources["cabin"], sources["road"], remedy)
    elif len(sources) == 2 and offset:
        starts = {"cabin": max(offset, 0), "road": max(-offset, 0)}
    seconds = min(source.seconds - starts[name] for name, source in sources.items())
    if not seconds > 0 or not math.isfinite(offset or 0):
        names = " and ".join(str(source.path) for source in sources.values())
        raise RegardError(f"With --offset {offset}, {names} share no time. Check the offset.")
    return starts, seconds


def _paired(sources: Mapping[str, Source], starts: Mapping[str, float], rate: int) -> Iterator[dict[str, Frame]]:
    def ticks(start: float) -> Iterator[float]:
        return (start + tick / rate for tick in count())

    readers = [frames_at(source, ticks(starts[name])) for name, source in sources.items()]
    return (dict(zip(sources, frames, strict=True)) for frames in zip(*readers, strict=False))


def _table(probabilities: np.ndarray, start: float, rate: int, threshold: float) -> pd.DataFrame:
    names = np.where(np.isnan(probabilities[:, 0]), "", np.array(MANEUVERS)[decide(probabilities, threshold)])
    table = pd.DataFrame({"time": (start + np.arange(len(names)) / rate).round(3), "predicted": names})
    return table.join(pd.DataFrame(probabilities, columns=list(MANEUVERS)))
