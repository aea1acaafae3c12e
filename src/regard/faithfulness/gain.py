"""`Gain`: a trained generator as an imputer."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from regard.data.results import read_result
from regard.data.seeds import digest
from regard.errors import RegardError
from regard.faithfulness.impute import impute
from regard.faithfulness.imputers import USUAL_SPANS
from regard.faithfulness.tensor_fills import per_image
from regard.nn.devices import pick_device
from regard.nn.gain_networks import Generator
from regard.nn.saved import load_weights
from regard.nn.transfer import upload

_CPU_PIXELS_AT_ONCE, _GPU_IMAGES_AT_ONCE = 2**17, 64


class Gain:
    """A trained GAIN imputer.

    Pass it, or its folder, wherever an imputer is taken. `info` is what its result.json says.
    """

    __name__ = "gain"

    def __init__(self, generator: Generator, info: dict[str, Any]) -> None:
        self._generator, self.info = generator.eval(), info
        self.fingerprint = digest(*(weights.cpu().numpy() for weights in generator.state_dict().values()))

    def __repr__(self) -> str:
        return f"Gain(trained on {self.info['images']['name']})"

    def __call__(self, images: Any, removed: Any) -> Any:
        return impute(images, removed, imputer=self)

    def fill_in_place(self, images: np.ndarray, removed: np.ndarray, spans: np.ndarray, keys: np.ndarray) -> None:
        images[:] = self.fill_tensors(torch.from_numpy(images), torch.tensor(removed), spans, keys).numpy()

    @torch.no_grad()
    def fill_tensors(self, images: Tensor, removed: Tensor, spans: np.ndarray, keys: np.ndarray) -> Tensor:
        channels, holes = self.info["architecture"]["channels"], removed[:, None]
        if (images.shape[1], channels) == (1, 3):  # grey images are trained on as color ones too
            colored = self.fill_tensors(images.repeat(1, 3, 1, 1), removed, spans, keys)
            return torch.where(holes, colored.mean(dim=1, keepdim=True), images)
        if images.shape[1] != channels:
            raise RegardError(
                f"This GAIN fills images of {channels} channels, not of {images.shape[1]}. Train one on these images."
            )
        if not np.isin(spans, USUAL_SPANS).all():
            raise RegardError("GAIN fills [0, 1] or whole-number pixels, not normalized ones. Normalize afterwards.")
        device, scales = next(self._generator.parameters()).device, per_image(spans, images)
        step = max(1, _CPU_PIXELS_AT_ONCE // removed[0].numel()) if device.type == "cpu" else _GPU_IMAGES_AT_ONCE
        made = []
        for part in (slice(start, start + step) for start in range(0, len(images), step)):
            distinct, owners = np.unique(keys[part], return_inverse=True)
            drawn = [np.random.default_rng(key).standard_normal(images.shape[1:], np.float32) for key in distinct]
            noise = upload(np.stack(drawn), device)[upload(owners, device)]
            made.append(
                self._generator(upload(images[part] / scales[part], device), upload(holes[part], device), noise)
            )
        return torch.where(holes, torch.cat(made).to(images).clamp_(0, 1).mul_(scales), images)


def load_gain(folder: str | os.PathLike[str], *, device: str = "auto") -> Gain:
    """Open the imputer that `fit_gain` wrote to a folder."""
    path = Path(folder).expanduser()
    info = read_result(path, "gain")
    generator = Generator(**info["architecture"])
    load_weights(generator, path)
    return Gain(generator.to(pick_device(device), memory_format=torch.channels_last), info)  # type: ignore[call-overload]
