import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal, special
from sklearn import metrics
from torch.nn import functional

from regard.driving.attend.heads import AttentionHead, design_head
from regard.driving.attend.scores import box_maxima, contributions, is_central, roc_threshold, summarize
from regard.errors import RegardError
from regard.nn.grid_head import GridHead, grid_labels

grids = st.tuples(st.integers(2, 20), st.integers(2, 20))
seeds = st.integers(0, 10**6)
scored = st.lists(st.tuples(st.booleans(), st.integers(0, 8)), min_size=2, max_size=40).filter(
    lambda rows: len({attended for attended, _ in rows}) == 2 and len({score for _, score in rows}) > 1
)


def columns(rows):
    attended, scores = map(np.array, zip(*rows, strict=True))
    return attended, scores / 8


def test_labels_of_the_papers_figure():
    gaze = torch.zeros(1, 16, 16)
    gaze[0, 5:12, 4:8], gaze[0, 8:11, 8:11], gaze[0, 7, 8], gaze[0, :4] = 1, 0.5, 1, 0.14
    assert grid_labels(gaze, (4, 4)).flatten().nonzero().flatten().tolist() == [5, 9, 10]


@given(grids, seeds)
def test_labels_count_each_cells_share(grid, seed):
    gaze = ndimage.gaussian_filter(np.random.default_rng(seed).random((18, 32)), 2).astype(np.float32)
    marked = np.kron((gaze - gaze.min()) / np.ptp(gaze) > 0.15, np.ones(grid, int))
    counts = marked.reshape(grid[0], 18, grid[1], 32).sum(axis=(1, 3))
    assert np.array_equal(grid_labels(torch.tensor(gaze)[None], grid)[0], counts * counts.size > counts.sum())


@pytest.mark.parametrize("grid", [(2, 2), (16, 16), (9, 32)])
def test_smoothing_follows_the_papers_steps(grid):
    logits = 3 * torch.randn(1, *grid, generator=torch.Generator().manual_seed(0))
    filled = torch.kron(logits[0].sigmoid(), torch.ones(576 // grid[0], 1024 // grid[1]))
    small = functional.interpolate(filled[None, None], (36, 64), mode="bilinear")[0, 0].numpy()
    kernel = np.outer(*[signal.windows.gaussian(5, 2**0.5)] * 2)
    expected = special.softmax(np.pad(signal.convolve2d(small, kernel / kernel.sum(), "valid"), 2))
    np.testing.assert_allclose(GridHead(4, grid).smooth(logits)[0], expected, rtol=1e-4)


def test_grid_head_is_the_papers():
    head, features = GridHead(512, (16, 16)).eval(), torch.randn(2, 1, 512, 12, 20)
    assert sum(weights.numel() for weights in head.parameters()) == 513 * 16 + 961 * 256  # its 0.25 million
    expected = head.cells(functional.avg_pool2d(head.narrow(features[:, 0]), 2).flatten(1))
    torch.testing.assert_close(head(features).flatten(1), expected, atol=1e-5, rtol=0)
    seen = []
    head.narrow.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    head.train()(0 * features)
    assert seen[0].std().item() == pytest.approx(0.5, abs=0.02)  # unit noise, averaged in fours


def test_lstm_reads_the_past_at_its_own_rate():
    design = design_head("grid-lstm", 4, 4, 3.0)
    assert design.steps([(at / 30, at) for at in range(61)]) == [30, 40, 50, 60]
    assert design.steps([(0, "first"), (1 / 3, "now")]) == ["now", "now", "first", "now"]
    head, features = AttentionHead(design, 4, 1).eval(), torch.randn(1, 4, 4, 6, 10)
    assert not torch.allclose(head(features), head(features[:, [1, 0, 2, 3]]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("grd", None, None, 3), "Did you mean 'grid'"),
        (("conv", 8, None, 3), "has no grid"),
        (("grid", 100, None, 3), "from 2 to 36"),
        (("grid", 8, 4, 3), "reads one frame"),
        (("grid-lstm", 8, 4, None), "separate photos"),
        (("grid-lstm", 8, 0, 3), "from 1 to 64"),
    ],
)
def test_wrong_heads(arguments, message):
    with pytest.raises(RegardError, match=message):
        design_head(*arguments)


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), seeds)
def test_a_score_is_the_maximum_of_the_pixels_that_a_box_touches(box, seed):
    values = np.random.default_rng(seed).random((36, 64))
    (left, right), (top, bottom) = sorted(box[::2]), sorted(box[1::2])
    y, x = np.mgrid[:36, :64]
    touched = (x + 1 > min(left * 64, 63)) & (x <= right * 64) & (y + 1 > min(top * 36, 35)) & (y <= bottom * 36)
    assert box_maxima(values, np.array([box])) == [values[touched].max()]


def test_the_center_is_where_the_mean_map_is_high():
    mean_map = np.zeros((36, 64))
    mean_map[:18, 32:] = 1
    boxes = np.array([[0.6, 0.1, 0.9, 0.3], [0, 0, 0.8, 0.4], [0.6, 0.6, 1, 1]])
    assert is_central(mean_map, boxes).tolist() == [True, False, False]


@given(scored)
def test_threshold_is_the_best_point_of_the_roc_curve(rows):
    attended, scores = columns(rows)
    false, true, _ = metrics.roc_curve(attended, scores, drop_intermediate=False)
    chosen = scores > roc_threshold(attended, scores)
    assert chosen[attended].mean() * (~chosen[~attended]).mean() == pytest.approx((true * (1 - false)).max())


@given(scored)
def test_metrics_agree_with_scikit_learn(rows):
    attended, scores = columns(rows)
    found, chosen = {name: each.mean() for name, each in contributions(attended, scores, 0.5).items()}, scores > 0.5
    expected = {
        "auc": metrics.roc_auc_score(attended, scores),
        "precision": metrics.precision_score(attended, chosen, zero_division=np.nan),
        "recall": metrics.recall_score(attended, chosen),
        "f1": metrics.f1_score(attended, chosen),
        "accuracy": metrics.accuracy_score(attended, chosen),
    }
    assert found == pytest.approx(expected, nan_ok=True)


def test_intervals_agree_with_a_bootstrap_over_groups():
    random = np.random.default_rng(0)
    group = np.arange(60).repeat(20)
    attended = random.random(len(group)) < 0.4
    score = special.expit((2 * attended - 1) * random.normal(0.7, 1, 60)[group] + random.normal(size=len(group)))
    objects = pd.DataFrame({"group": group, "attended": attended, "score": score, "baseline_score": 1 - score})
    frames = pd.DataFrame({"group": range(60), **dict.fromkeys(["kl", "cc", "baseline_kl", "baseline_cc"], 0.5)})
    summary = summarize(frames, objects.assign(region="center"), 0.5, 0.5).set_index(["region", "metric", "map"])
    draws = [(20 * random.integers(60, size=(60, 1)) + np.arange(20)).ravel() for _ in range(300)]
    for metric, measure in {"auc": metrics.roc_auc_score, "f1": lambda a, s: metrics.f1_score(a, s > 0.5)}.items():
        _, low, high = summary.loc["all", metric, "head"]
        assert high - low == pytest.approx(4 * np.std([measure(attended[at], score[at]) for at in draws]), rel=0.15)
    assert summary.loc["periphery"].isna().all(axis=None)
