"""ROAD beside ResNet-50's bare forward time, and training with mixed precision beside a plain float32 loop.

    python benchmarks/gpu.py [--device cuda] [--images 256] [--size 224]

Weights and images are generated, so nothing is downloaded. With `--device cpu` the code for GPUs runs on CPU tensors
at a tiny size, which checks the script and says nothing of speed.
"""

import argparse
from unittest.mock import patch

import numpy as np
import torch
from harness import best_time, print_machine
from torch.nn.functional import cross_entropy, interpolate
from torchvision.models import resnet50

import regard
from regard.faithfulness import imputers
from regard.faithfulness.settings import DEFAULT_FRACTIONS
from regard.nn.devices import pick_device
from regard.nn.training import fit

BATCH = 64


def timed(work, device):
    """The best of three runs, of which the first warms up. The clock stops when the device has finished."""

    def finished():
        work()
        getattr(torch, device.type).synchronize(device)

    return best_time(finished)


def smooth(count, channels, grid, side):
    return interpolate(torch.rand(count, channels, grid, grid), (side, side), mode="bilinear")


def time_road(images, device):
    count, side = len(images), images.shape[2]
    model = regard.Classifier(resnet50().eval(), mean=0.45, std=0.25).to(device)
    inputs = model.normalize(images)

    @torch.no_grad()
    def bare():
        for _ in range(2 * len(DEFAULT_FRACTIONS)):
            for batch in inputs.split(BATCH):
                model.module(batch)

    forward = timed(bare, device)
    print(f"ResNet-50 on {2 * len(DEFAULT_FRACTIONS) * count:,} images that are on the device: {forward:.3f} s")
    blobs = smooth(count, 1, 7, side)[:, 0].numpy()
    for kind, maps in {"blobs": blobs, "scattered": blobs * torch.randn(blobs.shape).numpy()}.items():
        for imputer in ("linear", "zero"):
            options = {"maps": maps, "controls": False, "imputer": imputer}
            seconds = timed(lambda options=options: regard.road(model, images.numpy(), **options), device)
            print(f"regard.road, {kind}, {imputer} fill: {seconds:.3f} s, {seconds / forward:.2f}x the forward time")
    pixels, removed = images.to(device), blobs > 0.5
    error = np.abs(regard.impute(pixels, removed).cpu().numpy() - regard.impute(images.numpy(), removed)).max()
    each = timed(lambda: regard.impute(pixels, removed), device) / count
    print(f"regard.impute: {1e3 * each:.3f} ms an image, at most {error:.1e} from the CPU's kernels")


class Classification:
    def __init__(self, images, labels):
        self.images, self.labels, self.dtype = images, labels, None

    def __len__(self):
        return len(self.images)

    def batch(self, positions, random):
        return self.images[positions], self.labels[positions]

    def loss(self, module, batch, epoch):
        logits = module(batch[0])
        self.dtype = logits.dtype
        return cross_entropy(logits, batch[1])

    def validate(self, module):
        return {}


def time_training(images, device):
    task = Classification(images.to(device), torch.randint(1000, (len(images),), device=device))
    network = resnet50().to(device, memory_format=torch.channels_last)
    history = fit(network, task, regard.Schedule(4, BATCH, 1e-4), seed=0)
    ours, dtype = len(task) / history["seconds"].min(), task.dtype
    optimizer = torch.optim.AdamW(network.train().parameters(), 1e-4)

    def plain():
        for batch in zip(task.images.split(BATCH), task.labels.split(BATCH), strict=True):
            optimizer.zero_grad()
            task.loss(network, batch, 0).backward()
            optimizer.step()

    theirs = len(task) / timed(plain, device)
    print(f"Training in {dtype}: {ours:,.1f} images a second; a plain float32 loop {theirs:,.1f}: {ours / theirs:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--images", type=int, help="256, or 2 on the CPU")
    parser.add_argument("--size", type=int, help="224, or 32 on the CPU")
    options = parser.parse_args()
    try:
        device = pick_device(options.device)
    except regard.RegardError as error:
        parser.error(str(error))
    if device.type not in ("cuda", "cpu"):
        parser.error("Only CUDA devices impute. Use cuda or cpu.")
    count, side = (256, 224) if device.type == "cuda" else (2, 32)
    print_machine()
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else "No GPU: these figures mean nothing")
    torch.manual_seed(0)
    images = smooth(options.images or count, 3, 28, options.size or side)
    with patch.object(imputers, "TENSOR_DEVICES", (device.type,)):
        time_road(images, device)
    time_training(images, device)


if __name__ == "__main__":
    main()
