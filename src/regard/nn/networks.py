"""The networks that regard trains, and that `load_model` rebuilds."""

import copy
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.framing import Framing
from regard.data.images import InputSpec
from regard.nn.backbone import Backbone, resized
from regard.nn.classifier import Classifier
from regard.nn.gaze_head import GAZE_SIDE, GazeHead, as_density, unit_range

_BACKBONE_STRIDE = 32
_MOST_SHARED = 0.4  # of a window's area with an earlier one of its size, which is an IoU of 0.25


@dataclass(frozen=True)
class Architecture:
    kind: str  # plain, fusion, zoom or gaze
    backbone: str
    size: int  # of the whole view
    mean: tuple[float, ...]
    std: tuple[float, ...]
    interpolation: str
    stretch: bool = False  # whether photos are stretched to a square rather than cropped
    classes: tuple[str, ...] = ()
    frozen: bool = False  # a frozen backbone serves both branches of a fusion network
    centered: bool = False  # the control that always looks at the center
    windows: tuple[float, ...] = ()  # zoom: each window's side, as a share of the input's
    mask_above: float | None = None  # fusion: makes the mask binary at this level
    gaze_sigma_px: float | None = None  # how fixations were drawn in training, which fusion must be given again
    gaze_weight: str | None = None

    @property
    def spec(self) -> InputSpec:
        """A zoom network takes twice the whole view's resolution, so that its windows hold real detail."""
        side = self.size * (2 if self.kind == "zoom" else 1)
        return InputSpec(Framing((side, side), (side, side) if self.stretch else side, self.interpolation))

    def build(self, backbone: Backbone) -> "Network":
        return {"plain": PlainNet, "fusion": FusionNet, "zoom": ZoomNet, "gaze": GazeNet}[self.kind](self, backbone)


class Network(nn.Module):
    """Takes normalized images."""

    def __init__(self, architecture: Architecture, backbone: Backbone) -> None:
        super().__init__()
        self.architecture, self.backbone = architecture, backbone

    def with_preprocessing(self, name: str | None = None) -> Classifier:
        design: Any = self.architecture
        framing = vars(design.spec.framing)
        return Classifier(self, design.mean, design.std, **framing, classes=design.classes, outputs="logits", name=name)


class GazeNet(Network):
    def __init__(self, architecture: Architecture, backbone: Backbone) -> None:
        super().__init__(architecture, backbone)
        self.gaze_head = GazeHead(backbone.channels, backbone.depths)

    def forward(self, images: Tensor) -> Tensor:
        return self.gaze_head(self.backbone(images)[0]).exp()


class PlainNet(Network):
    def __init__(self, architecture: Architecture, backbone: Backbone) -> None:
        super().__init__(architecture, backbone)
        self.head = nn.Linear(backbone.width, len(architecture.classes))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images)[1])


def center_map(side: int) -> Tensor:
    """A log density that peaks at the center."""
    squares = torch.linspace(-2, 2, side) ** 2
    return (-(squares[:, None] + squares) / 2).flatten().log_softmax(dim=0).view(side, side)


