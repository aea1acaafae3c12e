"""The demo: a pretrained ResNet-18 on the photographs that scikit-image ships."""

import os
from dataclasses import replace
from importlib.resources import files

from regard.data.images import ImageSet
from regard.data.layouts import open_images
from regard.data.results import Progress
from regard.workflows.audit import audit
from regard.workflows.audit_result import Audit

MODEL = "timm/resnet18.a1_in1k"
PHOTOS = (
    *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "clock_motion.png"),
    *("coffee.png", "coins.png", "gravel.png", "motorcycle_left.png", "rocket.jpg"),
)


def sample_photos() -> ImageSet:
    photos = open_images([str(files("skimage") / "data" / name) for name in PHOTOS])
    return replace(photos, name="scikit-image's photographs")


def demo(out: str | os.PathLike[str], *, overwrite: bool = False, progress: Progress | None = None) -> Audit:
    return audit(MODEL, sample_photos(), out, steps=16, overwrite=overwrite, progress=progress)
