import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from scipy import stats
from toys import small_cnn
from typer.testing import CliRunner

import regard
from regard.cli import app
from regard.data.shared_work import Job, share
from regard.faithfulness.consistency import agreement, merits
from regard.retraining import examples, stock
from regard.retraining.learners import Learner, untrained_copy

QUICK = {"epochs": 6, "batch_size": 16, "announce": lambda cost: None}


def run(patches, out, **options):
    images, labels, maps = patches
    options = {"maps": {"true": maps}, "labels": labels, "fractions": [0.1, 0.9], **QUICK, **options}
    return regard.retrain(options.pop("images", images), out, **options)


def tiny(patches, out, **options):
    return run(
        patches, out, **{"controls": False, "epochs": 1, "fractions": [0.5], "orders": "morf", "seeds": 1, **options}
    )


@pytest.fixture(scope="module")
def experiment(patches, tmp_path_factory):
    return run(patches, tmp_path_factory.mktemp("retrain"), imputer="zero", seeds=2)


@pytest.fixture
def trainings(monkeypatch):
    """What each training was given."""
    seen, train = [], Learner.train
    monkeypatch.setattr(
        Learner, "train", lambda self, data, *rest, **more: seen.append(data) or train(self, data, *rest, **more)
    )
    return seen


def test_roar_and_kar_rank_the_true_map_above_random(experiment):
    road = experiment.results["each", "zero"]
    accuracy = road.curves.set_index(["method", "order", "fraction"])["accuracy"]
    assert isinstance(road, regard.RoadResult) and road.whole_accuracy > 0.95
    assert accuracy["true", "morf", 0.1] < 0.7 < 0.95 < accuracy["random", "morf", 0.1]
    assert accuracy["true", "lerf", 0.9] > 0.95 > 0.85 > accuracy["random", "lerf", 0.9]
    areas = road.areas.set_index(["order", "method"])["area"]
    assert areas["lerf", "true"] > areas["lerf", "random"] and areas["morf", "true"] < areas["morf", "random"]
    assert all(each.summary["beats_controls"]["true"] for each in experiment.results.values())


def test_areas_are_trapezoids_under_the_mean_of_the_seeds(experiment):
    for (route, _, method, order), rows in experiment.runs.groupby(["retraining", "imputer", "method", "order"]):
        curve = rows.groupby("fraction")["accuracy"].mean()
        area = experiment.results[route, "zero"].areas.set_index(["method", "order"])["area"][method, order]
        assert area == pytest.approx(0.8 * curve.mean(), abs=1e-6)


def test_intervals_hold_the_variance_between_trainings(experiment):
    road, runs = experiment.results["each", "zero"], experiment.runs.query("retraining == 'each'")
    # A gap is the mean of two cells minus the mean of two others, each the mean of two seeds.
    parts = runs.query("method == 'true'").groupby(["order", "fraction"])["probability"].var() / 2 * 0.5**2
    training, gaps = parts.sum(), road.gaps["true"]
    images = gaps.var() / len(gaps)
    freedom = (training + images) ** 2 / ((parts**2).sum() + images**2 / (len(gaps) - 1))
    expected = stats.t.interval(0.95, freedom, gaps.mean(), (training + images) ** 0.5)
    assert road.summary.loc["true", ["low", "high"]].tolist() == pytest.approx(expected, abs=1e-5)


def test_the_matrix_is_spearman_at_each_fraction_and_seed(experiment):
    result = regard.load_retraining(experiment.folder)
    result.runs["accuracy"] = np.random.default_rng(0).random(len(result.runs))
    accuracy = result.runs.set_index(["retraining", "order", "fraction", "repeat", "method"])["accuracy"].sort_index()
    mirrored = [
        stats.spearmanr(-accuracy["each", "morf", p, repeat], accuracy["none", "lerf", kept, 0]).statistic
        for p, kept in ((0.1, 0.9), (0.9, 0.1))
        for repeat in (0, 1)
    ]
    repeated = [stats.spearmanr(*(accuracy["each", "lerf", p, n] for n in (0, 1))).statistic for p in (0.1, 0.9)]
    matrix, kar = result.matrix, ("each", "zero", "lerf")
    assert matrix.shape == (6, 6) and np.allclose(matrix, matrix.T, equal_nan=True)
    assert matrix.loc[("each", "zero", "morf"), ("none", "zero", "lerf")] == pytest.approx(np.mean(mirrored))
    assert matrix.loc[kar, kar] == pytest.approx(np.mean(repeated))


@given(st.integers(3, 9), st.integers(0, 99))
def test_curves_that_mirror_each_other_agree_fully(methods, seed):
    places = pd.MultiIndex.from_product([range(methods), [0.1, 0.3]], names=["method", "fraction"]).to_frame(
        index=False
    )
    morf = places.assign(order="morf", accuracy=np.random.default_rng(seed).random(len(places)))
    curves = pd.concat(
        [morf, morf.assign(order="lerf", fraction=[0.9, 0.7] * methods, accuracy=1 - morf["accuracy"] ** 3)]
    )
    assert agreement(merits(curves, "morf", "accuracy"), merits(curves, "lerf", "accuracy")) == pytest.approx(1)


