"""Maps that never saw the model. An explanation must beat them all to say anything about it."""

import numpy as np
from scipy.ndimage import sobel

from regard.data.framing import Shape, resample
from regard.data.images import Sample
from regard.data.seeds import stream
from regard.faithfulness.ranking import removal_masks

CONTROLS = ("random", "smooth-random", "center", "edges")
_BLOB_GRID = (7, 7)  # as coarse as a CNN's Grad-CAM at 224 px


def control_map(name: str, sample: Sample, seed: int) -> np.ndarray:
    if name == "center":
        down, across = (np.arange(side, dtype=np.float32) - np.float32(side - 1) / 2 for side in sample.shape)
        return -np.hypot(down[:, None], across)
    if name == "edges":
        grey = sample.pixels.mean(axis=0)
        return np.hypot(sobel(grey, 0), sobel(grey, 1))
    random = stream(seed, sample.key, "controls")
    scattered = random.random(sample.shape, np.float32)  # the blobs' draws follow these in the stream
    return scattered if name == "random" else resample(random.standard_normal(_BLOB_GRID, np.float32), sample.shape)


def random_mask(shape: Shape, random: np.random.Generator) -> np.ndarray:
    """Any share of the pixels, at any grain from single pixels to large blobs: what explanations' masks are like."""
    grain = 1 if random.random() < 1 / 3 else max(1.0, min(shape) / 4) ** random.random()
    grid = random.standard_normal([int(np.ceil(side / grain)) for side in shape], np.float32)
    cut = ("morf", random.uniform(0.05, 0.95))
    return removal_masks(resample(grid, shape), [cut], np.arange(shape[0] * shape[1]))[0]
