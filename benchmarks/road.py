"""`regard.road` beside pytorch-grad-cam's ROADCombined, and beside the bare model on as many images."""

import argparse

import numpy as np
import torch
from harness import best_time, data_folder, print_machine
from pytorch_grad_cam.metrics.road import ROADCombined
from pytorch_grad_cam.utils.model_targets import ClassifierOutputSoftmaxTarget

import regard

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--images", type=int, default=16)
count = parser.parse_args().images

print_machine()
model = regard.load_model("timm/resnet18.a1_in1k")
photos = regard.open_images(data_folder("imagenet"))
images = np.stack([photos.load(i * len(photos) // count, model.spec).pixels for i in range(count)])
maps = regard.explain(model, images, ["gradcam"])
inputs = model.normalize(torch.from_numpy(images))


def ours():
    return regard.road(model, images, maps, controls=False).summary.loc["gradcam", "gap"]


def theirs():
    values = np.asarray(maps["gradcam"])
    scaled = values / values.max(axis=(1, 2), keepdims=True)
    targets = [ClassifierOutputSoftmaxTarget(int(target)) for target in maps["gradcam"].targets]
    metric = ROADCombined(percentiles=[10, 30, 50, 70, 90])
    halves = [
        metric(inputs[i : i + 8], scaled[i : i + 8], targets[i : i + 8], model.module) for i in range(0, count, 8)
    ]
    print(f"gap: regard {ours_gap:.3f}, twice ROADCombined {2 * np.concatenate(halves).mean():.3f}")


@torch.no_grad()
def classify(batch_size):
    for batch in inputs.repeat(10, 1, 1, 1).split(batch_size):
        model.module(batch)


ours_gap = ours()
regard_time, peer_time = best_time(ours), best_time(theirs, 1)
bare_time = min(best_time(lambda size=size: classify(size), 1) for size in (4, 8, 32))
print(f"{count} images, 5 fractions, 2 orders: regard.road {regard_time:.2f} s")
print(f"ROADCombined {peer_time:.1f} s: {peer_time / regard_time:.1f}x")
print(f"the unoptimized model alone, at its best batch size, {bare_time:.2f} s: {bare_time / regard_time:.2f}x")
