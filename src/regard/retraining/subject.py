"""From what the user names as the model to the labelled images, the learner, and the classifier to explain."""

import copy
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from regard.data.framing import Shape
from regard.data.images import ImageSet
from regard.data.labels import class_indices
from regard.data.results import RESULT_FILE, Progress, read_result
from regard.data.splits import with_saved_splits
from regard.errors import RegardError
from regard.nn.backbone import Backbone, published_settings
from regard.nn.classifier import Classifier, evaluating
from regard.nn.devices import pick_device
from regard.nn.loading import load_model
from regard.nn.networks import Architecture, PlainNet
from regard.nn.probe import PROBE_SCHEDULE
from regard.nn.runner import Runner
from regard.nn.small import FROM_SCRATCH
from regard.nn.training import FINE_TUNING, Schedule
from regard.nn.user_code import names_code
from regard.retraining.examples import LabelledStock
from regard.retraining.learners import Learner, scratch_learner, scratch_schedule, untrained_copy
from regard.retraining.stock import Stock, own_spec


@dataclass(frozen=True)
class ModelChoice:
    """The options of `regard.retrain` that say what is trained, and how."""

    model: Any = "small"
    freeze: bool = False
    size: int | Shape | None = None
    resize: int | Shape | None = None
    epochs: int | None = None
    batch_size: int | None = None
    lr: float | None = None
    schedule: Schedule | None = None
    device: str = "auto"


class Subject(NamedTuple):
    data: LabelledStock
    learner: Learner
    trained: Classifier | None  # without one, the learner's network for whole images is explained


def open_subject(images: ImageSet, choice: ModelChoice, wanted: Any, seed: int, progress: Progress | None) -> Subject:
    name = os.fspath(choice.model) if isinstance(choice.model, str | os.PathLike) else ""
    on_disk = bool(name) and Path(name).expanduser().exists()

    def labelled(spec: Any, model: Classifier | None = None) -> LabelledStock:
        stock = Stock(images, spec, wanted, progress)
        classes, labels = class_indices(images, stock.labels)
        if model is not None:
            classes, labels = _outputs(model, stock)
        return LabelledStock(stock, classes, labels, seed)

    device, trained = pick_device(choice.device), None
    if name in FROM_SCRATCH:
        data = labelled(own_spec(images, choice.size, choice.resize))
        learner = scratch_learner(name, data.stock.spec, data.classes, len(data.split.train), device)
    elif name and not on_disk and not names_code(name) and ("/" not in name or name.startswith("timm/")):
        design = _published_design(name, choice)
        data = labelled(design.spec)
        learner = _on_backbone(replace(design, classes=tuple(data.classes)), True, choice.freeze, device)
    else:
        trained = _trained_model(choice, name)
        folder = Path(name).expanduser()
        saved = read_result(folder, "train")["settings"] if on_disk and (folder / RESULT_FILE).is_file() else None
        images = with_saved_splits(images, folder) if saved else images
        if images.splits and "unused" in images.splits:
            wanted = np.intersect1d(
                np.flatnonzero(np.array(images.splits) != "unused"), range(len(images)) if wanted is None else wanted
            )
        data = labelled(trained.spec, trained)
        learner = _like(trained, saved, choice.freeze, len(data.split.train))
    if choice.freeze and not learner.pretrained:
        raise RegardError("--freeze needs a pretrained backbone. Name one, as in --model timm/resnet18.a1_in1k.")
    learner = learner.scheduled(choice.schedule, epochs=choice.epochs, batch_size=choice.batch_size, lr=choice.lr)
    return Subject(data, learner, trained)


def _trained_model(choice: ModelChoice, name: str) -> Classifier:
    if isinstance(choice.model, Classifier) and choice.size is None and choice.resize is None:
        return choice.model
    return load_model(choice.model, size=choice.size, resize=choice.resize, device=choice.device if name else None)


def _outputs(model: Classifier, stock: Stock) -> tuple[tuple[str, ...], np.ndarray]:
    """The model's classes, and each image's among them."""
    with evaluating(model):
        runner = Runner(model, stock.images)
    labels = np.full(len(stock.images), -1)
    labels[stock.rows] = [runner.label_index(label) for label in stock.labels.values()]
    return tuple(runner.class_names or map(str, range(runner.outputs))), labels


def _published_design(name: str, choice: ModelChoice) -> Architecture:
    if choice.resize is not None or isinstance(choice.size, tuple):
        raise RegardError("A backbone takes square center crops. Leave out --resize, and give --size as one number.")
    published = published_settings(name)
    size = choice.size or published.input_size[-1]
    return Architecture("plain", name, size, tuple(published.mean), tuple(published.std), published.interpolation)


def _like(trained: Classifier, saved: dict[str, Any] | None, freeze: bool, images: int) -> Learner:
    """A model from `regard train` starts where it started. Any other starts from nothing."""
    if saved is None:
        return Learner(trained.name, lambda: untrained_copy(trained), replace(scratch_schedule(images), lr=1e-3))
    design: Any = trained.module.architecture
    if design.kind != "plain":
        raise RegardError(
            f"{trained.name} looks twice, guided by gaze, which retraining cannot repeat. Save its maps with `regard "
            f"explain`, and pass them with --maps and --model {design.backbone} --size {design.spec.framing.size[0]}."
        )
    return _on_backbone(design, saved["pretrained"], freeze or saved["freeze"], trained.device)


def _on_backbone(design: Architecture, pretrained: bool, freeze: bool, device: torch.device) -> Learner:
    make: Callable[[], Backbone] = lambda: Backbone(design.backbone, design.size, pretrained=pretrained)  # noqa: E731
    start = make() if pretrained else None

    def build() -> Classifier:
        network = PlainNet(design, make() if start is None else copy.deepcopy(start)).eval()
        return network.to(device, memory_format=torch.channels_last).with_preprocessing(design.backbone)  # type: ignore[call-overload]

    return Learner(design.backbone, build, PROBE_SCHEDULE if freeze else FINE_TUNING, pretrained, freeze)
