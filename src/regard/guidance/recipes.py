"""What to train: the variants, their settings, and the paper's presets."""

from dataclasses import dataclass, fields, replace
from typing import Any

from regard.errors import RegardError, check_choice, check_count
from regard.guidance.mixing import MIXES
from regard.guidance.windows import CXR_WINDOWS, WindowPlan
from regard.nn.backbone import published_settings
from regard.nn.networks import Architecture
from regard.nn.probe import PROBE_SCHEDULE
from regard.nn.training import FINE_TUNING, NEW_LAYER_BOOST, Schedule

_KINDS = {"zoom": "zoom", "kfn": "fusion", "kfn-predicted": "fusion", "gat+kfn": "fusion", "gat": "plain"}
UNGUIDED = ("none", "equal-compute", *MIXES)
GUIDES = (*_KINDS, *UNGUIDED)
ZOOM_WINDOWS = (0.7, 0.5, 0.25)
_SIZE_STEP = 16


@dataclass(frozen=True)
class Variant:
    """A guide and the maps that it follows, written as in "zoom" or "zoom:boxes"."""

    guide: str
    source: str = "gaze"

    @classmethod
    def parse(cls, text: str) -> "Variant":
        guide, _, source = (part.strip() for part in text.partition(":"))
        check_choice("guide", guide.lower(), GUIDES)
        if source and guide.lower() in UNGUIDED:
            raise RegardError(f"{guide} follows no maps. Leave out ':{source}'.")
        return cls(guide.lower(), source or "gaze")

    def __str__(self) -> str:
        return self.guide if self.source == "gaze" else f"{self.guide}:{self.source}"

    @property
    def follows_maps(self) -> bool:
        return self.guide in _KINDS

    @property
    def tests_with_maps(self) -> bool:
        """Whether it is given the maps of validation and test images, as the paper's KFN is."""
        return self.guide in ("kfn", "gat+kfn")


@dataclass(frozen=True)
class Recipe:
    model: str = "timm/resnet18.a1_in1k"
    pretrained: bool = True
    freeze: bool = False
    size: int | None = None
    stretch: bool = False
    schedule: Schedule = FINE_TUNING
    new_layer_boost: float = NEW_LAYER_BOOST  # of the classifier
    flip: bool = False
    color_jitter: float = 0.0  # of brightness and contrast
    smallest_crop: float = 0.8  # of the photo's shorter side
    crops: WindowPlan = WindowPlan()
    epochs_without_crops: int = 1
    fusion_epochs: int | None = None  # of KFN after GAT
    windows: tuple[float, ...] = ZOOM_WINDOWS
    map_threshold: float | None = None  # GAT ignores a map up to this level, and KFN's mask becomes binary there
    gaze_weight: str | None = None
    folds: int | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            check_count("The size", self.size, 32, 2048)
        if not self.freeze:
            self.schedule.check_for_batch_norm()
        if not 0 < len(self.windows) <= 8 or not all(0.1 <= share <= 1 for share in self.windows):
            raise RegardError(f"Zoom takes up to 8 windows of 0.1 to 1 of the image's side, not {self.windows}.")

    def architecture(self, variant: Variant | None, classes: tuple[str, ...] = ()) -> Architecture:
        """Without a variant, that of a gaze predictor."""
        published = published_settings(self.model)
        size = self.size or published.input_size[-1]
        kind = "gaze" if variant is None else _KINDS.get(variant.guide, "plain")
        if variant and variant.guide == "equal-compute":
            views = [1 if published.fixed_input_size else min(2 * share, 1) ** 2 for share in self.windows]
            size = _SIZE_STEP * round(size * (1 + sum(views)) ** 0.5 / _SIZE_STEP)
        return Architecture(
            kind,
            self.model,
            size,
            tuple(published.mean),
            tuple(published.std),
            published.interpolation,
            stretch=self.stretch,
            classes=classes,
            frozen=self.freeze,
            centered=variant is not None and variant.source == "center" and kind != "plain",
            windows=self.windows if kind == "zoom" else (),
            mask_above=self.map_threshold if kind == "fusion" else None,
        )


_PAPER = Recipe(new_layer_boost=1.0, smallest_crop=1.0, fusion_epochs=20)
PRESETS = {
    "cub": replace(
        _PAPER,
        model="timm/resnet50.tv_in1k",
        size=448,
        schedule=Schedule(150, 6, 1e-3, "sgd", 1e-4, drops=(50, 100)),
        flip=True,
        color_jitter=0.2,
    ),
    "cxr-eye": replace(
        _PAPER,
        model="timm/efficientnet_b0.ra_in1k",
        size=224,
        stretch=True,
        schedule=Schedule(60, 32, 5e-4, "adam", drops=(50,)),
        crops=CXR_WINDOWS,
        epochs_without_crops=2,
        map_threshold=0.3,
        gaze_weight="count",
        folds=5,
    ),
}


def make_recipe(preset: str | None, **given: Any) -> Recipe:
    """A preset or the defaults, with every option that is not None laid over it."""
    if preset is not None:
        check_choice("preset", preset, PRESETS)
    recipe = Recipe() if preset is None else PRESETS[preset]
    for name in given:
        check_choice("option", name, [*(field.name for field in fields(Recipe)), "epochs", "batch_size", "lr"])
    given = {name: value for name, value in given.items() if value is not None}
    timing = {name: given.pop(name) for name in ("epochs", "batch_size", "lr") if name in given}
    if "crops" in given:
        given["crops"] = replace(recipe.crops, counts=tuple(given["crops"]))
    if "windows" in given:
        given["windows"] = tuple(sorted(given["windows"], reverse=True))
    if "epochs" in timing and recipe.fusion_epochs:
        given["fusion_epochs"] = min(recipe.fusion_epochs, timing["epochs"])
    if given.get("freeze"):
        if given.get("flip"):
            raise RegardError("--freeze trains on features that are computed once, so it cannot flip. Leave one out.")
        recipe = replace(recipe, schedule=PROBE_SCHEDULE, flip=False, color_jitter=0.0, smallest_crop=1.0)
    schedule = replace(given.pop("schedule", recipe.schedule), **timing)
    return replace(recipe, schedule=schedule, **given)
