"""Simulated streets of red and blue squares, where people look at the red ones, and a detector of squares."""

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import nn

import regard
from regard.data.video_writer import writing_video

HEIGHT, WIDTH, SIDE = 72, 128, 12


class SquareFinder(nn.Module):
    """`passes` counts the frames that any copy's backbone has seen."""

    passes = 0

    def __init__(self, gain=10.0):
        super().__init__()
        self.backbone = nn.Sequential(nn.AvgPool2d(4), nn.Conv2d(3, 4, 1, bias=False), nn.BatchNorm2d(4), nn.ReLU())
        self.backbone[1].weight.data = (
            gain * torch.tensor([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1]])[..., None, None]
        )

    def forward(self, images):
        SquareFinder.passes += len(images)
        self.backbone(images)
        return images


def decode(images, shape):
    found = []
    for red, _, blue in images.numpy():
        rows = [
            (x.start, y.start, x.stop, y.stop, 0.9, kind)
            for kind, color in enumerate((red, blue))
            for y, x in ndimage.find_objects(ndimage.label(color > 0.6)[0])
        ]
        found.append(np.array(rows))
    return found


def detector(gain=10.0):
    return regard.Detector(SquareFinder(gain), "backbone", decode, size=64, classes=["red", "blue"], name="squares")


def scene(seed):
    """The pixels, the gaze from 0 to 255, and the red square's left and top."""
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 40, (HEIGHT, WIDTH, 3), dtype=np.uint8)
    lefts, tops = 12 + 40 * random.permutation(3) + random.integers(-4, 5, 3), random.integers(10, 50, 3)
    for left, top, color in zip(lefts, tops, [(255, 0, 0), (0, 0, 255), (0, 0, 255)], strict=True):
        pixels[top : top + SIDE, left : left + SIDE] = color
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5 - SIDE / 2
    gaze = 255 * np.exp(-((x - lefts[0]) ** 2 + (y - tops[0]) ** 2) / (2 * 6**2))
    return pixels, gaze.astype(np.uint8), (lefts[0], tops[0])


def save(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_photos(root, seeds):
    for seed in seeds:
        for folder, pixels in zip(("photos", "gaze"), scene(seed), strict=False):
            save(pixels, root / folder / f"{seed}.png")
    return root / "photos", root / "gaze"


def write_clip(path, frames, fps):
    """Each frame is shown for a third of a second."""
    with writing_video(path, fps) as add:
        for pixels in np.repeat(frames, fps // 3, axis=0):
            add(pixels)


def letterboxed(gaze):
    return np.pad(gaze, ((12, 12), (0, 0)))


def write_bdd_a(root, counts, frames=6):
    """Gaze videos have bars, and another frame rate than the camera's."""
    for part, (split, count) in enumerate(counts.items()):
        for video in range(100 * part, 100 * part + count):
            pixels, gaze, _ = zip(*(scene((video, step)) for step in range(frames)), strict=True)
            write_clip(root / split / "camera_videos" / f"{video}.mp4", pixels, 12)
            write_clip(root / split / "gazemap_videos" / f"{video}_pure_hm.mp4", list(map(letterboxed, gaze)), 9)
    return root
