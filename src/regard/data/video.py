"""Videos and folders of frames, streamed by time. Only the frames that are asked for are converted."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from regard.data.framing import Shape
from regard.data.photos import list_files, open_photo, photo_pixels, photo_shape
from regard.data.words import numeric_order
from regard.errors import RegardError, UnreadableImageError, import_extra

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"})
MAX_FRAME_PIXELS = 8192 * 4320
MAX_FPS = 1000
SAME_LENGTH_SECONDS = 0.5
SAME_TIME = 1e-3  # Matroska rounds times to milliseconds
# FFmpeg picks its reader by content, and a playlist named clip.mp4 would open other files or the network.
_OPTIONS = {"format_whitelist": "mov,avi,matroska,mpeg,mpegts,asf", "protocol_whitelist": "file"}


class Frame(NamedTuple):
    time: float  # in seconds from the first frame
    pixels: np.ndarray  # uint8, (H, W, 3)


@dataclass(frozen=True)
class Video:
    path: Path
    fps: float
    size: Shape  # upright height and width
    seconds: float  # as the header says; infinite if it does not
    files: tuple[str, ...] = ()  # of a folder

    @property
    def name(self) -> str:
        return self.path.name

    def frames(self, rate: float | None = None, size: Shape | None = None) -> Iterator[Frame]:
        """Every frame, or `rate` of them each second."""
        if rate is not None:
            return self.at((step / rate for step in count()), size)
        convert = _Converter(size or self.size)
        return (Frame(time, convert(raw)) for time, raw in self._decoded())

    def at(self, times: Iterable[float], size: Shape | None = None) -> Iterator[Frame]:
        """For each of the rising `times`, the frame on screen then, so never a later one. Ends with the video."""
        convert, decoded = _Converter(size or self.size), self._decoded()
        shown, coming = next(decoded), next(decoded, None)
        for time in times:
            while coming and coming[0] <= time + SAME_TIME:
                shown, coming = coming, next(decoded, None)
            if not coming and time + SAME_TIME >= shown[0] + 1 / self.fps:
                return
            yield Frame(time, convert(shown[1]))

    def last_time(self) -> float:
        """When the last frame appears, found without decoding any."""
        if self.files:
            return (len(self.files) - 1) / self.fps
        with _opened(self.path) as (container, stream):
            stamps = [_stamp(packet) for packet in self._packets(container, stream) if packet.size]
        return max(stamps) - min(stamps)

    def _decoded(self) -> Iterator[tuple[float, Any]]:
        if self.files:
            yield from ((at / self.fps, self.path / name) for at, name in enumerate(self.files))
            return
        with _opened(self.path) as (container, stream):
            stream.codec_context.thread_type = "AUTO"
            first, time = None, -1 / self.fps
            for packet in self._packets(container, stream):
                for frame in packet.decode():
                    first = frame.time if first is None else first
                    stamped = -math.inf if frame.time is None else frame.time - first
                    # AVI keeps no presentation times, so with reordered frames its stamps do not rise.
                    time = (
                        stamped if stamped > time and not _is_reordered_avi(container, stream) else time + 1 / self.fps
                    )
                    yield time, frame

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        """The stream's packets. A file that was cut off still opens, so its end is checked against its header."""
        spans: dict[bool, list[float]] = {}
        for packet in container.demux():
            ours = packet.stream.index == stream.index
            if packet.size:
                span = spans.setdefault(ours, [_stamp(packet)] * 2)
                span[1] = max(span[1], _stamp(packet))
            if ours:
                yield packet
        # Without a length of its own, the picture may end before the sound that the file's length counts.
        counted = [span for ours, span in spans.items() if ours or not stream.duration]
        found = max((last - first for first, last in counted), default=0) + 1 / self.fps
        if math.isfinite(self.seconds) and found < self.seconds - max(2 / self.fps, 0.1):
            raise RegardError(
                f"{self.path} is cut off: it ends at {found:.1f} s, and its header says {self.seconds:.1f} s. "
                f"Copy it again, or keep what is left with: ffmpeg -i FILE -c copy whole{self.path.suffix}"
            )


def _stamp(packet: Any) -> float:
    return float((packet.pts if packet.pts is not None else packet.dts or 0) * packet.time_base)


def _is_reordered_avi(container: Any, stream: Any) -> bool:
    return container.format.name == "avi" and stream.codec_context.has_b_frames


