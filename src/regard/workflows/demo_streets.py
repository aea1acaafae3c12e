"""What the tour needs to show `regard drive attend` with no download: simulated streets, and their detector."""

from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from regard.data.framing import Shape
from regard.data.seeds import stream
from regard.data.streets import COLORS, draw_street
from regard.driving.attend.detector import Detector

_STRIDE = 4


def write_streets(folder: Path, count: int, seed: int = 0) -> tuple[Path, Path]:
    """The folders of frames and of heatmaps."""
    folders = folder / "simulated-streets", folder / "simulated-gaze"
    for number in range(count):
        for into, image in zip(folders, draw_street(stream(seed, "street", number)), strict=True):
            into.mkdir(parents=True, exist_ok=True)
            image.save(into / f"{number:03}.png")
    return folders


def _boxes(features: Tensor, _: Shape) -> list[np.ndarray]:
    return [
        np.array(
            [
                (*(_STRIDE * edge for edge in (x.start, y.start, x.stop, y.stop)), 1.0, kind)
                for kind, strength in enumerate(frame)
                for y, x in ndimage.find_objects(ndimage.label(strength > 0)[0])
            ]
        )
        for frame in features.cpu().numpy()
    ]


def color_detector() -> Detector:
    """Its two features are how far red, and blue, exceed green."""
    colors = nn.Conv2d(3, 2, 1)
    weights = torch.tensor([[1.0, -1, 0], [0, -1, 1]])[..., None, None]
    colors.load_state_dict({"weight": weights, "bias": torch.full((2,), -0.25)})
    module = nn.Sequential(nn.AvgPool2d(_STRIDE), colors, nn.ReLU())
    return Detector(module, "2", _boxes, size=128, classes=list(COLORS), name="a detector of colors")
