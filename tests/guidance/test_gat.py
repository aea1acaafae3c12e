import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from torch.nn import functional
from torchvision.ops import nms
from toys import random_images, small_cnn

import regard
from regard.guidance.mixing import snapmix
from regard.guidance.windows import CXR_WINDOWS, WindowPlan, gaze_windows


def brute_force(values, plan):
    """The mean of every window, then torchvision's non-maximum suppression."""
    (sizes, stride), picked = plan.scaled(*values.shape), []
    for scale, count in zip(sizes, plan.counts, strict=True):
        boxes = [
            (left, top, left + width, top + height)
            for width, height in scale
            for top in range(0, values.shape[0] - height + 1, stride)
            for left in range(0, values.shape[1] - width + 1, stride)
        ]
        means = [values[top:bottom, left:right].mean(dtype=float) for left, top, right, bottom in boxes]
        kept = nms(
            torch.tensor(boxes, dtype=torch.float64), torch.tensor(means, dtype=torch.float64), plan.overlap
        ).tolist()
        picked += [boxes[kept[min(n, len(kept) - 1)]] for n in range(count)]
    return np.array(picked)


@given(st.integers(12, 40), st.integers(12, 40), st.tuples(*[st.integers(1, 5)] * 3), st.integers(0, 999))
def test_windows_match_a_brute_force_search(height, width, counts, seed):
    values, plan = np.random.default_rng(seed).random((height, width), np.float32), WindowPlan(counts)
    assert np.array_equal(gaze_windows(values[None], plan)[0], brute_force(values, plan))


@pytest.mark.parametrize(("plan", "side"), [(WindowPlan(), 448), (CXR_WINDOWS, 224)])
def test_the_papers_windows(plan, side):
    values = gaussian_filter(np.random.default_rng(0).random((side, side), np.float32) ** 200, side / 20)
    (found,) = gaze_windows(values[None], plan)
    assert np.array_equal(found, brute_force(values, plan)) and len(found) == 9
    assert sorted(found[0, 2:] - found[0, :2]) == ([246, 269] if side == 448 else [180, 190])


def test_crops_show_what_was_looked_at():
    images, maps = torch.zeros(2, 3, 64, 64), torch.zeros(2, 64, 64)
    images[0, :, 40:60, 4:24] = maps[0, 40:60, 4:24] = 1
    crops = regard.GazeCrops()(images, maps)
    assert crops.shape == (2, 9, 3, 32, 32) and crops[0, 5].min() == 1 and not crops[1].any()
    assert torch.equal(regard.GazeCrops()(images[0], maps[0]), crops[0])
    with pytest.raises(regard.RegardError, match="same height and width"):
        regard.GazeCrops()(images, maps[:, :32])


def test_all_of_an_images_crops_weigh_as_one_image():
    model, labels = small_cnn(), torch.tensor([0, 3, 1])
    images, crops = torch.from_numpy(random_images(3)), torch.rand(3, 9, 3, 8, 8)
    whole = functional.cross_entropy(model(images), labels)
    each = [functional.cross_entropy(model(crops[n]), labels[n].repeat(9)) for n in range(3)]
    torch.testing.assert_close(regard.gat_loss(model, images, crops, labels), whole + sum(each) / 3)
    partly = regard.gat_loss(model, images, crops, labels, torch.tensor([False, True, False]))
    torch.testing.assert_close(partly, whole + each[1] / 3)


def test_crops_stay_out_of_batch_norms_running_statistics():
    model, plain, images = small_cnn().train(), small_cnn().train(), torch.from_numpy(random_images(3))
    regard.gat_loss(model, images, 5 + torch.rand(3, 9, 3, 8, 8), torch.tensor([0, 3, 1])).backward()
    plain(images)
    assert torch.equal(model[1].running_mean, plain[1].running_mean) and model[1].track_running_stats


def test_snapmix_weighs_labels_by_the_activation_that_remains():
    images = torch.stack([torch.zeros(3, 32, 32), torch.ones(3, 32, 32)])
    activation = torch.rand(2, 32, 32, generator=torch.Generator().manual_seed(0))
    activation[:, 0, 0] = 0
    mixed, weights = snapmix(images, torch.tensor([0, 1]), 2, activation, np.random.default_rng(0))
    hole = mixed[0, 0] > 0.5
    assert 0 < hole.float().mean() < 1 and 0 < weights[0, 1] < 1
    torch.testing.assert_close(weights[0, 0], activation[0][~hole].sum() / activation[0].sum())
