"""`regard.road` beside pytorch-grad-cam's ROADCombined, and beside the bare model on as many images."""

import argparse

import numpy as np
import torch
from harness import best_time, data_folder, print_machine
from pytorch_grad_cam.metrics.road import ROADCombined
from pytorch_grad_cam.utils.model_targets import ClassifierOutputSoftmaxTarget

import regard


def peer(module, inputs, maps, classes):
    """The mean gap, which is twice ROADCombined."""
    scaled = maps / maps.max(axis=(1, 2), keepdims=True)
    targets = [ClassifierOutputSoftmaxTarget(int(target)) for target in classes]
    metric = ROADCombined(percentiles=[10, 30, 50, 70, 90])
    batches = (slice(start, start + 8) for start in range(0, len(inputs), 8))
    return 2 * np.concatenate([metric(inputs[at], scaled[at], targets[at], module) for at in batches]).mean()


def main(count):
    print_machine()
    model = regard.load_model("timm/resnet18.a1_in1k")
    photos = regard.open_images(data_folder("imagenet"))
    images = np.stack([photos.load(i * len(photos) // count, model.spec).pixels for i in range(count)])
    maps = regard.explain(model, images, ["gradcam"])
    inputs = model.normalize(torch.from_numpy(images))

    def ours():
        return regard.road(model, images, maps, controls=False).summary.loc["gradcam", "gap"]

    def theirs():
        gap = peer(model.module, inputs, np.asarray(maps["gradcam"]), maps["gradcam"].targets)
        print(f"gap: regard {ours_gap:.3f}, twice ROADCombined {gap:.3f}")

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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=16)
    main(parser.parse_args().images)
