"""A user's script. Its calls know nothing of launchers, and give the results of one process too."""

import json
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from toys import random_images, small_cnn

import regard

TINY = {"model": "test_resnet", "pretrained": False, "device": "cpu"}
# Plain SGD, since Adam turns rounding errors in vanishing gradients into whole steps.
SGD = {"schedule": regard.Schedule(2, 7, 3e-3, "sgd"), "flip": True, "color_jitter": 0.1}
COUNT = 11


def model():
    return regard.Classifier(small_cnn(), 0.5, 0.25)


def audit(shapes, out, progress=None):
    result = regard.audit(model(), random_images(COUNT), out, methods="ixg", batch_size=16, progress=progress)
    return {"images": list(result.road.images.index), "numbers": result.scores["probability"].tolist()}


def explain(shapes, out, progress=None):
    images = random_images(COUNT)
    options = {"methods": ["ixg", "ig-sg"], "samples": 2, "steps": 2, "batch_size": 2}
    info = regard.save_explanations(model(), images, out, progress=progress, **options)
    with np.load(out / "ig-sg.npz") as saved:
        return {"images": [info["files"], saved["ids"].tolist()], "numbers": saved["maps"].ravel().tolist()}


def train(shapes, out, progress=None, **options):
    gaze = shapes / "simulated-gaze.csv"
    result = regard.train(shapes, out, gaze=gaze, progress=progress, **TINY | options)
    weights = [np.abs(values).mean().item() for values in load_file(out / "model.safetensors").values()]
    numbers = [*result.history["loss"], *result.history["val_loss"], *result.predictions["confidence"], *weights]
    return {"images": [result.info["guide"], *result.predictions["image"]], "numbers": numbers}


def fine_tune(shapes, out, progress=None):
    """On a smooth network with batch norm. A ReLU or a choice of windows can turn a rounding error into a jump."""
    return train(shapes, out, progress, model="test_efficientnet", guide="kfn,gat,snapmix", size=64, **SGD)


def frozen(shapes, out, progress=None):
    return train(shapes, out, progress, guide="gat", size=128, freeze=True, epochs=2)


def retrain(shapes, out, progress=None):
    options = {"fractions": [0.2, 0.5, 0.8], "orders": "morf", "retraining": ["each"], "seeds": 1, "controls": False}
    result = regard.retrain(shapes, out, methods="ixg", size=16, epochs=1, imputer="mean", progress=progress, **options)
    return {"images": result.info["fingerprint"], "numbers": [run["probability"] for run in result.info["runs"]]}


CALLS = {call.__name__: call for call in (audit, explain, fine_tune, frozen, retrain)}


def main(shapes, root):
    """The second process is killed in the last step of one training, and after the restart in a last audit."""
    rank, steps = os.environ["RANK"], []

    def wait_for_the_other(name):
        """Each is then inside a step of its own, so the work is truly shared."""
        (root / f"{name}-{rank}.working").touch()
        while len(list(root.glob(f"{name}-*.working"))) < 2:
            time.sleep(0.01)

    def die_once(name):
        if rank == "1" and not (root / f"{name}.killed").exists():
            (root / f"{name}.killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    def progress(name, *call):
        steps.append(call)
        stage, done, total = ("", *call)[-3:]
        if (not stage and done) or stage in ("Retraining", "gat: features"):
            wait_for_the_other(name)
        if stage == "kfn: training" and done == total:
            die_once(name)
        if name == "abandoned" and done:
            die_once(name)
            time.sleep(600)  # until the launcher ends this process too

    for name, call in (CALLS | {"abandoned": audit}).items():
        if not (saved := root / f"{name}-{rank}.json").exists():
            steps.clear()
            saved.write_text(json.dumps(call(shapes, root / name, partial(progress, name)) | {"steps": steps}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