def test_the_result_opens_again_whole_and_names_no_machine_path(experiment):
    again = regard.load_retraining(experiment.folder)
    for name, table in experiment.tables().items():
        pd.testing.assert_frame_equal(again.tables()[name], table)
    assert again.costs["trainings"].tolist() == [24, 2, 0] and again.costs["share"][0] == 1
    assert "Consistency" in again.report.read_text() and again.verdict in again.info["verdict"]
    assert str(experiment.folder.parent) not in (experiment.folder / "result.json").read_text()


def test_without_retraining_it_is_road(patches, tmp_path):
    images, labels, maps = patches
    model = regard.Classifier(small_cnn(classes=2), 0.5, 0.5)
    result = run(patches, tmp_path, model=model, methods=["ixg"], retraining="none", controls=False)
    test = result.road.images.index.astype(int)
    both = {"ixg": np.asarray(regard.explain(model, images, "ixg")["ixg"])[test], "true": maps[test]}
    plain = regard.road(model, images[test], both, labels[test], (0.1, 0.9), controls=False, target="label")
    np.testing.assert_allclose(result.road.scores["probability"], plain.scores["probability"], atol=1e-5)
    assert "may have been trained on these test images" in " ".join(result.notes)
    run(patches, tmp_path, model=model, maps=result.maps, retraining="none", controls=False, overwrite=True)
    assert len(regard.load_maps(result.maps["ixg"])) == len(images)


def test_training_sees_the_removed_images_and_never_the_test_images(patches, tmp_path, trainings):
    result = tiny(patches, tmp_path, retraining="each", imputer="zero", fractions=[9 / 144])
    images, _, maps = patches
    whole, removed = trainings[:2]
    np.testing.assert_array_equal(removed.pixels(removed.train), (images * (1 - maps[:, None]))[removed.train])
    assert not {*whole.train, *whole.val, *removed.train, *removed.val} & set(result.road.images.index.astype(int))
    assert len(trainings) == 2
    assert result.summary["low"].isna().all() and "two seeds or more" in result.verdict
    assert result.road.summary["lerf"].isna().all()
    assert result.road.summary["gap"].iloc[0] == pytest.approx(
        result.road.maps["probability"].mean() - result.road.summary["morf"].iloc[0], abs=1e-5
    )


def test_a_stopped_run_continues_cell_by_cell_to_the_same_result(patches, tmp_path, trainings):
    def stop(stage, done, total):
        if (stage, done) == ("Retraining", 1):
            raise KeyboardInterrupt

    costs = []
    with pytest.raises(KeyboardInterrupt):
        tiny(patches, tmp_path / "broken", seeds=2, progress=stop, announce=costs.append)
    assert not (tmp_path / "broken" / "result.json").exists()
    resumed = tiny(patches, tmp_path / "broken", seeds=2, announce=costs.append)
    assert [cost.trainings for cost in costs] == [5, 1] and len(trainings) == 5
    pd.testing.assert_frame_equal(resumed.curves, tiny(patches, tmp_path / "whole", seeds=2).curves)


def test_other_inputs_are_refused_and_never_mixed(patches, tmp_path, trainings):
    first = tiny(patches, tmp_path, retraining="none")
    assert tiny(patches, tmp_path, retraining="none").verdict == first.verdict
    for change in (
        {"maps": {"true": -patches[2]}},
        {"images": patches[0][:, :, ::-1].copy()},
        {"noise": 0.2},
        {"lr": 0.1},
    ):
        with pytest.raises(regard.RegardError, match="other images, maps or settings"):
            tiny(patches, tmp_path, retraining="none", **change)
    flipped = tiny(patches, tmp_path, retraining="none", maps={"true": -patches[2]}, overwrite=True)
    assert len(trainings) == 1 and not flipped.curves.equals(first.curves)


def test_two_functions_of_one_source_are_different_imputers(patches, tmp_path):
    def filling(level):
        return lambda images, removed: np.full_like(images, level)

    tiny(patches, tmp_path, retraining="none", imputer=filling(0))
    with pytest.raises(regard.RegardError, match="other images, maps or settings"):
        tiny(patches, tmp_path, retraining="none", imputer=filling(1))


def test_a_set_too_large_to_hold_gives_the_same_result(patches, tmp_path, monkeypatch):
    held = tiny(patches, tmp_path / "held", retraining=["each", "once"])
    for module in (examples, stock):
        monkeypatch.setattr(module, "HELD_BYTES", 0)
    pd.testing.assert_frame_equal(tiny(patches, tmp_path / "read", retraining=["each", "once"]).curves, held.curves)


def test_a_given_model_is_left_as_found_and_retrained_from_nothing(patches, tmp_path):
    model = regard.Classifier(small_cnn(classes=2).train(), 0.5, 0.5)
    before = model.fingerprint()
    tiny(patches, tmp_path, model=model)
    assert model.fingerprint() == before and model.module.training
    model.module.register_parameter("token", torch.nn.Parameter(torch.ones(1, 4)))
    fresh = untrained_copy(model).state_dict()
    learned = [name for name, values in model.state_dict().items() if values.ndim > 1 or "running" in name]
    assert not any(torch.equal(fresh[name], model.state_dict()[name]) for name in learned)


