"""Labelled clips that end as the maneuver begins: Brain4Cars' layout, folders like it, or a table."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from regard.data.results import RESULT_FILE, read_result
from regard.data.tables import read_table
from regard.data.text_files import as_on_disk
from regard.data.video import VIDEO_SUFFIXES
from regard.data.words import composed, numeric_order
from regard.driving.maneuver.design import STREAMS, WHOLE_FRAME, Crop
from regard.driving.maneuver.labels import label_of
from regard.errors import RegardError, some_of

MAX_CLIPS = 100_000
_FOLDERS = {"cabin": ("face_camera", "cabin"), "road": ("road_camera", "road")}
_BRAIN4CARS_FPS = {"cabin": 25.0, "road": 30.0}
_BRAIN4CARS_CROP: Crop = (400 / 1920, 100 / 1088, 1520 / 1920, 988 / 1088)
_COLUMNS = {
    "maneuver": ["maneuver", "manoeuvre", "label", "class"],
    "cabin": ["cabin", "cabin video", "face", "inside"],
    "road": ["road", "road video", "flow", "outside"],
    "clip": ["clip", "name", "id"],
    "recording": ["recording", "group"],
}


@dataclass(frozen=True)
class Clip:
    name: str
    label: int
    recording: str | None
    files: Mapping[str, Path]  # of the streams that it has


@dataclass(frozen=True)
class ClipSet:
    name: str
    root: Path
    clips: Sequence[Clip]
    is_brain4cars: bool = False
    simulated: bool = False

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(stream for stream in STREAMS if any(stream in clip.files for clip in self.clips))

    @property
    def crop(self) -> Crop:
        return _BRAIN4CARS_CROP if self.is_brain4cars else WHOLE_FRAME

    @property
    def fps(self) -> dict[str, float]:
        """Of each stream's frame folders, where the layout says."""
        return _BRAIN4CARS_FPS if self.is_brain4cars else {}


def open_clips(source: str | os.PathLike[str]) -> ClipSet:
    path = Path(source).expanduser()
    if not path.exists():
        raise RegardError(f"There is no folder or table {str(path)!r}. Check the path.")
    found = _from_folders(path) if path.is_dir() else _from_table(path)
    if not found.streams:
        raise RegardError(
            f"{path} holds no clips. Put them in cabin/MANEUVER/ and road/MANEUVER/, or in Brain4Cars' face_camera/ "
            "and road_camera/, or list them in a table with the columns maneuver, cabin, road and recording."
        )
    if len(found.clips) > MAX_CLIPS:
        raise RegardError(f"{path} is over the limit of {MAX_CLIPS:,} clips. Use a part of it.")
    return found


def _visible(folder: Path) -> list[Path]:
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
    return sorted(entries, key=lambda entry: numeric_order(entry.name))


def _from_folders(root: Path) -> ClipSet:
    inner = root / "brain4cars_data"
    cameras = {entry.name.casefold(): entry for entry in _visible(inner if inner.is_dir() else root) if entry.is_dir()}
    files: dict[tuple[int, str], dict[str, Path]] = {}
    names: dict[tuple[int, str], str] = {}
    for stream, spellings in _FOLDERS.items():
        camera = next((cameras[spelling] for spelling in spellings if spelling in cameras), None)
        for maneuver in filter(Path.is_dir, _visible(camera) if camera else ()):
            label = label_of(maneuver.name, camera)
            # Folders come first, so that a video replaces the frames that were extracted beside it.
            for entry in sorted(_visible(maneuver), key=Path.is_file):
                if entry.is_dir() or entry.suffix.lower() in VIDEO_SUFFIXES | {".npy"}:
                    stem = composed(entry.name if entry.is_dir() else entry.stem)
                    names.setdefault((label, stem), f"{maneuver.name}/{stem}")
                    files.setdefault((label, stem), {})[stream] = _video_in(entry)
    clips = [Clip(names[key], key[0], _recording(key[1]), files[key]) for key in sorted(files)]
    simulated = (root / RESULT_FILE).is_file() and bool(read_result(root).get("simulated"))
    return ClipSet(root.resolve().name, root, clips, bool({"face_camera", "road_camera"} & cameras.keys()), simulated)


def _video_in(entry: Path) -> Path:
    videos = [file for file in _visible(entry) if file.suffix.lower() in VIDEO_SUFFIXES] if entry.is_dir() else []
    if len(videos) > 1:
        raise RegardError(f"{entry} holds several videos: {some_of(file.name for file in videos)}. Keep one there.")
    return videos[0] if videos else entry


def _recording(clip: str) -> str | None:
    """Brain4Cars starts a clip's name with the date and time of its recording."""
    started = re.match(r"\d{8}_\d{6}", clip)
    return started[0] if started else None


def _from_table(path: Path) -> ClipSet:
    table = read_table(path, _COLUMNS, required=["maneuver"]).spelled_alike("recording")
    cells = {column: table.text(column, blank=True) if column in table else [""] * len(table) for column in _COLUMNS}
    if "recording" in table:
        table.refuse(table.cells["recording"] == "", "has no recording. Name it in every row, or delete the column.")
    cells |= {stream: as_on_disk(path.parent, cells[stream]) for stream in STREAMS}
    clips: dict[str, Clip] = {}
    for row, (line, maneuver) in enumerate(zip(table.cells.index, table.text("maneuver"), strict=True)):
        where = f"Line {line} of {path.name}"
        typed = {stream: cells[stream][row] for stream in STREAMS if cells[stream][row]}
        files = {stream: path.parent / file for stream, file in typed.items()}
        first = Path(next(iter(typed.values()), where))
        name = cells["clip"][row] or (f"{first.name} (line {line})" if first.is_absolute() else first.as_posix())
        if name in clips:
            raise RegardError(f"{where} repeats the clip {name!r}. Delete one of them, or name each in a clip column.")
        clips[name] = Clip(name, label_of(maneuver, where), cells["recording"][row] or None, files)
    return ClipSet(path.name, path.parent, list(clips.values()))