class GuidedNet(Network):
    """Looks at the whole image, predicts where a person would look, and then looks again."""

    head: nn.Linear

    def __init__(self, architecture: Architecture, backbone: Backbone) -> None:
        super().__init__(architecture, backbone)
        self.gaze_head = None if architecture.centered else GazeHead(backbone.channels, backbone.depths)

    def branches(self) -> dict[str, Backbone]:
        """Each view's name and backbone, in the order that they run."""
        raise NotImplementedError

    def second_views(self, images: Tensor, maps: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def joined(self, outputs: list[tuple[Tensor, Tensor]], maps: Tensor) -> Tensor:
        """From each view's grid and pooled features to (N, V, D), each of which the head classifies."""
        raise NotImplementedError

    def summary(self, grid: Tensor, pooled: Tensor) -> Tensor:
        """What the head reads of the whole view."""
        return pooled

    def boxes(self, images: Tensor) -> Tensor:
        """Where each view lies in the input: (N, views, 4) of left, top, right and bottom."""
        return torch.tensor([0, 0, images.shape[3], images.shape[2]]).expand(len(images), len(self.branches()), 4)

    def whole_view(self, images: Tensor) -> Tensor:
        return resized(images, self.architecture.size)

    def predict_gaze(self, grid: Tensor) -> Tensor:
        """A log density."""
        if self.gaze_head is None:
            return center_map(GAZE_SIDE).to(grid.device).expand(len(grid), -1, -1)
        # Learning gaze must not bend the features that classify; an explanation, though, follows every path.
        return self.gaze_head(grid.detach() if self.training else grid)

    def view_logits(self, images: Tensor, known: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(N, V, classes) logits and the predicted log density. `known` maps stand in for it, unless blank."""
        first, *others = self.branches().values()
        grid, whole = first(self.whole_view(images))
        log_density = self.predict_gaze(grid)
        maps = known_or_predicted(known, (log_density.detach() if self.training else log_density).exp())
        views = self.second_views(images, maps)
        outputs = [(grid, whole), *(backbone(view) for backbone, view in zip(others, views, strict=True))]
        return self.head(self.joined(outputs, maps)), log_density

    def forward(self, images: Tensor, known: Tensor | None = None) -> Tensor:
        return self.view_logits(images, known)[0].mean(dim=1)


def known_or_predicted(known: Tensor | None, predicted: Tensor) -> Tensor:
    if known is None:
        return predicted
    enlarged = functional.interpolate(predicted[:, None], known.shape[1:], mode="bilinear")[:, 0]
    return torch.where(known.flatten(1).any(dim=1)[:, None, None], known, enlarged)


class FusionNet(GuidedNet):
    """The Knowledge Fusion Network: a second backbone sees the image multiplied by the gaze map."""

    def __init__(self, architecture: Architecture, backbone: Backbone) -> None:
        super().__init__(architecture, backbone)
        self.gaze_backbone = None if architecture.frozen else copy.deepcopy(backbone)
        self.head = nn.Linear(2 * backbone.width, len(architecture.classes))

    def branches(self) -> dict[str, Backbone]:
        return {"image": self.backbone, "gaze": self.gaze_backbone or self.backbone}

    def second_views(self, images: Tensor, maps: Tensor) -> list[Tensor]:
        design = self.architecture
        mask = unit_range(functional.interpolate(maps[:, None], images.shape[2:], mode="bilinear")[:, 0])[:, None]
        mask = mask if design.mask_above is None else (mask > design.mask_above).to(mask)
        # The mask applies to the pixels, so it fades a normalized image to black rather than to zero.
        black = -(images.new_tensor(design.mean) / images.new_tensor(design.std))[:, None, None]
        return [black + (images - black) * mask.to(images)]

    def joined(self, outputs: list[tuple[Tensor, Tensor]], maps: Tensor) -> Tensor:
        return torch.cat([pooled for _, pooled in outputs], dim=1)[:, None]


def _cropped(images: Tensor, boxes: Tensor) -> Tensor:
    return torch.stack([image[:, y0:y1, x0:x1] for image, (x0, y0, x1, y1) in zip(images, boxes.tolist(), strict=True)])


class ZoomNet(GuidedNet):
    """Crops the windows that hold the most predicted gaze from the full-resolution input. All views share one head."""

    def __init__(self, architecture: Architecture, backbone: Backbone) -> None:
        super().__init__(architecture, backbone)
        self.head = nn.Linear(backbone.channels, len(architecture.classes))

    def branches(self) -> dict[str, Backbone]:
        zooms = (f"zoom{number + 1}" for number in range(len(self.architecture.windows)))
        return dict.fromkeys(["whole", *zooms], self.backbone)

    def windows(self, maps: Tensor, shape: torch.Size) -> Tensor:
        """(N, windows, 4) boxes in an input of this shape. Windows of one size keep apart."""
        density, boxes = as_density(maps.detach()).cpu(), []
        extent = torch.tensor([shape[1], shape[0]])
        for share, repeats in groupby(self.architecture.windows):
            cells, sides = max(1, round(share * GAZE_SIDE)), (share * extent).round().long()
            # Large windows move in coarser steps through the center, so runs often share their cached features.
            step = 2 if share >= 0.5 else 1
            first = (GAZE_SIDE - cells) // 2 % step
            mass = functional.avg_pool2d(density[:, None, first:, first:], cells, stride=step).flatten(1)
            places = torch.cartesian_prod(*[torch.arange(first, GAZE_SIDE - cells + 1, step)] * 2).flip(1)
            for _ in repeats:
                best = places[mass.argmax(dim=1)]
                shared = (cells - (places - best[:, None]).abs()).clamp_min(0).prod(dim=2)
                mass = mass.masked_fill(shared > _MOST_SHARED * cells**2, -1)
                corner = torch.minimum(best * extent // GAZE_SIDE, extent - sides)
                boxes.append(torch.cat([corner, corner + sides], dim=1))
        return torch.stack(boxes, dim=1)

    def zoomed(self, crops: Tensor) -> Tensor:
        """A window stays at the input's resolution, but is no larger than the whole view, nor too small to pass."""
        return resized(crops, min(max(crops.shape[2], _BACKBONE_STRIDE), self.architecture.size))

    def second_views(self, images: Tensor, maps: Tensor) -> list[Tensor]:
        return [self.zoomed(_cropped(images, boxes)) for boxes in self.windows(maps, images.shape[2:]).unbind(dim=1)]

    def joined(self, outputs: list[tuple[Tensor, Tensor]], maps: Tensor) -> Tensor:
        """Within a window, each position weighs as much as it is looked at."""
        density, features = as_density(maps)[:, None], [self.summary(*outputs[0])]
        for (grid, _), boxes in zip(outputs[1:], self.windows(maps, density.shape[2:]).unbind(dim=1), strict=True):
            weights = functional.adaptive_avg_pool2d(_cropped(density, boxes), (grid.shape[2], grid.shape[3])) + 1e-12
            features.append((grid * (weights / weights.sum(dim=(2, 3), keepdim=True)).to(grid)).sum(dim=(2, 3)))
        stacked = torch.stack(features, dim=1)
        return stacked * (stacked.abs() + 1e-3).rsqrt()  # a square root, so that no few strong features decide

    def summary(self, grid: Tensor, pooled: Tensor) -> Tensor:
        return grid.mean(dim=(2, 3))

    @torch.no_grad()
    def boxes(self, images: Tensor) -> Tensor:
        maps = self.predict_gaze(self.backbone(self.whole_view(images))[0]).exp()
        return torch.cat([super().boxes(images)[:, :1], self.windows(maps, images.shape[2:])], dim=1)
