"""`regard.impute` beside pytorch-grad-cam's imputer and a plain conjugate-gradient solve, on real photos.

Masks are the paper's seven fractions of two kinds of real map: Grad-CAM (blobs) and input x gradient (scattered).
"""

import argparse

import numpy as np
import torch
from harness import best_time, data_folder, print_machine
from pytorch_grad_cam.metrics.road import NoisyLinearImputer
from torch.nn.functional import pad

import regard
from regard.data.framing import Framing
from regard.data.images import InputSpec
from regard.faithfulness.ranking import removal_masks
from regard.faithfulness.settings import PAPER_FRACTIONS

TOLERANCE = 1e-3


def cases(model, side, count, method):
    photos = regard.open_images(data_folder("imagenet"))
    spec = InputSpec(Framing((side, side), side))
    images = np.stack([photos.load(i * len(photos) // count, spec).pixels for i in range(count)])
    # At 32 px ResNet-18's last layer has one position, so take an earlier one.
    maps = np.asarray(regard.explain(model, images, [method], layer="layer2" if side == 32 else None)[method])
    cuts = [("morf", p) for p in PAPER_FRACTIONS]
    tie_break = np.random.default_rng(0).permutation(side * side)
    return images.repeat(len(cuts), axis=0), np.concatenate([removal_masks(m, cuts, tie_break) for m in maps])


def peer(images, masks, noise=0.01):
    imputer = NoisyLinearImputer(noise)
    kept = torch.from_numpy(~masks).float()
    return np.stack([imputer(image, mask) for image, mask in zip(torch.from_numpy(images), kept, strict=True)])


def plain_cg(images, masks, *, steps=None, exact=None):
    """Runs `steps` iterations or, given the exact answer, returns how many it takes to come within the tolerance."""
    images, holes = torch.from_numpy(images), torch.from_numpy(masks)[:, None].float()

    def neighbors(x):
        """The [1, 2, 1] filter both ways, which is faster than conv2d. Its center cancels against `degree`."""
        x = pad(x, (1, 1, 1, 1))
        x = (x[..., :-2] + x[..., 2:]).add_(x[..., 1:-1], alpha=2)
        return (x[..., :-2, :] + x[..., 2:, :]).add_(x[..., 1:-1, :], alpha=2)

    def dot(a, b):
        return (a * b).sum((2, 3), keepdim=True).clamp_min(1e-30)

    degree = neighbors(torch.ones_like(images[:1]))
    x = images * (1 - holes) + holes * dot(images, 1 - holes) / dot(1 - holes, 1 - holes)
    direction = residual = holes * (neighbors(x) - degree * x)
    size = dot(residual, residual)
    for step in range(2000 if steps is None else steps):
        if exact is not None and np.abs(x.numpy() - exact).max() < TOLERANCE:
            return step
        change = holes * (degree * direction - neighbors(direction))
        length = size / dot(direction, change)
        x, residual = x + length * direction, residual - length * change
        size, before = dot(residual, residual), size
        direction = residual + size / before * direction
    return x


def compare(model, side, count, method):
    images, masks = cases(model, side, count, method)
    exact = peer(images, masks, noise=0)
    error = np.abs(regard.impute(images, masks, noise=0) - exact).max()
    ours = best_time(lambda: regard.impute(images, masks), 5)
    theirs = best_time(lambda: peer(images, masks), 1 if side > 224 else 2)
    line = (
        f"{side:4} px {method:8} {len(masks):4} masks: regard {1e3 * ours / len(masks):6.3f} ms, "
        f"grad-cam {1e3 * theirs / len(masks):7.1f} ms, {theirs / ours:4.0f}x; largest error {error:.1e}"
    )
    if side == 224:
        # One batch for each fraction, stopped by an oracle at no cost: the kindest set-up for the plain solve.
        plain, stride = 0.0, len(PAPER_FRACTIONS)
        for at in range(stride):
            batch = images[at::stride].copy(), masks[at::stride].copy()
            steps = plain_cg(*batch, exact=exact[at::stride])
            plain += best_time(lambda batch=batch, steps=steps: plain_cg(*batch, steps=steps), 2)
        line += f"; plain CG {1e3 * plain / len(masks):.1f} ms, {plain / ours:.1f}x"
    print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[32, 224, 448], choices=[32, 224, 448])
    print_machine()
    torch.set_flush_denormal(True)  # or the plain solve slows down on its smallest residuals
    resnet = regard.load_model("timm/resnet18.a1_in1k")
    for size in parser.parse_args().sides:
        for name in ("gradcam", "ixg"):
            compare(resnet, size, {32: 32, 224: 4, 448: 2}[size], name)
