"""The ROAD paper's CIFAR-10 experiment. Stop it at any time; running it again continues.

python benchmarks/cifar.py OUT [--full] [--seeds N] [--figure FILE.svg] [--only retrain|leakage|costs]
Start it several times at once to share the work among cores or GPUs.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock
from harness import data_folder, print_machine, save_figure

import regard
from regard.cli.terminal import staged_progress

METHODS = [base + kind for base in ("ig", "gb") for kind in ("", "-sg", "-sq", "-var")]
PAPER_FRACTIONS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
# The dissertation's table D.2, for MoRF against LeRF and for retraining against none.
PAPER = {
    "MoRF against LeRF, not retrained": (
        ("none", "morf"),
        ("none", "lerf"),
        {"mean": 0.01, "linear": 0.58, "gain": -0.07},
    ),
    "MoRF against LeRF, retrained": (("each", "morf"), ("each", "lerf"), {"mean": -0.01, "linear": 0.61}),
    "Retrained against not, MoRF": (("each", "morf"), ("none", "morf"), {"mean": 0.15, "linear": 0.84}),
    "Retrained against not, LeRF": (("each", "lerf"), ("none", "lerf"), {"mean": 0.09, "linear": 0.94}),
    "Retrained against fine-tuned once, MoRF": (("each", "morf"), ("once", "morf"), dict.fromkeys(["mean", "linear"])),
    "Retrained against fine-tuned once, LeRF": (("each", "lerf"), ("once", "lerf"), dict.fromkeys(["mean", "linear"])),
    "Retrained against another seed, MoRF": (("each", "morf"), ("each", "morf"), dict.fromkeys(["mean", "linear"])),
    "Retrained against another seed, LeRF": (("each", "lerf"), ("each", "lerf"), dict.fromkeys(["mean", "linear"])),
}


class Size:
    def __init__(self, full, seeds=None):
        self.fractions = PAPER_FRACTIONS if full else (0.3, 0.5, 0.7)
        self.limits = (50_000, 10_000) if full else (8_000, 2_000)
        self.seeds = seeds or (5 if full else 1)
        self.gain_epochs, self.detector_steps = (100, 20_000) if full else (None, 300)
        self.explaining = {} if full else {"steps": 8, "samples": 8}
        schedule = regard.Schedule(40, 64, 0.01, "sgd", drops=(10, 20, 30))
        self.learner = {"model": "scratch-resnet18", "schedule": schedule} if full else {}


def cifar10(size):
    parts = [np.load(data_folder("cifar10") / f"{name}.npz") for name in ("train", "test")]
    counts = [len(part["labels"]) for part in parts]
    if any(count < limit for count, limit in zip(counts, size.limits, strict=True)):
        raise SystemExit(f"This size takes {size.limits} training and test images, but the files hold {tuple(counts)}.")
    images, labels = (
        np.concatenate([part[name][:limit] for part, limit in zip(parts, size.limits, strict=True)])
        for name in ("images", "labels")
    )
    splits = np.repeat(["train", "test"], size.limits).tolist()
    opened = regard.open_images(images).with_labels(labels)
    return replace(opened, name="CIFAR-10", class_names=parts[0]["classes"].tolist(), splits=splits)


def trained_gain(data, size, out):
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".gain.lock"):
        if not (out / "gain" / "result.json").exists():
            regard.fit_gain(data, out / "gain", epochs=size.gain_epochs)
    return regard.load_gain(out / "gain")


def retrained(data, size, out, gain, progress=None):
    fills = ["mean", "linear"]
    return regard.retrain(
        data,
        out / "retrain",
        methods=METHODS,
        preset="paper",
        retraining={"each": fills, "once": fills, "none": [*fills, gain]},
        fractions={"each": size.fractions, "once": size.fractions},
        controls=False,
        seeds=size.seeds,
        overwrite=True,
        progress=progress,
        **size.explaining,
        **size.learner,
    )


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}")


def print_consistency(result):
    found = result.matrix
    rows = [
        (name, fill, paper, found.loc[(first[0], fill, first[1]), (second[0], fill, second[1])])
        for name, (first, second, papers) in PAPER.items()
        for fill, paper in papers.items()
        if (second[0], fill, second[1]) in found.index
    ]
    print(f"\nAccuracy on whole images: {result.road.whole_accuracy:.1%}")
    show(
        "Consistency",
        pd.DataFrame(rows, columns=["pair", "fill", "paper", "ours"]).set_index(["pair", "fill"]).dropna(subset="ours"),
    )
    half = result.curves.query("retraining == 'each' and order == 'morf' and fraction == 0.5")
    show(
        "Retrained without the top half of the pixels", half.pivot(index="imputer", columns="method", values="accuracy")
    )


def print_leakage(data, size, out, maps, gain, progress):
    shared = {"fractions": size.fractions, "detector_steps": size.detector_steps, "progress": progress}
    found = regard.leakage(
        data, out / "leakage", maps=maps, imputer=["zero", "mean", "linear", gain], **shared, **size.learner
    )
    show("Accuracy from masks alone", found.masks.pivot(index="method", columns="fraction", values="mask_accuracy"))
    print(f"Whole images: {found.info['image_accuracy']:.1%}")
    errors = {"default detector, noise 0.01": found.detection}
    for detector, fills in (("default", ["linear"]), ("paper", ["zero", "linear"])):
        noisier = {"imputer": fills, "noise": 0.05, "fill_detector": detector}
        more = regard.leakage(data, out / f"noisier-{detector}", **noisier, **shared)
        errors[f"{detector} detector, noise 0.05"] = more.detection
    tables = {name: each.pivot(index="imputer", columns="fraction", values="error") for name, each in errors.items()}
    show("The detector's error", pd.concat(tables))


def print_costs(data, size, maps, gain):
    """As in the paper, for one method in MoRF order. Run this with nothing else on the machine."""
    routes = {"each": ["mean", "linear"], "once": "linear", "none": ["mean", "linear", gain]}
    with tempfile.TemporaryDirectory() as folder:
        options = {"retraining": routes, "orders": "morf", "fractions": size.fractions, "controls": False}
        show("Costs", regard.retrain(data, folder, maps={"ig": maps["ig"]}, **options, **size.learner).costs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--full", action="store_true", help="the paper's size, which needs a GPU")
    parser.add_argument("--only", choices=["retrain", "leakage", "costs"], help="costs run only when asked for")
    parser.add_argument("--seeds", type=int, help="how often each network is trained")
    parser.add_argument("--figure", type=Path, help="where to save the consistency matrix")
    asked = parser.parse_args()
    size = Size(asked.full, asked.seeds)
    data = cifar10(size)
    print_machine()
    gain = trained_gain(data, size, asked.out)
    print(pd.DataFrame(gain.info["errors"]).round(4).to_string(index=False))
    with staged_progress() as progress:
        result = retrained(data, size, asked.out, gain, progress)
        print_consistency(result)
        if asked.figure:
            save_figure(result.plot_consistency(), asked.figure)
        show("Costs of this run", result.costs)
        if asked.only in (None, "leakage"):
            print_leakage(data, size, asked.out, result.maps, gain, progress)
    if asked.only == "costs":
        print_costs(data, size, result.maps, gain)


if __name__ == "__main__":
    main()
