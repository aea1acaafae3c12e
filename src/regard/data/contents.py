"""Recognizes an image from one run to another, whatever size and crop each model gave it."""

from pathlib import Path

import numpy as np
from PIL import Image

from regard.data.arrays import to_numpy
from regard.data.images import ImageSet
from regard.data.seeds import digest


def content_digest(images: ImageSet, position: int) -> str:
    """Of the image's file, or of its values where it has none."""
    source = images.fetch(position)[0]
    if isinstance(source, Path):
        return digest(source.read_bytes())
    return digest(np.asarray(source) if isinstance(source, Image.Image) else to_numpy(source))
