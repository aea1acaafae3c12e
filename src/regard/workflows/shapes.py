"""Writes the synthetic shapes set."""

import os
from pathlib import Path

import pandas as pd

from regard.data.results import Progress, ResultFolder
from regard.data.seeds import stream
from regard.data.shapes import CLASSES, draw_shape
from regard.errors import check_count

GAZE_FILE = "simulated-gaze.csv"
_TEST_EVERY = 5


def write_shapes(
    out: str | os.PathLike[str],
    *,
    per_class: int = 300,
    size: int = 128,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Write `train/<class>/` and `test/<class>/` images, four to one, and simulated gaze on all of them."""
    check_count("The number of images in each class", per_class, 2 * _TEST_EVERY, 100_000)
    check_count("The size", size, 16, 2048)
    folder = ResultFolder(out, "data shapes")
    folder.claim(overwrite=overwrite, names=["train", "test", GAZE_FILE])
    folder.clear()
    rows = []
    for number in range(per_class):
        for label in CLASSES:
            name = f"{'train' if (number + 1) % _TEST_EVERY else 'test'}/{label}/{number:04}.png"
            image, fixations = draw_shape(label, size, stream(seed, label, number))
            image.save(folder.file(name), compress_level=1)
            rows += [(name, *fixation) for fixation in fixations]
        if progress:
            progress(number + 1, per_class)
    folder.write_table(GAZE_FILE, pd.DataFrame(rows, columns=["image", "viewer", "x", "y", "duration_ms"]))
    folder.finish(simulated=True, seed=seed, settings={"per_class": per_class, "size": size})
    return folder.path
