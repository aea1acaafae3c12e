import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from regard.data.framing import WHOLE, Window
from regard.data.maps import Maps
from regard.errors import RegardError
from regard.gaze import CEILING, FLOOR, GazeReference, map_metrics, open_gaze, summarize_gaze
from regard.workflows.gaze_compare import compare_with_gaze

SHAPE = (80, 120)


def area_under_curve(hits, others):
    return stats.mannwhitneyu(hits, others).statistic / (len(hits) * len(others))


@given(st.integers(0, 10**6), st.sampled_from([1, 6]), st.sampled_from([np.float32, np.float64]))
def test_metrics_match_independent_formulas(seed, decimals, dtype):
    random = np.random.default_rng(seed)
    maps = random.normal(size=(2, 9, 13)).round(decimals).astype(dtype)  # one decimal gives ties, and -0.0
    gaze, baseline = random.random((2, 9, 13)), random.random((9, 13)) + 0.1
    points = random.integers(0, (13, 9), (2, 6, 2))
    values, truth = maps[0].astype(float), gaze[0] / gaze[0].sum()
    shares = (values - values.min()) / (values - values.min()).sum() + 2.2204e-16
    (x, y), (other_x, other_y) = points[0].T, points[1].T
    expected = {
        "cc": stats.pearsonr(values.ravel(), truth.ravel()).statistic,
        "kl": stats.entropy(truth.ravel(), shares.ravel()),
        "sim": 1 - np.abs(shares - truth).sum() / 2,
        "rank": stats.spearmanr(values.ravel(), truth.ravel()).statistic,
        "nss": stats.zscore(values, axis=None)[y, x].mean(),
        "auc": area_under_curve(values[y, x], values.ravel()),
        "sauc": area_under_curve(values[y, x], values[other_y, other_x]),
        "info_gain": np.log2(shares[y, x] / (baseline / baseline.sum())[y, x]).mean(),
    }
    assert map_metrics(maps, gaze, points, baseline=baseline).iloc[0].to_dict() == pytest.approx(expected, abs=1e-9)
    unranked = map_metrics(maps, gaze, points, baseline=baseline, rank=False).iloc[0].to_dict()
    assert unranked == pytest.approx(expected | {"rank": np.nan}, abs=1e-9, nan_ok=True)


@pytest.mark.filterwarnings("error")
def test_identical_constant_and_empty_maps():
    gaze = np.random.default_rng(0).random((1, 8, 8)).repeat(4, axis=0)
    maps = np.stack([gaze[0], gaze[0] * 1e-30, np.full((8, 8), 0.1), np.zeros((8, 8))])
    points = [[(1, 2), (5, 5)]] * 4
    scores = map_metrics(maps, gaze, points)
    np.testing.assert_allclose(scores.loc[:1, ["cc", "kl", "sim", "rank"]], [[1, 0, 1, 1]] * 2, atol=1e-12)
    chance = [0, 0, 0, 0.5, 0.5, 0]
    np.testing.assert_allclose(
        scores.loc[2:, ["cc", "rank", "nss", "auc", "sauc", "info_gain"]], [chance] * 2, atol=1e-12
    )
    assert np.isfinite(scores).all(axis=None) and np.isfinite(map_metrics(maps, maps[::-1], points)).all(axis=None)
    assert scores.equals(map_metrics(maps, gaze, points))
    assert map_metrics(maps, gaze)[["nss", "auc", "sauc", "info_gain"]].isna().all(axis=None)


def test_mismatched_maps_are_refused():
    with pytest.raises(RegardError, match="2 maps, 3 gaze maps"):
        map_metrics(np.ones((2, 8, 8)), np.ones((3, 8, 8)))
    with pytest.raises(RegardError, match="Resize"):
        map_metrics(np.ones((2, 8, 9)), np.ones((2, 8, 8)))


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_floor_leaves_the_image_out_and_ceiling_leaves_the_viewer_out(study):
    gaze = open_gaze(study)
    scores = GazeReference(gaze).compare(gaze.ids[0], SHAPE, WHOLE, {"same": gaze[0]})["scores"]
    others = sum(gaze[at] / gaze[at].sum() for at in range(1, len(gaze)))
    assert scores[FLOOR]["cc"] == pytest.approx(correlation(others, gaze[0]), abs=0.005)
    assert scores[FLOOR]["info_gain"] == pytest.approx(0, abs=1e-9)
    agreement = np.mean([correlation(own, gaze[0] - own) for own in gaze.viewer_maps(0).values()])
    assert scores[CEILING]["cc"] == pytest.approx(agreement, abs=1e-5)
    assert [scores["same"][name] for name in ("cc", "kl", "sim")] == pytest.approx([1, 0, 1], abs=1e-9)


