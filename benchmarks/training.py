"""The share of a GAT step spent on choosing windows, and the share of an epoch spent on loading data, on CUB."""

import tempfile

import numpy as np
import timm
import torch
from harness import best_time, data_folder, print_machine

import regard
from regard.data.framing import Framing
from regard.data.images import InputSpec
from regard.gaze import open_gaze
from regard.guidance.windows import gaze_windows

print_machine()
cub = regard.open_images(data_folder("cub"))
gaze = open_gaze(data_folder("cub/gha"), cub)
positions = gaze.locate(cub)
model = timm.create_model("resnet18", num_classes=30).to(memory_format=torch.channels_last)


def window_share(side, count):
    samples = [cub.load(50 * n, InputSpec(Framing((side, side), side))) for n in range(count)]
    images = torch.from_numpy(np.stack([sample.pixels for sample in samples]))
    maps = torch.from_numpy(np.stack([gaze.on_input(positions[sample.index], sample) for sample in samples]))
    labels = torch.zeros(count, dtype=torch.long)
    step = best_time(lambda: regard.gat_loss(model, images, regard.GazeCrops()(images, maps), labels).backward(), 2)
    windows = best_time(lambda: gaze_windows(maps))
    print(f"{side} px, {count} images: windows {1e3 * windows:.1f} ms of a {step:.2f} s step, {windows / step:.2%}")


window_share(112, 16)
window_share(448, 2)
few = cub.subset(at for at, label in enumerate(cub.labels) if label < "003")
for guide in ("none", "gat"):
    with tempfile.TemporaryDirectory() as out:
        last = regard.train(few, out, gaze=gaze, guide=guide, epochs=2, size=112).history.iloc[-1]
    print(f"guide {guide}, 112 px: loading takes {last['loading_seconds'] / last['seconds']:.1%} of an epoch")
