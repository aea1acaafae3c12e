import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from toys import small_cnn
from typer.testing import CliRunner

import regard
from regard.cli import app


def smooth_images(count, side=12, seed=0):
    noise = np.random.default_rng(seed).standard_normal((count, 3, side, side))
    return (0.5 + gaussian_filter(noise, (0, 1, 2, 2))).clip(0, 1).astype(np.float32)


def test_it_finds_a_class_planted_in_the_masks_shape_and_nothing_in_random_masks(tmp_path):
    random = np.random.default_rng(0)
    labels, planted = np.arange(300) % 2, np.zeros((300, 12, 12))
    for values, label, at in zip(planted, labels, random.integers(10, size=300), strict=True):
        (values if label else values.T)[at : at + 3] = 1
    np.savez(tmp_path / "data.npz", images=random.integers(256, size=(300, 12, 12, 3), dtype=np.uint8), labels=labels)
    np.save(tmp_path / "planted.npy", planted)
    np.save(tmp_path / "random.npy", random.random(planted.shape))
    maps = [f"--maps={name}={tmp_path / name}.npy" for name in ("planted", "random")]
    options = ["--fractions", "0.25,0.4", "--imputer", "none", "--epochs", "10", "-o", str(tmp_path / "out")]
    done = CliRunner().invoke(app, ["leakage", str(tmp_path / "data.npz"), *maps, *options], catch_exceptions=False)
    table = pd.read_csv(tmp_path / "out" / "leakage.csv").set_index("method")
    assert (table.loc["planted", "mask_accuracy"] > 0.95).all() and table.loc["planted", "leaks"].all()
    assert (table.loc["random", "low"] < 0.5).all() and not table.loc["random", "leaks"].any()
    assert "The masks of planted give the class away" in done.output
    assert regard.load_leakage(tmp_path / "out").info["image_accuracy"] < 0.7


def test_the_detector_finds_a_fixed_fill_and_cannot_beat_the_ideal_on_a_perfect_one(tmp_path):
    def perfect(images, removed):
        return images

    options = {"imputer": ["zero", perfect], "fractions": [0.2, 0.7], "detector_steps": 100}
    result = regard.leakage(smooth_images(200), tmp_path, **options)
    errors = result.detection.set_index("imputer")
    assert errors["ideal"].tolist() == pytest.approx([0.2, 0.3] * 2)
    assert (errors.loc["zero", "error"] < 0.01).all()
    assert errors.loc["perfect", "error"].tolist() == pytest.approx([0.2, 0.3], abs=0.02)
    assert "zero fill reveals" in result.verdict and "perfect fill hides" in result.verdict
    assert regard.leakage(smooth_images(200), tmp_path, **options).verdict == result.verdict
    with pytest.raises(regard.RegardError, match="other images"):
        regard.leakage(smooth_images(200, seed=1), tmp_path, **options)


def test_the_papers_detector_runs_on_tiles_of_large_images(tmp_path):
    options = {"imputer": "zero", "fractions": [0.5], "fill_detector": "paper", "detector_steps": 1}
    images = 0.5 + smooth_images(20, side=70)[:, :, :8] / 2
    assert regard.leakage(images, tmp_path, **options).detection["error"].item() < 0.02


def test_one_group_of_test_images_gives_no_interval_and_one_class_is_refused(tmp_path):
    splits, labels = np.repeat(["train", "val", "test"], 8), np.arange(24) % 2
    np.savez(tmp_path / "data.npz", images=smooth_images(24), labels=labels, splits=splits, groups=splits)
    options = {
        "maps": {"a": smooth_images(24)},
        "fractions": [0.5],
        "epochs": 1,
        "imputer": "zero",
        "detector_steps": 1,
    }
    result = regard.leakage(tmp_path / "data.npz", tmp_path / "out", **options)
    assert result.detection["low"].isna().all() and len(result.notes) == 2
    with pytest.raises(regard.RegardError, match="all of one class"):
        regard.leakage(tmp_path / "data.npz", tmp_path / "other", labels=labels * (splits != "test"), **options)


@pytest.fixture(scope="module")
def gain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gain")
    return regard.fit_gain(smooth_images(400), folder, epochs=12), folder


def test_gain_fills_unseen_images_better_than_the_fixed_fill(gain):
    images, removed = smooth_images(50, seed=1), np.random.default_rng(1).random((50, 12, 12)) < 0.3
    errors = [((regard.impute(images, removed, imputer=fill) - images) ** 2).mean() for fill in (gain[0], "mean")]
    assert errors[0] < 0.8 * errors[1]


def test_gain_reads_only_kept_pixels_at_any_size_and_range(gain):
    trained, folder = gain
    images, removed = smooth_images(3, 17)[..., :9], np.random.default_rng(1).random((3, 17, 9)) < 0.5
    removed[2] = True
    filled = regard.impute(images, removed, imputer=trained)
    holes = np.broadcast_to(removed[:, None], images.shape)
    np.testing.assert_array_equal(filled[~holes], images[~holes])
    np.testing.assert_allclose(
        regard.impute(np.where(holes, np.nan, images), removed, imputer=folder), filled, atol=1e-6
    )
    np.testing.assert_allclose(regard.impute(images[:1], removed[:1], imputer=str(folder)), filled[:1], atol=1e-5)
    whole_numbers = trained((255 * images).round().astype(np.uint8), removed)
    assert np.abs(whole_numbers / 255 - filled).mean() < 0.03
    with pytest.raises(regard.RegardError, match="not normalized ones"):
        trained(20 * images - 10, removed)
    assert np.abs(trained(images[:2, :1], removed[:2]) - images[:2, :1]).max() < 0.3
    with pytest.raises(regard.RegardError, match="3 channels, not of 2"):
        trained(images[:, :2], removed)


def test_gain_goes_wherever_an_imputer_does(gain, patches, tmp_path):
    images, labels, maps = patches
    options = {"labels": labels, "maps": {"true": maps}, "fractions": [0.5], "imputer": gain[1], "controls": False}
    result = regard.retrain(images, tmp_path / "retrain", retraining=["once", "none"], epochs=1, **options)
    assert list(result.results) == [("once", "gain"), ("none", "gain")]
    audit = regard.audit(
        regard.Classifier(small_cnn(), 0.5, 0.5), images, tmp_path / "audit", methods=[], limit=2, **options
    )
    assert audit.road.settings.imputer == "gain"
    with pytest.raises(regard.RegardError, match="not of `gain`"):
        regard.impute(images, maps > 0, imputer=tmp_path / "audit")
