"""Frames with gaze: photos, pairs of videos, and BDD-A and DR(eye)VE as their publishers lay them out."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regard.data.files import file_stamp, without_folders
from regard.data.framing import WHOLE, Window, resample
from regard.data.images import ImageSet, split_name
from regard.data.layouts import open_images
from regard.data.map_files import grey_values, read_map_file
from regard.data.maps import Maps
from regard.data.photos import IMAGE_SUFFIXES, list_files
from regard.data.seeds import digest
from regard.data.video import VIDEO_SUFFIXES, check_fps, check_same_length, open_video
from regard.data.words import numeric_order
from regard.errors import RegardError, UnreadableImageError, check_choice
from regard.gaze import GazeMaps, open_gaze
from regard.gaze.heatmaps import same_proportions
from regard.render.overlays import picture

GAZE_SHAPE = (72, 128)
DEFAULT_RATE = 3.0
_BLACK = 2 / 255  # compression leaves a blank frame this far from level
_LAST_DREYEVE_TRAINING_RUN = 37
_EXTRACTED = re.compile(r"(.+?)(?:_pure_hm)?_(\d+)\.\w+")


class Moment(NamedTuple):
    id: str
    time: float
    pixels: np.ndarray  # (H, W, 3) bytes
    gaze: np.ndarray  # of GAZE_SHAPE, over the whole frame


class Clip(NamedTuple):
    """A video or one photo. `read` raises UnreadableImageError if it should be left out."""

    name: str
    split: str | None
    group: str
    read: Callable[[], Iterator[Moment]]
    stamp: Callable[[], str]  # changes whenever what `read` gives does, and is quicker


class Footage(NamedTuple):
    name: str
    clips: list[Clip]
    rate: float | None  # frames a second; None for photos
    gaze: dict[str, Any] | None = None  # how it was drawn

    def split(self, name: str) -> "Footage":
        if not (named := {clip.split for clip in self.clips if clip.split}):
            raise RegardError(f"{self.name} names no splits. Leave --split out.")
        check_choice("split", split_name(name), sorted(named))
        return self._replace(clips=[clip for clip in self.clips if clip.split == split_name(name)])


def open_footage(
    source: Any,
    gaze: Any = None,
    sigma_px: float | None = None,
    rate: float = DEFAULT_RATE,
    fitted_sigma_px: float | None = None,
) -> Footage:
    """`fitted_sigma_px` is for fixations that get a sigma neither from `sigma_px` nor from their file."""
    check_fps("--rate", rate)
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() in VIDEO_SUFFIXES:
        if not isinstance(gaze, str | os.PathLike):
            raise RegardError(f"{path.name} needs its gaze. Pass --gaze with a grey video of gaze maps.")
        clips = [_video_clip(path.parent, path.name, None, path, Path(gaze).expanduser(), rate)]
    else:
        clips = [*_bdd_a(path, rate), *_dreyeve(path, rate)] if path and path.is_dir() else []
        if clips and gaze is not None:
            raise RegardError(f"{path} holds its own gaze maps. Leave --gaze out.")
    if not (path and clips):
        return _photos(open_images(source), gaze, sigma_px, fitted_sigma_px)
    if sigma_px is not None:
        raise RegardError(f"The gaze maps of {path.name} are already drawn. Leave --sigma-px out.")
    return Footage(path.resolve().name, clips, rate)


def photo_bytes(images: ImageSet, position: int) -> np.ndarray:
    return np.asarray(picture(images.load(position).pixels))


def _photos(images: ImageSet, gaze: Any, sigma_px: float | None, fitted_sigma_px: float | None) -> Footage:
    if gaze is None:
        raise RegardError(
            f"{images.name} is laid out neither as BDD-A nor as DR(eye)VE, so it needs people's gaze. Pass --gaze."
        )
    maps: Maps = open_gaze(gaze, images, sigma_px=sigma_px)
    if (
        fitted_sigma_px
        and isinstance(maps, GazeMaps)
        and not maps.given_sigma_px
        and maps.fixations.trials["sigma_px"].isna().all()
    ):
        maps = GazeMaps(maps.fixations, maps.images, sigma_px=fitted_sigma_px, weight=maps.weight)
    located = maps.locate(images)

    def drawn(at: int) -> np.ndarray:
        return maps.render(int(located[at]), GAZE_SHAPE)

    def read(at: int) -> Iterator[Moment]:
        yield Moment(images.ids[at], 0.0, photo_bytes(images, at), drawn(at))

    def stamp(at: int) -> str:
        file, _ = images.fetch(at)
        return digest(images.ids[at], file_stamp(file) if isinstance(file, Path) else images.load(at).key, drawn(at))

    splits, groups = images.splits, images.groups or images.ids
    clips = [
        Clip(images.ids[at], splits[at] if splits else None, groups[at], partial(read, at), partial(stamp, at))
        for at in np.flatnonzero(located >= 0).tolist()
    ]
    return Footage(images.name, clips, None, maps.describe())  # type: ignore[attr-defined]


def _on_frame(gaze: np.ndarray, frame: tuple[int, ...], file: Path) -> np.ndarray:
    """A gaze frame from 0 to 1, without the bars that BDD-A's have above and below."""
    window = WHOLE
    if not same_proportions(gaze.shape, frame):
        bar = (1 - gaze.shape[1] * frame[0] / (frame[1] * gaze.shape[0])) / 2
        if bar < 0:
            sizes = f"{gaze.shape[1]}x{gaze.shape[0]} px, wider than its {frame[1]}x{frame[0]} px scene"
            raise UnreadableImageError(f"{file.name} is {sizes}. Crop it to the scene.")
        window = Window(top=bar, bottom=1 - bar)
    small = resample(gaze, GAZE_SHAPE, window)
    return small if np.ptp(small) > _BLACK else np.zeros_like(small)


