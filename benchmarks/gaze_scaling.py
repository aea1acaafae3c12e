"""Time and memory of reading and comparing gaze, on CUB-GHA and on ten copies of it under new image names."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from harness import best_time, data_folder, print_machine

from regard.data.framing import WHOLE
from regard.gaze import GazeReference, open_gaze, read_fixations

SHAPE = (224, 224)
COMPARED = 30


def measure(file):
    made = {}
    reading = best_time(lambda: made.update(gaze=open_gaze(file)), 1)
    preparing = best_time(lambda: made.update(reference=GazeReference(made["gaze"])), 1)
    gaze, reference = made.values()
    maps = {"noise": np.random.default_rng(0).normal(size=SHAPE).astype(np.float32)}
    comparing = best_time(lambda: [reference.compare(image, SHAPE, WHOLE, maps) for image in gaze.ids[:COMPARED]], 2)
    tracemalloc.start()
    open_gaze(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"{len(gaze.fixations):,} fixations on {len(gaze):,} images: read in {reading:.1f} s (peak {peak >> 20} MiB), "
        f"reference in {preparing:.1f} s, {comparing / COMPARED * 1e3:.0f} ms to compare an image"
    )


if __name__ == "__main__":
    print_machine()
    table = read_fixations(data_folder("cub/gha")).to_frame().round(1)
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            copied = pd.concat(table.assign(image=f"{copy}-" + table["image"]) for copy in range(copies))
            copied.to_csv(Path(folder, "gaze.csv"), index=False)
            measure(Path(folder, "gaze.csv"))
