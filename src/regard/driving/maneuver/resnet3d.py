"""The paper's cabin network: a 3D ResNet with the layout, and the weights' names, of Hara et al."""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.errors import RegardError

FRAMES_SEEN = 16
_CROP_SCALES = (1.0, 0.84, 0.71)
_KINETICS_MEAN = (114.7748, 107.7354, 99.475)  # on levels of 0 to 255, which are not scaled
_KINETICS_CLASSES = 400


def inflate(module: nn.Module) -> nn.Module:
    """Give every layer a time axis. Kernels are spread evenly over it, so a still clip reads as its one frame does."""
    if isinstance(module, nn.Conv2d):
        side, stride = module.kernel_size[0], module.stride[0]
        strides = (1 if module.in_channels == 3 else stride, stride, stride)
        deep = nn.Conv3d(module.in_channels, module.out_channels, side, strides, side // 2, 1, module.groups, False)
        deep.load_state_dict({"weight": module.weight[:, :, None].expand_as(deep.weight) / side})
        return deep
    if isinstance(module, nn.BatchNorm2d):
        norm = nn.BatchNorm3d(module.num_features, module.eps)
        norm.load_state_dict(module.state_dict())
        return norm
    if isinstance(module, nn.MaxPool2d):
        return nn.MaxPool3d(3, 2, 1)
    for name, child in module.named_children():
        setattr(module, name, inflate(child))
    return module


class ResNet3d(nn.Module):
    """From (N, T, 3, H, W) levels of 0 to 255 to a vector. Training sees a random part of each clip."""

    def __init__(self, resnet: Any, *, kinetics: bool) -> None:
        super().__init__()
        settings = resnet.pretrained_cfg
        scales = (_KINETICS_MEAN, (1, 1, 1)) if kinetics else (settings["mean"], settings["std"])
        self.scales: Tensor
        self.register_buffer("scales", torch.tensor(scales).view(2, 3, 1, 1, 1) * (1 if kinetics else 255))
        self.resnet: Any = inflate(resnet)
        self.width = resnet.num_features
        if kinetics:  # as in the paper; inflated kernels have yet to learn motion, so they all train
            self.resnet.requires_grad_(False).layer4.requires_grad_(True)

    def forward(self, frames: Tensor) -> Tensor:
        spread = torch.linspace(0, frames.shape[1] - 1, FRAMES_SEEN).round().long()
        clips = frames[:, spread].transpose(1, 2).float()
        if self.training:
            clips = torch.stack([_random_crop(clip) for clip in clips])
        return self.resnet.forward_features((clips - self.scales[0]) / self.scales[1]).mean(dim=(2, 3, 4))

    def load_kinetics(self, path: Path) -> None:
        remedy = "Use Hara et al.'s Kinetics-400 checkpoint of this depth, such as resnet-50-kinetics.pth."
        if not path.is_file():
            raise RegardError(f"There is no checkpoint {str(path)!r}. Check the path.")
        try:
            saved = torch.load(path, "cpu", weights_only=True)
            weights = {name.removeprefix("module."): value for name, value in saved.get("state_dict", saved).items()}
            # Later checkpoints, with other classes, also scale their pixels in another way.
            classes = len(weights.pop("fc.bias"))
            self.resnet.load_state_dict({name: value for name, value in weights.items() if name != "fc.weight"})
        except (pickle.UnpicklingError, EOFError, RuntimeError, AttributeError, KeyError) as error:
            raise RegardError(f"{path.name} does not hold just the weights of this 3D ResNet. {remedy}") from error
        if classes != _KINETICS_CLASSES:
            raise RegardError(f"{path.name} was trained on {classes} classes. {remedy}")


def _random_crop(clip: Tensor) -> Tensor:
    size, scale = clip.shape[-2:], _CROP_SCALES[int(torch.randint(len(_CROP_SCALES), ()))]
    for axis, side in zip((-2, -1), size, strict=True):
        kept = round(side * scale)
        clip = clip.narrow(axis, int(torch.randint(side - kept + 1, ())), kept)
    return functional.interpolate(clip, size, mode="bilinear")
