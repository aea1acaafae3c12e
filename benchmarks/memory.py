"""Peak memory of `regard audit` on 500 and on 5,000 image files at 224 px, and how long `regard --help` takes.

Run it on Linux or macOS. The files are crops of real photos, and the model is small so that it hides no growth.
"""

import tempfile
from pathlib import Path

import numpy as np
from harness import REGARD, best_time, data_folder, print_machine, run_measured
from PIL import Image

MODEL = """
import torch
from torch import nn

def build():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10))
"""


def write_crops(folder, count):
    folder.mkdir()
    random = np.random.default_rng(0)
    photos = sorted(data_folder("imagenet").glob("*/*"))
    for first, path in enumerate(photos):
        photo = Image.open(path).convert("RGB").resize((320, 320))
        for number in range(first, count, len(photos)):
            left, top = random.integers(0, 96, 2)
            photo.crop((left, top, left + 224, top + 224)).save(folder / f"{number}.jpg")


def peak_megabytes(root, count):
    write_crops(root / str(count), count)
    command = [*REGARD, "audit", f"{root}/model.py:build", root / str(count), "-o", root / f"audit-{count}"]
    options = ["--mean", "0.5", "--std", "0.25", "--methods", "gradcam", "--no-controls"]
    figures, _ = run_measured([*command, *options])
    print(f"{count:,} images: {figures['megabytes']:,.0f} MB, {figures['seconds']:.0f} s", flush=True)
    return figures["megabytes"]


print_machine()
print(f"regard --help: {best_time(lambda: run_measured([*REGARD, '--help']), 5):.2f} s")
with tempfile.TemporaryDirectory() as scratch:
    (Path(scratch) / "model.py").write_text(MODEL)
    small, large = (peak_megabytes(Path(scratch), count) for count in (500, 5000))
print(f"ratio {large / small:.2f}")
