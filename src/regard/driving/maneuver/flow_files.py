"""Flow that another program computed: a folder of Middlebury .flo files, or one (N, H, W, 2) .npy file."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from regard.data.framing import Shape
from regard.data.photos import list_files
from regard.data.video import SAME_TIME, Frame, check_fps
from regard.data.words import numeric_order
from regard.driving.maneuver.flow import per_second
from regard.errors import RegardError

_FLO_HEADER = np.dtype([("tag", "S4"), ("width", "<i4"), ("height", "<i4")])
_UNKNOWN = 1e9  # Middlebury's mark for a pixel without flow


def holds_flow(path: Path) -> bool:
    return path.suffix.lower() == ".npy" or (path.is_dir() and bool(list_files(path, {".flo"})))


class FlowFiles:
    """Reads as a `Video` does. Field i leads from frame i to frame i + 1 in pixels, so it is known only at i + 1."""

    def __init__(self, path: Path, fps: float | None) -> None:
        if not path.exists() or not holds_flow(path):
            raise RegardError(f"{path} is no precomputed flow. Name a folder of .flo files or a .npy file.")
        if fps is None:
            raise RegardError(f"{path} does not say how fast its frames were taken. Pass --road-fps.")
        check_fps("--road-fps", fps)
        self.path, self.fps = path, fps
        self.files = tuple(sorted(list_files(path, {".flo"}), key=numeric_order)) if path.is_dir() else ()
        self._count = len(self.files or self._array())
        self.size: Shape = self._field(0).shape[:2]
        self.seconds = (self._count + 1) / fps

    def last_time(self) -> float:
        return self._count / self.fps

    def at(self, times: Iterable[float], size: Shape) -> Iterator[Frame]:
        for time in times:
            frame = frame_number(time, self.fps)
            if frame > self._count:
                return
            field = self._field(frame - 1) if frame else np.zeros((*size, 2), np.float32)
            yield Frame(time, per_second(np.where(np.abs(field) < _UNKNOWN, field, 0), 1 / self.fps, size))

    def _array(self) -> np.ndarray:
        try:
            fields = np.load(self.path, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise RegardError(f"{self.path} is damaged or cut off. Save it again with numpy.save.") from error
        if fields.ndim != 4 or fields.shape[3] != 2 or not fields.size or fields.dtype.kind != "f":
            raise RegardError(f"{self.path} holds {fields.dtype} {fields.shape}. Save floats shaped (N, H, W, 2).")
        return fields

    def _field(self, number: int) -> np.ndarray:
        if not self.files:  # mapped anew each time, so that the pages read so far do not pile up
            return self._array()[number].astype(np.float32)
        path = self.path / self.files[number]
        data = path.read_bytes()
        tag, width, height = np.frombuffer(data[:12].ljust(12), _FLO_HEADER)[0].item()
        if tag != b"PIEH" or min(width, height) < 1 or len(data) != 12 + 8 * width * height:
            raise RegardError(f"{path} is cut off or is no .flo file. Write it again.")
        return np.frombuffer(data, "<f4", offset=12).reshape(height, width, 2)


def frame_number(time: float, fps: float) -> int:
    return math.floor((time + SAME_TIME) * fps)
