"""Features of a frozen backbone, each computed once."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from regard.data.files import replacing
from regard.data.layouts import open_images
from regard.data.results import Progress
from regard.data.seeds import digest
from regard.data.shared_work import Job, share
from regard.nn.backbone import Backbone
from regard.nn.classifier import Classifier
from regard.nn.runner import Runner

Make = Callable[[np.ndarray], Tensor]

_MOST_PARTS = 256


class _Flat(nn.Module):
    """A backbone's two outputs as one, which `Runner` can check and speed up like any classifier's."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, images: Tensor) -> Tensor:
        grid, pooled = self.backbone(images)
        return torch.cat([pooled, grid.permute(0, 2, 3, 1).flatten(1)], dim=1)


class FrozenFeatures:
    """Keeps features in `folder`, where variants, seeds and processes share them and a killed run finds them."""

    def __init__(self, backbone: Backbone, size: int, folder: Path) -> None:
        self.backbone, self._size, self._folder = backbone.eval(), size, folder
        example = np.random.default_rng(0).standard_normal((1, 3, size, size), np.float32)
        self._runner = Runner(Classifier(_Flat(backbone).eval(), outputs="logits"), open_images(example), passes=10**6)
        self._rows: dict[tuple[bool, bool], dict[Hashable, np.ndarray]] = {}

    def get(
        self,
        keys: Sequence[Hashable],
        make: Make,
        progress: Progress | None,
        *,
        grids: bool = False,
        half: bool = False,
    ) -> list[np.ndarray]:
        """A row for each key: its pooled features, then its grid if asked. `make` gives the inputs by position.

        `half` stores float16, for grids that are only averaged.
        """
        known = self._rows.setdefault((grids, half), {})
        missing = np.array([at for at, key in enumerate(keys) if key not in known])
        if len(missing):
            path = self._file([keys[at] for at in missing], grids, half)
            if not path.exists():
                self._extract(path, missing, make, progress, grids, "<f2" if half else "<f4")
            known |= zip([keys[at] for at in missing], np.asarray(np.load(path, mmap_mode="r")), strict=True)
        return [known[key] for key in keys]

    def _file(self, *about: object) -> Path:
        return self._folder / f"features-{digest(self._size, *about)}.npy"

    def _extract(
        self, path: Path, positions: np.ndarray, make: Make, progress: Progress | None, grids: bool, dtype: str
    ) -> None:
        """In parts that processes share. They end as one file, since each file that is read from stays open."""
        first, largest = make(positions[:1]), float(np.finfo(dtype).max)
        step = max(1, self._runner.batch_size((first.shape[2], first.shape[3])) // len(first))
        size = step * -(-len(positions) // (step * _MOST_PARTS))
        parts = {start: self._file(path.name, start, size) for start in range(0, len(positions), size)}

        def computed(start: int) -> Iterator[np.ndarray]:
            for at in range(start, min(start + size, len(positions)), step):
                chosen = positions[at : at + step]
                found = self._runner.infer(make(chosen))
                found = (found if grids else found[:, : self.backbone.width]).reshape(len(chosen), -1)
                yield found.clamp(-largest, largest).to("cpu", torch.half if dtype == "<f2" else torch.float).numpy()
                if progress:
                    progress(at + len(chosen), len(positions))

        def write_part(start: int) -> None:
            if not path.exists():  # another process may have joined the parts, and removed them
                _write_rows(parts[start], computed(start), len(positions[start : start + size]))

        def join() -> None:
            _write_rows(path, map(np.load, parts.values()), len(positions))
            for part in parts.values():
                part.unlink()

        share([Job([part], partial(write_part, start)) for start, part in parts.items()], self._folder / "locks")
        share([Job([path], join)], self._folder / "locks")

    def _stacked(self, rows: Sequence[np.ndarray], part: slice) -> Tensor:
        return torch.from_numpy(np.stack([row[part] for row in rows])).to(self._runner.model.device).float()

    def pooled(self, rows: Sequence[np.ndarray], views: int = 1) -> Tensor:
        """(N, views, D) from what `get` returned."""
        return self._stacked(rows, slice(views * self.backbone.width)).view(len(rows), views, -1)

    def grids(self, rows: Sequence[np.ndarray]) -> Tensor:
        flat = self._stacked(rows, slice(self.backbone.width, None))
        side = math.isqrt(flat.shape[1] // self.backbone.channels)
        return flat.view(len(rows), side, side, self.backbone.channels).permute(0, 3, 1, 2)


def _write_rows(path: Path, batches: Iterable[np.ndarray], count: int) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        for rows in batches:
            if not file.tell():
                header = {"descr": rows.dtype.str, "fortran_order": False, "shape": (count, rows.shape[1])}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(rows.tobytes())
