"""The teaching benchmark's tasks. Activations are cached in the work folder, so the model runs once on each."""

from dataclasses import replace

import numpy as np
from harness import data_folder

import regard
from regard.teaching.activations import Activations
from regard.teaching.capture import capture, select
from regard.teaching.concepts import Concepts
from regard.teaching.discovery import choose_concepts, discover

MODEL = "timm/resnet18.a1_in1k"
BIRDS = {f"birds {first}-{first + 3}": range(first, first + 4) for first in range(1, 29, 4)}
TUNING = ["birds 1-4", "birds 5-8", "birds 9-12"]
HELD_OUT = [*(name for name in BIRDS if name not in TUNING), "signs", "CIFAR-10"]
TASKS = [*TUNING, *HELD_OUT, "shapes"]
SEEDS = 5
ANIMALS = ["cat", "deer", "dog", "horse"]


def cifar_animals(per_class=(60, 100)):
    """The first animals of each class in the training and the test file."""
    images, labels, splits = [], [], []
    for split, count in zip(("train", "test"), per_class, strict=True):
        with np.load(data_folder("cifar10") / f"{split}.npz") as stored:
            pixels, names = stored["images"], stored["classes"][stored["labels"]]
        for animal in ANIMALS:
            images += list(pixels[names == animal][:count])
            labels, splits = labels + [animal] * count, splits + [split] * count
    return replace(regard.open_images(np.array(images), photos=True).with_labels(labels), splits=splits)


def selection(task, work):
    if task in BIRDS:
        return select(regard.open_images(data_folder("cub")), BIRDS[task])
    if task == "signs":
        return select(regard.open_images(data_folder("gtsrb")), None)
    if task == "CIFAR-10":
        return select(cifar_animals(), None)
    if not (work / "shapes" / "result.json").exists():
        regard.write_shapes(work / "shapes", per_class=150, overwrite=True)
    return select(regard.open_images(work / "shapes"), None)


def activations(task, work):
    path = work / f"{task}.npz"
    if not path.exists():
        capture(regard.load_model(MODEL), selection(task, work)).save(path)
    return Activations.load(path)


def concept_runs(task, work, preset=None):
    """Concepts from each seed, as `regard teach simulate` finds them: their number is chosen with the first."""
    paths = [work / f"{task} concepts {preset} {seed}.npz" for seed in range(SEEDS)]
    if not paths[-1].exists():
        found = activations(task, work)
        first = choose_concepts(found, preset=preset)[0]
        for seed, path in enumerate(paths):
            (discover(found, len(first), preset=preset, seed=seed) if seed else first).save(path)
    return [Concepts.load(path) for path in paths]