def _video_clip(root: Path, name: str, split: str | None, camera: Path, gaze: Path, rate: float) -> Clip:
    def read() -> Iterator[Moment]:
        try:
            scene, looks = open_video(camera), open_video(gaze)
            check_same_length(scene, looks, "Trim them to the same span.")
            for (time, pixels), (_, levels) in zip(scene.frames(rate), looks.frames(rate), strict=False):
                yield Moment(f"{name}@{time:.3f}", time, pixels, _on_frame(grey_values(levels, gaze), scene.size, gaze))
        except RegardError as error:
            raise UnreadableImageError(without_folders(str(error), (camera, gaze), root)) from error

    return Clip(name, split, name, read, lambda: digest(name, rate, file_stamp(camera), file_stamp(gaze)))


def _dreyeve(root: Path, rate: float) -> Iterator[Clip]:
    runs = [run for run in sorted(root.glob("[0-9][0-9]")) if any(run.glob("video_*.avi"))]
    for run in runs:
        split = "train" if int(run.name) <= _LAST_DREYEVE_TRAINING_RUN else "test"
        camera = run / "video_garmin.avi"
        yield _video_clip(root, f"{run.name}/{camera.name}", split, camera, run / "video_saliency.avi", rate)


def _bdd_a(root: Path, rate: float) -> Iterator[Clip]:
    """The publisher's three folders, or one of them. Frames that are already extracted spare decoding the videos."""
    parts = [(part, split_name(part.name)) for part in sorted(root.glob("*/"))]
    for folder, split in [(root, None), *(part for part in parts if part[1] in ("train", "val", "test"))]:
        prefix = f"{folder.name}/" if split else ""
        if (folder / "camera_images").is_dir():
            if rate != DEFAULT_RATE:
                raise RegardError(
                    f"{folder / 'camera_images'} holds frames that were extracted at {DEFAULT_RATE:g} a second. Leave "
                    "--rate out, or move that folder away to read the videos."
                )
            yield from _extracted_clips(folder, prefix, split)
            continue
        looked_at = (name.replace("_pure_hm", "") for name in list_files(folder / "gazemap_videos", VIDEO_SUFFIXES))
        for name in sorted({*list_files(folder / "camera_videos", VIDEO_SUFFIXES), *looked_at}, key=numeric_order):
            camera = folder / "camera_videos" / name
            gaze = folder / "gazemap_videos" / Path(name).with_stem(f"{camera.stem}_pure_hm")
            yield _video_clip(root, prefix + name, split, camera, gaze, rate)


def _timed_frames(folder: Path) -> dict[str, dict[int, Path]]:
    videos: dict[str, dict[int, Path]] = defaultdict(dict)
    for name in list_files(folder, IMAGE_SUFFIXES):
        if not (found := _EXTRACTED.fullmatch(name)):
            raise RegardError(f"{folder / name} is not named <video>_<milliseconds>.jpg. Rename or remove it.")
        videos[found[1]][int(found[2])] = folder / name
    return videos


def _extracted_clips(folder: Path, prefix: str, split: str | None) -> Iterator[Clip]:
    scenes, looks = _timed_frames(folder / "camera_images"), _timed_frames(folder / "gazemap_images")

    def pairs(video: str) -> list[tuple[int, Path, Path]]:
        return [(ms, scenes[video][ms], looks[video][ms]) for ms in sorted(scenes[video].keys() & looks[video].keys())]

    def read(video: str) -> Iterator[Moment]:
        if not pairs(video):
            raise UnreadableImageError(f"Video {prefix}{video} lacks either its frames or their gaze maps. Add them.")
        for ms, scene, gaze in pairs(video):
            pixels = photo_bytes(open_images([scene]), 0)
            yield Moment(prefix + scene.name, ms / 1000, pixels, _on_frame(read_map_file(gaze), pixels.shape, gaze))

    def stamp(video: str) -> str:
        return digest(prefix, [(file_stamp(scene), file_stamp(gaze)) for _, scene, gaze in pairs(video)])

    for video in sorted({*scenes, *looks}, key=numeric_order):
        yield Clip(prefix + video, split, prefix + video, partial(read, video), partial(stamp, video))
