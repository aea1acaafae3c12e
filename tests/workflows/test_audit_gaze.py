"""The audit's gaze section, on simulated viewers."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from toys import small_cnn

import regard
from regard.gaze import IVT, open_gaze

MODEL = regard.Classifier(small_cnn(), 0.5, 0.25, size=32, resize=40)
METHODS = {"bright": lambda images, targets: images, "dark": lambda images, targets: 1 - images}


@pytest.fixture
def scene(tmp_path):
    """Wide photos with one bright spot, which three simulated viewers look at. The last photo has no gaze."""
    random, rows = np.random.default_rng(0), []
    (tmp_path / "photos").mkdir()
    down, across = np.indices((80, 160))
    for n in range(13):
        x, y = random.uniform((56, 16), (104, 64))
        spot = np.exp(-((across - x) ** 2 + (down - y) ** 2) / (2 * 5**2))
        Image.fromarray((255 * spot).astype(np.uint8)).save(tmp_path / "photos" / f"{n}.png")
        rows += [(f"{n}.png", viewer, *random.normal((x, y), 1), 200) for viewer in "abc" if n < 12]
    return tmp_path / "photos", pd.DataFrame(rows, columns=["image", "viewer", "x", "y", "duration_ms"])


def run(scene, out, sigma_px=5, **options):
    photos, fixations = scene
    gaze = open_gaze(fixations, photos, sigma_px=sigma_px)
    return regard.audit(MODEL, photos, out, methods=METHODS, gaze=gaze, batch_size=8, **options)


def test_gaze_follows_the_crop_and_lies_between_floor_and_ceiling(scene, tmp_path):
    result = run(scene, tmp_path / "out")
    cc = result.gaze.summary["cc"]
    assert cc["bright"] > 0.95 and cc["other viewers"] > 0.9 and cc["mean map"] < 0.4 and cc["dark"] < -0.9
    assert result.summary.loc["gaze", "images"] == 12 and result.complete
    page = result.report.read_text()
    assert "bright is closer to people" in page and "dark is no closer to people than the mean map" in page
    assert "no gaze: 1 of" in page and page.count(">People<") == 4
    assert len(pd.read_csv(tmp_path / "out" / "gaze_scores.csv")) == 12 * 4


def test_an_audit_with_gaze_continues_but_not_with_other_gaze(scene, tmp_path):
    run(scene, tmp_path / "out", limit=5)
    with pytest.raises(regard.RegardError, match="differs in: gaze"):
        run(scene, tmp_path / "out", sigma_px=9)
    run(scene, tmp_path / "out")
    pd.testing.assert_frame_equal(
        regard.load_audit(tmp_path / "out").gaze.scores, run(scene, tmp_path / "whole").gaze.scores
    )


def test_a_damaged_photo_is_named_and_the_others_are_compared(scene, tmp_path):
    (scene[0] / "0.png").write_text("not a picture")
    result = run(scene, tmp_path / "out")
    assert list(result.info["skipped"]) == ["0.png"] and result.gaze.summary.loc["bright", "images"] == 11


def test_fixations_off_the_photo_are_counted(scene, tmp_path):
    scene[1].loc[0, "x"] = 160
    assert "1 of 36 fixations lie off their photos" in run(scene, tmp_path / "out").report.read_text()


@pytest.mark.parametrize(
    ("option", "remedy"), [({"sigma_deg": 1}, "--px-per-degree"), ({"ivt": IVT(merge_ms=1)}, "--detect")]
)
def test_an_option_that_would_have_no_effect_is_refused(scene, option, remedy):
    with pytest.raises(regard.RegardError, match=remedy):
        open_gaze(scene[1], scene[0], **option)


def test_real_gaze(real_data, tmp_path):
    osie = real_data / "osie"
    result = regard.audit(MODEL, osie / "images", tmp_path, methods="gradcam", gaze=osie / "fixations.csv", limit=12)
    auc = result.gaze.summary["auc"]
    assert auc["other viewers"] > 0.8 > auc["mean map"] > 0.55
