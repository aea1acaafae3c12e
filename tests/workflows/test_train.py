"""Training on the synthetic shapes with simulated gaze, and a tiny backbone with random weights."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toys import random_images, truncate

import regard
from regard.gaze import open_gaze

TINY = {"model": "test_resnet", "pretrained": False, "size": 64, "device": "cpu"}


def train(shapes, out, **options):
    return regard.train(shapes, out, **{"gaze": shapes / "simulated-gaze.csv", "epochs": 2, **TINY} | options)


@pytest.mark.parametrize("freeze", [True, False], ids=["frozen", "fine-tuned"])
@pytest.mark.parametrize("guide", ["none", "gat", "kfn", "kfn-predicted", "gat+kfn", "zoom", "zoom:center"])
def test_the_saved_model_is_the_one_tested_and_can_be_audited(shapes, tmp_path, guide, freeze):
    result = train(shapes, tmp_path / "model", guide=guide, freeze=freeze)
    info = json.loads((tmp_path / "model" / "result.json").read_text())
    assert info["accuracy"] == result.predictions["correct"].mean() and str(tmp_path) not in json.dumps(info)
    assert not [path.name for path in (tmp_path / "model").iterdir() if path.is_dir()]
    test = regard.open_images(shapes, split="test")
    gaze = open_gaze(shapes / "simulated-gaze.csv", test) if guide in ("kfn", "gat+kfn") else None
    again = regard.predict(tmp_path / "model", test, gaze=gaze)
    np.testing.assert_allclose(again["confidence"], result.predictions["confidence"], atol=1e-2 if gaze else 1e-4)
    model = regard.load_model(tmp_path / "model")
    scored = regard.road(model, test.subset([0, 7]), regard.explain(model, test, ["gradcam", "ixg"]), fractions=[0.5])
    assert scored.images["label"].tolist() == [0, 3] and not scored.summary.loc["ixg", "constant_maps"]


@pytest.mark.parametrize("guide", ["kfn", "zoom"])
def test_a_whole_audit_of_a_guided_model(shapes, tmp_path, guide):
    train(shapes, tmp_path / "model", guide=guide, freeze=True)
    result = regard.audit(
        tmp_path / "model", shapes, tmp_path / "audit", gaze=shapes / "simulated-gaze.csv", limit=2, steps=2
    )
    assert result.road.methods == ["gradcam", "ixg", "ig", "gb", "gaze"] and len(result.sanity) == 4


def test_nothing_of_the_test_images_reaches_the_model(shapes, tmp_path):
    """Other test labels, and no gaze on the test images, leave the choice of guide and the weights as they were."""
    changed = shutil.copytree(shapes, tmp_path / "changed")
    for old, new in (("red-cube", "spare"), ("orange-cube", "red-cube"), ("spare", "orange-cube")):
        (changed / "test" / old).rename(changed / "test" / new)
    gaze = pd.read_csv(shapes / "simulated-gaze.csv")
    gaze[gaze["image"].str.startswith("train")].to_csv(changed / "simulated-gaze.csv", index=False)
    first, second = train(shapes, tmp_path / "a", freeze=True), train(changed, tmp_path / "b", freeze=True)
    assert set(first.summary.index) == {"zoom", "gat", "kfn-predicted", "none"}
    assert first.info["guide"] == second.info["guide"] and first.summary["accuracy"].count() == 1
    assert first.summary["val_accuracy"].max() == first.summary.loc[first.info["guide"], "val_accuracy"]
    assert (tmp_path / "a/model.safetensors").read_bytes() == (tmp_path / "b/model.safetensors").read_bytes()


def test_gaze_finds_what_the_whole_view_is_too_coarse_for(tmp_path):
    """The class is the direction of stripes that shrinking erases, inside a red frame that viewers look at."""
    random, images, rows = np.random.default_rng(0), np.full((160, 128, 128, 3), 128, np.uint8), []
    for n, image in enumerate(images):
        top, left = random.choice([0, 96], 2)
        image[top : top + 32, left : left + 32] = 255, 0, 0
        image[top + 4 : top + 28, left + 4 : left + 28] = (
            112
            + 32 * ((np.indices((24, 24))[n % 2] + random.integers(2)) % 2)[..., None]
            + random.integers(-12, 12, (24, 24, 1))
        )
        rows.append((str(n), "simulated", left + 16, top + 16, 300))
    gaze = pd.DataFrame(rows, columns=["image", "viewer", "x", "y", "duration_ms"])
    options = {"labels": np.arange(160) % 2, "gaze": gaze, "freeze": True, "windows": [0.25], **TINY}
    result = regard.train(images, tmp_path, guide="zoom", compare=True, seeds=2, **options)
    accuracy = result.summary["accuracy"]
    assert accuracy["zoom"] > 0.9 and accuracy["zoom:center"] < 0.75 and accuracy["none"] < 0.75
    assert set(result.comparisons["against"]) == {"none", "zoom:center"} and set(result.predictions["seed"]) == {0, 1}


@pytest.mark.parametrize("guide", ["mixup", "cutmix", "snapmix", "gat:ig", "kfn:gradcam", "zoom:boxes", "gat:mine"])
def test_baselines_and_other_maps_change_what_is_learned(shapes, tmp_path, guide):
    images = regard.open_images(shapes)
    pd.DataFrame({"image": images.ids, "x": 5, "y": 9, "width": 20, "height": 30}).to_csv(
        tmp_path / "boxes.csv", sep=";"
    )
    maps = {"mine": np.random.default_rng(0).random((len(images), 4, 4))}
    result = train(
        shapes, tmp_path / "out", guide=[guide, "none"], boxes=tmp_path / "boxes.csv", maps=maps, size=32, batch_size=8
    )
    losses = result.history.query("epoch == 2").set_index("variant")["val_loss"]
    assert np.isfinite(losses).all() and losses[guide] != losses["none"]


@pytest.mark.parametrize("freeze", [True, False], ids=["frozen", "fine-tuned"])
def test_partial_gaze_folds_and_a_damaged_image(shapes, tmp_path, freeze):
    data = shutil.copytree(shapes, tmp_path / "data")
    truncate(data / "train/red-cube/0000.png")
    gaze = pd.read_csv(shapes / "simulated-gaze.csv").iloc[:240]
    result = train(data, tmp_path / "out", gaze=gaze, guide="gat,kfn,zoom", folds=2, freeze=freeze)
    assert list(result.info["skipped"]) == ["train/red-cube/0000.png"]
    assert result.predictions["image"].is_unique and len(result.predictions) == 39
    assert 0 < result.info["images"]["train_with_maps"] < result.info["images"]["train"]


@pytest.mark.parametrize("preset", ["cub", "cxr-eye"])
def test_presets(shapes, tmp_path, preset):
    settings = train(shapes, tmp_path, preset=preset, guide="gat+kfn", epochs=3, folds=2).info["settings"]
    expected = ("sgd", [50, 100], True) if preset == "cub" else ("adam", [50], False)
    assert (settings["schedule"]["optimizer"], settings["schedule"]["drops"], settings["flip"]) == expected


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(shapes, tmp_path):
    options = [
        "--model",
        "test_resnet",
        "--no-pretrained",
        "--size",
        "64",
        "--epochs",
        "12",
        "--guide",
        "zoom",
        "--flip",
    ]
    command = [sys.executable, "-m", "regard", "train", shapes, "--gaze", shapes / "simulated-gaze.csv", *options]
    with subprocess.Popen([*command, "--device", "cpu", "-o", tmp_path / "killed"]) as process:
        while process.poll() is None and not list(tmp_path.glob("killed/.unfinished/run-*.checkpoint.safetensors")):
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed/result.json").exists()
    same, steps = {"guide": "zoom", "epochs": 12, "flip": True}, []
    with pytest.raises(regard.RegardError, match=r"differs in: lr \(it was 0.0003\)"):
        train(shapes, tmp_path / "killed", **same, lr=0.1)
    train(
        shapes,
        tmp_path / "killed",
        **same,
        progress=lambda stage, done, _: steps.append(done) if "train" in stage else None,
    )
    train(shapes, tmp_path / "whole", **same)
    assert steps[0] > 1
    assert (tmp_path / "killed/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_a_stopped_frozen_run_keeps_its_features(shapes, tmp_path):
    def stop(stage, done, total):
        if "classifier" in stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(shapes, tmp_path / "stopped", guide="zoom", freeze=True, progress=stop)
    stages = set()
    train(shapes, tmp_path / "stopped", guide="zoom", freeze=True, progress=lambda *call: stages.add(call[::2]))
    train(shapes, tmp_path / "whole", guide="zoom", freeze=True)
    assert {total for stage, total in stages if "features" in stage} == {8}  # only the test images were left
    assert (tmp_path / "stopped/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guide": "zoom", "gaze": None}, "Pass --gaze"),
        ({"guide": "zom"}, "Did you mean 'zoom'"),
        ({"guide": "gat:boxes"}, "Pass --boxes"),
        ({"guide": "mixup", "freeze": True}, "Leave out --freeze"),
        ({"model": "resnet19"}, "not a timm model"),
        ({"labels": False}, "needs a label"),
        ({"labels": [1] * 40}, "two or more"),
        ({"epoch": 2}, "Did you mean 'epochs'"),
        ({"batch_size": 1}, "2 or more"),
        ({"labels": [-1, 1] * 20}, "label -1"),
        ({"labels": ["a b", "c"] * 4 + ["a-b", "c"] * 16}, "'a b' has no training images"),
        ({"folds": 50}, "too few"),
        ({"crops": [2, 3]}, "each of 3 scales"),
    ],
)
def test_bad_input_leaves_nothing(shapes, tmp_path, options, message):
    with pytest.raises(regard.RegardError, match=message):
        train(shapes, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_gaze_is_learned_and_its_prediction_guides_training(tmp_path):
    shapes = regard.write_shapes(tmp_path / "shapes", per_class=30, size=64)
    info = regard.fit_gaze(shapes, shapes / "simulated-gaze.csv", tmp_path / "gaze", **TINY | {"size": 160})
    assert info["cc"] > info["baseline"]["cc"] + 0.15 and info["kl"] < info["baseline"]["kl"]
    regard.predict_gaze(tmp_path / "gaze", shapes, tmp_path / "predicted")
    assert regard.load_maps(tmp_path / "predicted")["test/red-cube/0004"].shape == (64, 64)
    counts = train(shapes, tmp_path / "kfn", gaze=tmp_path / "predicted", guide="kfn", freeze=True).info["images"]
    assert counts["train_with_maps"] == counts["train"]
    with pytest.raises(regard.RegardError, match="would replace the photos"):
        regard.predict_gaze(tmp_path / "gaze", shapes / "test", shapes / "test", overwrite=True)


def test_having_gaze_does_not_give_the_class_away(tmp_path):
    images, labels = random_images(150, shape=(32, 32)), np.arange(150) % 2
    gaze = pd.DataFrame({"image": np.flatnonzero(labels).astype(str), "x": 4, "y": 4, "duration_ms": 200})
    result = regard.train(images, tmp_path, labels=labels, gaze=gaze, guide="kfn", freeze=True, folds=2, **TINY)
    assert result.accuracy < 0.65 and "Not all images have a map" in " ".join(result.notes)


@pytest.mark.parametrize("guide", ["gat+kfn", "kfn:gradcam"])
def test_a_run_that_builds_on_another_has_not_seen_its_validation_labels(shapes, tmp_path, guide):
    """With one epoch there is none to choose, so validation labels could matter only by being trained on."""
    images = regard.open_images(shapes)
    images = replace(
        images, splits=["val" if "0000" in i else split for i, split in zip(images.ids, images.splits, strict=True)]
    )
    wrong = ["red-cube" if split == "val" else label for label, split in zip(images.labels, images.splits, strict=True)]
    options = {"gaze": shapes / "simulated-gaze.csv", "guide": guide, "freeze": True, "epochs": 1, **TINY}
    first, second = (
        regard.train(images, tmp_path / str(n), labels=each, **options) for n, each in enumerate([None, wrong])
    )
    assert first.history["loss"].equals(second.history["loss"])


def test_copies_of_test_images_are_not_trained_on(shapes, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    shutil.copytree(data / "test", data / "train", dirs_exist_ok=True)
    result, clean = (
        train(data, tmp_path / "a", guide="none", freeze=True),
        train(shapes, tmp_path / "b", guide="none", freeze=True),
    )
    assert (result.info["images"]["repeats"], clean.info["images"]["repeats"]) == (8, 0)
    assert not pd.read_csv(tmp_path / "a/splits.csv").query("split != 'test'")["image"].str.contains("000[49]").any()


def test_predict_draws_gaze_as_training_did(shapes, tmp_path):
    result = train(shapes, tmp_path, guide="kfn", freeze=True, sigma_px=30, epochs=20)
    again = regard.predict(tmp_path, shapes / "test", gaze=shapes / "simulated-gaze.csv")
    np.testing.assert_allclose(again["confidence"], result.predictions["confidence"], atol=5e-3)


def test_real_gaze_trains_a_zoom_model(real_data, tmp_path):
    cub = regard.open_images(real_data / "cub")
    auklets = cub.subset(at for at, label in enumerate(cub.labels) if "Auklet" in label)
    assert regard.train(auklets, tmp_path, gaze=real_data / "cub/gha", guide="zoom", freeze=True).accuracy > 0.75