def test_the_papers_network_and_schedule_run(patches, tmp_path):
    schedule = regard.Schedule(40, 64, 0.01, "sgd", drops=(10, 20, 30))
    result = tiny(patches, tmp_path, model="scratch-resnet18", schedule=schedule, retraining="none", batch_size=None)
    learner = result.info["settings"]["learner"]
    assert (learner["optimizer"], learner["batch_size"], learner["epochs"]) == ("sgd", 64, 1)
    assert np.isfinite(result.curves["probability"]).all()


def test_processes_share_jobs_and_take_over_abandoned_ones(tmp_path):
    script = f"""
import os, pathlib, sys
from regard.data.shared_work import Job, share
root = pathlib.Path({str(tmp_path)!r})
def make():
    print("started", flush=True)
    sys.stdin.readline()
    os._exit(1)
share([Job([root / "a"], make)], root / "locks")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        order = []

        def job(name):
            return Job([tmp_path / name], lambda: (order.append(name), (tmp_path / name).touch(), other.stdin.close()))

        share([job("a"), job("b")], tmp_path / "locks")
    assert order == ["b", "a"]


def test_kar_with_gaze_on_a_frozen_backbone_from_the_command_line(shapes, tmp_path):
    arguments = [
        "retrain",
        str(shapes),
        "--model",
        "timm/resnet18.a1_in1k",
        "--freeze",
        "--size",
        "32",
        "--preset",
        "kar",
    ]
    arguments += ["--gaze", str(shapes / "simulated-gaze.csv"), "--no-controls", "--fractions", "0.5,0.9", "-o"]
    dry = CliRunner().invoke(app, [*arguments, str(tmp_path / "dry"), "--dry-run"])
    assert "This trains 3 networks" in dry.output and not (tmp_path / "dry").exists()
    done = CliRunner().invoke(app, [*arguments, str(tmp_path / "out")], catch_exceptions=False)
    assert "Area under accuracy" in done.output
    assert pd.read_csv(tmp_path / "out" / "areas.csv")[["imputer", "method", "order"]].values.tolist() == [
        ["zero", "gaze", "lerf"]
    ]


def test_a_trained_folder_keeps_its_own_test_images(shapes, tmp_path):
    regard.train(shapes, tmp_path / "model", freeze=True, size=32, epochs=3, seed=3)
    options = {"methods": "gradcam", "retraining": ["once", "none"], "fractions": [0.5], "controls": False}
    result = regard.retrain(shapes, tmp_path / "out", model=tmp_path / "model", **options, announce=print)
    splits = pd.read_csv(tmp_path / "model" / "splits.csv")
    assert set(result.road.images.index) == set(splits.query("split == 'test'")["image"])
    accuracy = json.loads((tmp_path / "model" / "result.json").read_text())["accuracy"]
    assert result.results["none", "linear"].whole_accuracy == pytest.approx(accuracy)
    assert result.info["settings"]["learner"]["frozen"]
    shutil.rmtree(tmp_path / "out" / ".work")
    assert regard.load_retraining(tmp_path / "out").verdict == result.verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": False}, "needs a label for every image"),
        ({"retraining": "roar"}, "Unknown retraining"),
        ({"orders": []}, "There is no order"),
        ({"imputer": []}, "There is no imputer"),
        ({"fractions": [50]}, "0.3 for 30%"),
        ({"freeze": True}, "pretrained backbone"),
        ({"maps": {"short": np.zeros((3, 12, 12))}}, "3 maps for 200 images"),
        ({"maps": {"bad": np.full((200, 12, 12), np.nan)}}, "NaN"),
        ({"methods": ["gradcamm"]}, "Did you mean 'gradcam'"),
        ({"seeds": 100, "fractions": np.linspace(0, 1, 200)}, "over the limit"),
    ],
)
def test_bad_input_is_refused_before_any_training(patches, tmp_path, trainings, options, message):
    with pytest.raises(regard.RegardError, match=message):
        run(patches, tmp_path / "out", **options)
    assert not trainings and not (tmp_path / "out").exists()


def test_an_unfrozen_backbone_is_fine_tuned_from_its_published_weights(shapes, tmp_path, trainings):
    name, options = "timm/resnet18.a1_in1k", {"fractions": [0.5], "orders": "morf", "retraining": "each", "seeds": 1}
    maps = {"any": np.random.default_rng(0).random((40, 4, 4))}
    result = regard.retrain(shapes, tmp_path, model=name, size=32, epochs=1, maps=maps, controls=False, **options)
    learner = result.info["settings"]["learner"]
    assert (learner["pretrained"], learner["frozen"], len(trainings)) == (True, False, 2)
    (whole,) = tmp_path.glob(".work/whole-*")
    published = regard.load_model(name).module.state_dict()["conv1.weight"]
    moved = (load_file(whole)["backbone.model.conv1.weight"] - published).abs().max()
    assert 0 < moved < 3 * learner["lr"]  # two steps of Adam