class _Converter:
    def __init__(self, size: Shape) -> None:
        self._size = size
        self._scaler: Any = None

    def __call__(self, raw: Any) -> np.ndarray:
        if isinstance(raw, Path):
            with _naming(raw):
                photo = open_photo(raw).resize(self._size[::-1], Image.Resampling.BOX)
                levels = (photo_pixels(photo) * 255).round().astype(np.uint8)
            return np.ascontiguousarray(levels.transpose(1, 2, 0))
        self._scaler = self._scaler or import_extra("av", "drive").video.reformatter.VideoReformatter()
        turns = round(raw.rotation / 90) % 4
        height, width = self._size[::-1] if turns % 2 else self._size
        scaled = self._scaler.reformat(raw, width, height, "rgb24", interpolation="AREA")
        return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), turns))


@contextmanager
def _naming(frame: Path) -> Iterator[None]:
    try:
        yield
    except UnreadableImageError as error:
        raise RegardError(f"The frame {frame} cannot be read: {error}. Extract it again.") from error


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    av = import_extra("av", "drive")
    try:
        with av.open(path.resolve(), options=_OPTIONS) as container:
            if not container.streams.video or not container.streams.video[0].codec_context:
                raise RegardError(f"{path} holds no picture that FFmpeg can decode. Name a video file.")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise RegardError(
            f"{path} is damaged, cut off, or not in MP4, MOV, AVI, MKV, WebM, MPEG or WMV format ({error.strerror}). "
            "Copy it again, or convert it to MP4."
        ) from error


def check_fps(what: str, fps: float) -> None:
    if not 0 < fps <= MAX_FPS:
        raise RegardError(f"{what} must be above 0 and at most {MAX_FPS} frames a second, not {fps:g}.")


def open_video(path: str | os.PathLike[str], fps: float | None = None) -> Video:
    """A video file, or a folder of frames taken `fps` times a second."""
    path = Path(path).expanduser()
    if not path.exists():
        raise RegardError(f"There is no video {str(path)!r}. Check the path.")
    return _open_folder(path, fps) if path.is_dir() else _open_file(path)


def _open_folder(path: Path, fps: float | None) -> Video:
    files = tuple(sorted((name for name in list_files(path) if "/" not in name), key=numeric_order))
    if not files:
        raise RegardError(f"{path} holds no frames. Name a video file, or the folder that the frames are directly in.")
    if fps is None:
        raise RegardError(f"{path} is a folder of frames, which does not say how fast they were taken. Pass --fps.")
    check_fps("--fps", fps)
    _check_unbroken(path, files)
    with _naming(path / files[0]):
        return Video(path, fps, photo_shape(path / files[0]), len(files) / fps, files)


def _check_unbroken(folder: Path, files: tuple[str, ...]) -> None:
    """A frame's time comes from its place, so a gap in the numbering would move all later frames."""
    numbered = [found for name in files if (found := re.fullmatch(r"(.*?)(\d+)\D*\.\w+", name))]
    if len(numbered) < max(len(files), 3) or len({found[1] for found in numbered}) > 1:
        return
    steps = np.diff([float(found[2]) for found in numbered])
    if (usual := np.quantile(steps, 0.5, method="lower")) and steps[at := steps.argmax()] > 1.5 * usual:
        raise RegardError(
            f"{folder} lacks the frames between {files[at]} and {files[at + 1]}. Extract them again, or renumber "
            "the frames if none is missing."
        )


def _open_file(path: Path) -> Video:
    with _opened(path) as (container, stream):
        codec = stream.codec_context
        if codec.width * codec.height > MAX_FRAME_PIXELS:
            raise RegardError(f"{path} has frames of {codec.width}x{codec.height}, over the limit of 8K. Shrink it.")
        first = next(container.decode(stream), None)
        if first is None:
            raise RegardError(f"{path} holds no frames. Copy or record it again.")
        fps = float(stream.average_rate or stream.guessed_rate or 0)
        check_fps(f"The rate of {path}", fps)
        # FFmpeg shortens the duration of an AVI that was cut off, but not its count of frames.
        ticks = (container.format.name == "avi" and stream.frames) or stream.duration
        seconds = float(ticks * stream.time_base) if ticks else (container.duration or math.inf) / 1e6
        size = (first.width, first.height) if round(first.rotation / 90) % 2 else (first.height, first.width)
    return Video(path, fps, size, seconds)


class Timed(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def seconds(self) -> float: ...


def check_same_length(first: Timed, second: Timed, remedy: str) -> None:
    if abs(first.seconds - second.seconds) > SAME_LENGTH_SECONDS and math.isfinite(first.seconds + second.seconds):
        raise RegardError(
            f"{first.path} lasts {first.seconds:.1f} s and {second.path} {second.seconds:.1f} s, so their frames "
            f"cannot be paired by time. {remedy}"
        )
