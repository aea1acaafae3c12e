"""Turns frames into what the network takes at each step. Training and `run` both see through this."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from regard.data.video import Frame, Video, open_video
from regard.driving.maneuver import flow
from regard.driving.maneuver.factorized import FrameMoments
from regard.driving.maneuver.flow_files import FlowFiles, frame_number, holds_flow
from regard.driving.maneuver.network import Anticipator
from regard.errors import RegardError

Source = Video | FlowFiles

WORKING_HEIGHT = 288  # frames are shrunk to this as they are decoded
_BLANK_BELOW = 2  # the range of levels in a frame that shows nothing


def open_source(path: Path, stream: str, method: str, fps: float | None) -> Source:
    if stream == "road" and method == "precomputed":
        return FlowFiles(path, fps)
    if stream == "road" and holds_flow(path):
        raise RegardError(f"{path} holds flow, not frames. Name the video, or fit with --flow precomputed.")
    return open_video(path, fps)


def frames_at(source: Source, times: Iterable[float]) -> Iterator[Frame]:
    height, width = source.size
    scale = min(1, WORKING_HEIGHT / height)
    return source.at(times, (round(height * scale), max(1, round(width * scale))))


def _is_blank(pixels: np.ndarray) -> bool:
    return all(np.ptp(pixels[..., channel]) <= _BLANK_BELOW for channel in range(3))


class Senses:
    """None stands for a step that is missing: its frame is blank, or there is no earlier frame to measure flow from."""

    def __init__(self, network: Anticipator) -> None:
        self._network, self.design = network, network.design
        if "road" in self.design.streams and self.design.flow != "precomputed":
            self._estimate = flow.dis() if self.design.flow == "dis" else flow.raft(network.device)
        self.restart()

    def restart(self) -> None:
        self._earlier: tuple[int, np.ndarray] | None = None
        self._flow: Tensor | None = None

    def blank(self, stream: str) -> Tensor:
        """Zeros in the shape of one step."""
        if stream == "road":
            return torch.zeros(2, *self.design.flow_size, dtype=torch.half)
        if isinstance(self._network.eye, FrameMoments):
            return torch.zeros(self._network.eye.width)
        return torch.zeros(3, *self.design.cabin_size, dtype=torch.uint8)

    @torch.no_grad()
    def cabin(self, frames: Sequence[np.ndarray], *, mirrored: bool = False) -> list[Tensor | None]:
        left, top, right, bottom = self.design.crop
        height, width = frames[0].shape[:2]
        area = np.s_[int(top * height) : int(bottom * height) or 1, int(left * width) : int(right * width) or 1]
        small = np.stack([flow.resized(frame[area], self.design.cabin_size) for frame in frames])
        pixels = torch.from_numpy(small).permute(0, 3, 1, 2).to(self._network.device)
        seen = self._network.eye(pixels.flip(-1) if mirrored else pixels).cpu()
        return [None if _is_blank(frame) else each for frame, each in zip(small, seen, strict=True)]

    def road(self, frame: Frame, fps: float) -> Tensor | None:
        """The (2, H, W) flow that leads up to this frame. A video slower than the steps repeats its last flow."""
        number, earlier, size = frame_number(frame.time, fps), self._earlier, self.design.flow_size
        if earlier and earlier[0] == number:
            return self._flow
        is_given = self.design.flow == "precomputed"
        small = flow.resized(frame.pixels, size if is_given else self.design.flow_measured_at)
        self._earlier, self._flow = (None if not is_given and _is_blank(small) else (number, small)), None
        if earlier and self._earlier:
            if not is_given:
                small = flow.per_second(self._estimate(earlier[1], small), (number - earlier[0]) / fps, size)
            self._flow = torch.from_numpy(small).permute(2, 0, 1).half()
        return self._flow