def test_records_are_json_in_any_order_and_the_summary_is_plain(study):
    gaze = open_gaze(study)
    reference, noise = GazeReference(gaze), np.random.default_rng(0).normal(size=SHAPE)

    def records(order):
        return [reference.compare(gaze.ids[at], SHAPE, WHOLE, {"true": gaze[at], "noise": noise}) for at in order]

    forward = summarize_gaze(records(range(12)))
    backward = summarize_gaze(json.loads(json.dumps(records(range(11, -1, -1)), allow_nan=False)))
    pd.testing.assert_frame_equal(forward.summary, backward.summary, check_exact=True)
    assert forward.sentences[0].startswith("true is closer to people than the mean map")
    assert forward.sentences[1].startswith("noise is no closer to people than the mean map")
    cc = forward.scores.pivot(index="image", columns="method", values="cc")
    paired = forward.against_floor.set_index(["metric", "method"])
    expected = stats.ttest_rel(cc["true"], cc[FLOOR]).confidence_interval()
    assert paired.loc[("cc", "true"), ["low", "high"]].tolist() == pytest.approx(list(expected))
    assert paired["closer"]["kl", "true"]
    assert forward.most_different("noise", 1)["image"].tolist() == [cc["noise"].idxmin()]


def test_images_without_gaze_get_a_named_reason(study):
    reference, blank = GazeReference(open_gaze(study)), {"m": np.ones((8, 8))}
    records = [reference.compare(image, (8, 8), Window(0, 0, 0.05, 0.05), blank) for image in ("p0.png", "new.png")]
    assert summarize_gaze(records).skipped == {"no gaze": 1, "no gaze inside the crop": 1}
    assert "too few images" in summarize_gaze([reference.compare("p0.png", (8, 8), WHOLE, blank)]).sentences[0]


def test_signed_and_grainy_maps(study):
    gaze = open_gaze(study)
    grainy = gaze[0] * np.random.default_rng(0).normal(size=SHAPE)

    def cc(values, **options):
        return GazeReference(gaze, **options).compare(gaze.ids[0], SHAPE, WHOLE, {"m": values})["scores"]["m"]["cc"]

    assert [cc(-gaze[0], signed=rule) for rule in ("positive", "abs", "shift")] == pytest.approx([0, 1, -1])
    assert cc(grainy) < 0.7 < 0.9 < cc(grainy, blur=True)


def test_maps_of_a_models_input_need_its_crop(study):
    gaze = open_gaze(study)
    cropped = Maps([gaze[at][8:72, 28:92] for at in range(12)], ids=gaze.ids, geometry="input")
    with pytest.raises(RegardError, match="--resize 256 --size 224"):
        compare_with_gaze(study, {"m": cropped})
    assert compare_with_gaze(study, {"m": cropped}, resize=80, size=64).summary["cc"]["m"] == pytest.approx(1)


def test_real_osie_viewers_agree_more_than_the_mean_map(real_data):
    gaze = open_gaze(real_data / "osie/fixations.csv", sigma_px=24)
    reference = GazeReference(gaze)
    summary = summarize_gaze(reference.compare(image, (60, 80), WHOLE, {}) for image in gaze.ids[:30]).summary
    assert summary["nss_low"][CEILING] > 2 * summary["nss_high"][FLOOR] > 0
    assert summary["sauc_low"][FLOOR] < 0.5 < summary["sauc_high"][FLOOR]


def test_fingerprint_follows_the_gaze_and_the_settings(study):
    table = pd.read_csv(study / "fixations.csv")

    def fingerprint(gaze, sigma_px=None, **options):
        return GazeReference(open_gaze(gaze, study / "images", sigma_px=sigma_px), **options).fingerprint()

    changed = [
        fingerprint(table[1:]),
        fingerprint(table.assign(viewer="a")),
        fingerprint(table, 9),
        fingerprint(table, blur=True),
    ]
    assert fingerprint(table) == fingerprint(study / "fixations.csv")
    assert len({fingerprint(table), *changed}) == 5
