"""Marks the attended objects in a video, a folder of frames or a folder of photos."""

import math
import os
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regard.data.batches import batched
from regard.data.layouts import open_images
from regard.data.results import Progress, ResultFolder
from regard.data.staging import staged
from regard.data.video import SAME_TIME, VIDEO_SUFFIXES, check_fps, open_video
from regard.data.video_writer import VIDEO_FILE, spare_source, writing_video
from regard.data.words import numeric_order
from regard.driving.attend.clips import photo_bytes
from regard.driving.attend.drawing import video_frame
from regard.driving.attend.model import AttentionModel, load_attention
from regard.errors import RegardError, UnreadableImageError, check_share

OBJECTS_FILE = "objects.csv"
_LONGEST_SIDE = 1920  # of the annotated video
_FRAMES_AT_ONCE = 64  # in each piece of the table


class _Reel(NamedTuple):
    """Frames to play. Each comes with its time, and its file where it is a photo."""

    name: str
    frames: Iterator[tuple[str, float, np.ndarray]]
    fps: float
    total: int
    is_photos: bool = False


def _video(path: Path, fps: float | None, rate: float | None) -> _Reel:
    video = open_video(path, fps)
    if rate is not None:
        check_fps("--rate", rate)
    rate = rate if rate and rate < video.fps else None
    total = math.ceil(video.seconds * (rate or video.fps) - SAME_TIME) if math.isfinite(video.seconds) else 0
    return _Reel(video.name, (("", *frame) for frame in video.frames(rate)), rate or video.fps, total)


def _photos(source: Any, skipped: dict[str, str]) -> _Reel:
    images = open_images(source)

    def frames() -> Iterator[tuple[str, float, np.ndarray]]:
        for at in sorted(range(len(images)), key=lambda at: numeric_order(images.ids[at])):
            try:
                yield images.ids[at], 0.0, photo_bytes(images, at)  # at one time, none is another's history
            except UnreadableImageError as error:
                skipped[images.ids[at]] = str(error)
        if len(skipped) == len(images):
            raise RegardError(f"No image in {images.name} can be read. {next(iter(skipped.values()))}")

    return _Reel(images.name, frames(), 1.0, len(images), is_photos=True)


def run_attention(
    model: str | os.PathLike[str] | AttentionModel,
    source: Any,
    out: str | os.PathLike[str],
    *,
    fps: float | None = None,
    rate: float | None = None,
    threshold: float | None = None,
    detector: Any = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write annotated.mp4 and objects.csv, one frame at a time, and return what result.json says.

    Args:
        source: a video; a folder of frames, with their `fps`; or separate photos, as `open_images` takes them.
        rate: how many frames of each second to use. By default, all.
        threshold: in place of the one chosen on validation data. A higher one trades recall for precision.
    """
    folder, skipped = ResultFolder(out, "drive attend run"), dict[str, str]()
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path:
        spare_source(path, folder.path)
    if path and (fps is not None or rate is not None or path.suffix.lower() in VIDEO_SUFFIXES):
        reel = _video(path, fps, rate)
    else:
        reel = _photos(source, skipped)
    if threshold is not None:
        check_share("--threshold", threshold)
    folder.claim(overwrite=overwrite, names=[VIDEO_FILE, OBJECTS_FILE])
    fitted = model if isinstance(model, AttentionModel) else load_attention(model, detector=detector, device=device)
    fitted = fitted if threshold is None else replace(fitted, threshold=threshold)
    counts = Counter(frames=0, objects=0, attended=0)
    with staged(folder) as draft:
        tables = _annotated(fitted, reel, draft.file(VIDEO_FILE), counts, progress)
        with closing(tables):
            draft.write_table(OBJECTS_FILE, map(pd.concat, batched(tables, _FRAMES_AT_ONCE)))
        finding = "Frames: {frames:,}. Detected objects: {objects:,}, with {attended:,} predicted to be attended."
        notes = list(skipped.values())
        if reel.is_photos and counts["frames"] > 1:
            notes.append(
                "These were taken as separate photos, shown for a second each. For frames of a video, pass --fps."
            )
        return draft.finish(
            status="complete",
            source=reel.name,
            **counts,
            fps=reel.fps,
            model=fitted.describe(),
            skipped=skipped,
            findings=[finding.format(**counts)],
            notes=notes,
        )


def _annotated(
    model: AttentionModel, reel: _Reel, video: Path, counts: Counter[str], progress: Progress | None
) -> Generator[pd.DataFrame, None, None]:
    """Each frame's objects, as the frame is added to the video."""
    names: deque[str] = deque()

    def timed() -> Iterator[tuple[float, np.ndarray]]:
        for name, time, pixels in reel.frames:
            names.append(name)
            yield time, pixels

    size = None
    with writing_video(video, reel.fps) as add:
        for number, (time, pixels, values, objects) in enumerate(model.watch(timed(), live=False)):
            size = size or _canvas(pixels)
            add(video_frame(pixels, values, objects, size))
            counts.update(frames=1, objects=len(objects), attended=int(objects["attended"].sum()))
            name = names.popleft()
            objects = objects.round({"left": 1, "top": 1, "right": 1, "bottom": 1, "confidence": 4, "score": 4})
            objects.insert(0, "frame", number)
            objects.insert(1, *(("image", name) if reel.is_photos else ("time", round(time, 3))))
            yield objects
            if progress:
                progress(number + 1, max(reel.total, number + 1))


def _canvas(pixels: np.ndarray) -> tuple[int, int]:
    height, width, _ = pixels.shape
    scale = min(1, _LONGEST_SIDE / max(height, width))
    return max(1, round(width * scale)), max(1, round(height * scale))
