"""A fitted model: a detector, a head and a threshold. Its folder holds the head, and names the detector."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from regard.data.results import RESULT_FILE, plain, read_result
from regard.driving.attend.detector import from_transformers, load_detector
from regard.driving.attend.heads import AttentionHead, design_head
from regard.driving.attend.looking import Looker
from regard.driving.attend.scores import OBJECT_COLUMNS, box_maxima
from regard.errors import RegardError
from regard.nn.devices import pick_device
from regard.nn.saved import load_weights

FIT = "drive attend fit"


class Attention(NamedTuple):
    """Where a driver would look in one frame."""

    time: float
    pixels: np.ndarray
    map: np.ndarray  # (36, 64), from 0 to 1, over the whole frame
    objects: pd.DataFrame  # left, top, right, bottom (in pixels), confidence, class, score, attended


@dataclass(frozen=True)
class AttentionModel:
    looker: Looker
    head: AttentionHead
    confidence: float  # that a detection needs
    threshold: float  # that an attended object's score exceeds
    baseline_threshold: float

    def watch(self, frames: Iterable[tuple[float, np.ndarray]], *, live: bool = True) -> Iterator[Attention]:
        """Follow (seconds, (H, W, 3) uint8 RGB) frames, such as a camera's. No result depends on a later frame.

        Unless `live`, a GPU waits for a batch of frames, which is faster for a file.
        """
        seen: deque[tuple[float, Tensor]] = deque()
        for time, pixels, sight in self.looker.watch(frames, live=live):
            while seen and not 0 < time - seen[0][0] <= self.head.design.seconds:
                seen.popleft()
            seen.append((time, sight.features))
            with torch.no_grad():
                values = self.head(self.head.stack([self.head.design.steps(seen)]))[0].cpu().numpy()
            yield Attention(time, pixels, values, self.objects(sight.objects, values, pixels.shape, self.threshold))

    def objects(self, found: np.ndarray, values: np.ndarray, shape: tuple[int, ...], threshold: float) -> pd.DataFrame:
        """A `Sight`'s confident objects on a frame of this shape, scored by a map."""
        found = found[found[:, 4] >= self.confidence]
        scores = box_maxima(values, found).astype(float)
        corners = found[:, :4] * np.tile(shape[1::-1], 2)
        columns = [*corners.T, found[:, 4].astype(float), self.looker.detector.class_names(found[:, 5])]
        named = dict(zip(OBJECT_COLUMNS, columns, strict=True))
        return pd.DataFrame(named | {"score": scores, "attended": scores > threshold})

    def describe(self) -> dict[str, Any]:
        return {
            "detector": self.looker.detector.describe(),
            "head": asdict(self.head.design),
            "channels": self.head.channels,
            **{name: getattr(self, name) for name in ("confidence", "threshold", "baseline_threshold")},
        }


def load_attention(folder: str | os.PathLike[str], *, detector: Any = None, device: str = "auto") -> AttentionModel:
    """Open what `fit_attention` wrote. A detector that is not on the Hugging Face hub must be given again."""
    folder = Path(folder).expanduser()
    result = read_result(folder, FIT)
    try:
        saved, known = result["model"], result["model"]["detector"]
        head = AttentionHead(_design(**saved["head"]), saved["channels"], len(known["layers"]))
        cuts = [float(saved[name]) for name in ("confidence", "threshold", "baseline_threshold")]
        name, published, layers = known["name"], known["published"], known["layers"]
        size = tuple(known["size"]) if isinstance(known["size"], list) else known["size"]
    except (KeyError, TypeError, ValueError) as error:
        raise RegardError(f"{folder / RESULT_FILE} does not describe a model. Restore it, or fit again.") from error
    load_weights(head, folder)
    if detector is None and not published:
        raise RegardError(f"{folder} was fitted with {name}, which it does not hold. Pass --detector.")
    # A name in a result is only ever downloaded: code runs only where the user names it.
    found = load_detector(from_transformers(name, layers) if detector is None else detector, size=size, layers=layers)
    now = plain(found.describe())
    if changed := [key for key in ("weights", "mean", "std") if now[key] != known.get(key)]:
        raise RegardError(
            f"{found.name} differs in its {' and '.join(changed)} from the detector that {folder} was fitted with, "
            f"{name}. Pass that one with --detector, or fit again."
        )
    looker = Looker(found, pick_device(device))
    return AttentionModel(looker, head.to(looker.device).eval(), *cuts)


def _design(kind: str, grid: list[int] | None, history: int, rate: float | None) -> Any:
    return design_head(kind, grid, history if kind == "grid-lstm" else None, rate)
