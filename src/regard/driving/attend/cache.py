"""What the detector saw in each frame, kept on disk. Files are named by content, so old and new never mix."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError, safe_open
from torch import Tensor

from regard.data.files import replacing, save_jpeg, write_text
from regard.data.photos import open_photo
from regard.data.results import Progress, plain
from regard.data.seeds import digest
from regard.driving.attend.clips import Clip, Footage, Moment
from regard.driving.attend.looking import Looker
from regard.errors import RegardError, UnreadableImageError
from regard.nn.gaze_head import unit_range
from regard.nn.saved import save_weights
from regard.nn.user_code import describe_code

_LAYOUT = 1  # raise it when the same inputs would give other files
_THUMBNAIL = (384, 384)


class Entry(NamedTuple):
    """One cached frame."""

    id: str
    time: float
    height: int
    width: int
    pixels: str  # digests, which name its files
    gaze: str
    clip: Clip


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "regard" / "attend"


class FrameCache:
    def __init__(self, root: str | os.PathLike[str] | None, looker: Looker) -> None:
        detector, self.looker = looker.detector, looker
        fingerprint = digest(_LAYOUT, plain(detector.describe()), detector.code, describe_code(detector.decode))
        self.folder = (default_cache() if root is None else Path(root).expanduser()) / fingerprint

    def path(self, key: str, suffix: str = ".safetensors") -> Path:
        return self.folder / key[:2] / (key + suffix)

    def fill(self, footage: Footage, progress: Progress | None = None) -> tuple[list[Entry], dict[str, str]]:
        """Every frame that has gaze, in order, and why any clip was left out. Only new frames meet the detector."""
        entries, skipped = list[Entry](), dict[str, str]()
        for done, clip in enumerate(footage.clips, 1):
            try:
                entries += self._entries(clip)
            except UnreadableImageError as error:
                skipped[clip.name] = str(error)
            if progress:
                progress(done, len(footage.clips))
        if not entries:
            why = next(iter(skipped.values()), "Its gaze maps are all blank. Check them.")
            raise RegardError(f"No frame of {footage.name} can be used. {why}")
        return entries, skipped

    def _entries(self, clip: Clip) -> list[Entry]:
        index = self.path(clip.stamp(), ".json")
        with suppress(FileNotFoundError, ValueError, TypeError):  # a missing or damaged index is written again
            entries = [Entry._make([*row, clip]) for row in json.loads(index.read_bytes())]
            if all(self.path(entry.pixels).exists() and self.path(entry.gaze).exists() for entry in entries):
                return entries
        entries = []

        def unseen() -> Iterator[tuple[str, np.ndarray]]:
            for moment in clip.read():
                if np.ptp(moment.gaze):
                    entries.append(entry := self._note(moment, clip))
                    if not self.path(entry.pixels).exists():
                        yield entry.pixels, moment.pixels

        for key, pixels, sight in self.looker.watch(unseen()):
            small = Image.fromarray(pixels)
            small.thumbnail(_THUMBNAIL)
            with replacing(self.path(key, ".jpg")) as draft:
                save_jpeg(small, draft, 80)
            arrays = {"features": sight.features.contiguous(), "objects": torch.from_numpy(sight.objects)}
            save_weights(arrays, self.path(key))
        write_text(index, json.dumps([entry[:-1] for entry in entries]))
        return entries

    def _note(self, moment: Moment, clip: Clip) -> Entry:
        gaze = unit_range(torch.tensor(moment.gaze)).half()
        if not self.path(key := digest(gaze.numpy())).exists():
            save_weights({"gaze": gaze}, self.path(key))
        height, width, _ = moment.pixels.shape
        return Entry(moment.id, moment.time, height, width, digest(moment.pixels), key, clip)

    def _read(self, key: str, name: str) -> Tensor:
        try:
            with safe_open(self.path(key), "pt") as file:
                return file.get_tensor(name)
        except SafetensorError as error:
            raise RegardError(f"The cached file {self.path(key)} is damaged. Delete it and run again.") from error

    def features(self, entry: Entry) -> Tensor:
        return self._read(entry.pixels, "features")

    def objects(self, entry: Entry) -> np.ndarray:
        return self._read(entry.pixels, "objects").numpy()

    def gaze(self, entries: Sequence[Entry]) -> Tensor:
        return torch.stack([self._read(entry.gaze, "gaze") for entry in entries]).float()

    def thumbnail(self, entry: Entry) -> Image.Image:
        return open_photo(self.path(entry.pixels, ".jpg"))
