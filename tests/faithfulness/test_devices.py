"""The path that a model on CUDA takes, on a pretend GPU and on a real one where there is one."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from pretend_gpu import DEVICE, PretendGpu
from torch.utils._python_dispatch import TorchDispatchMode
from toys import Through, patch_images, random_images, random_maps, small_cnn

import regard
from regard.data.layouts import open_images
from regard.faithfulness import imputers, removal, tensor_fills
from regard.faithfulness.gain import Gain
from regard.nn.gain_networks import Generator
from regard.teaching.capture import capture, select

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture
def counts(monkeypatch):
    monkeypatch.setattr(imputers, "TENSOR_DEVICES", (DEVICE.type,))
    with (gpu := PretendGpu()), gpu.keeping_values:
        yield gpu.counts


@pytest.fixture(params=["pretend", pytest.param("cuda", marks=NEEDS_CUDA)])
def device(request, monkeypatch):
    if request.param == "cuda":
        monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # the model's rounding is not under test
        return torch.device("cuda", 0)
    request.getfixturevalue("counts")
    return DEVICE


def classifier(device="cpu"):
    """Only the module is moved, as when a user wraps their own."""
    return regard.Classifier(small_cnn().to(device), mean=0.5, std=0.1)


def untrained_gain(device):
    torch.manual_seed(0)
    return Gain(Generator(3).to(device), {"architecture": {"channels": 3}})


def assert_same_scores(found, expected):
    pd.testing.assert_frame_equal(found.scores, expected.scores, atol=2e-4, rtol=0)
    pd.testing.assert_frame_equal(found.maps, expected.maps, atol=1e-5)


@pytest.mark.parametrize("fill", ["linear", "mean", "zero", 0.3, "gain", lambda images, removed: 1 - images])
def test_road_gives_the_cpus_scores(device, fill):
    """Heavy noise and maps full of ties: other draws than the CPU's would show."""
    images, maps = random_images(3, shape=(17, 20)), {"tied": random_maps(3, (17, 20)).round()}

    def scored(device):
        imputer = untrained_gain(device) if fill == "gain" else fill
        return regard.road(classifier(device), images, maps, fractions=(0, 0.3, 0.9, 1), imputer=imputer, noise=0.3)

    assert_same_scores(scored(device), scored("cpu"))


@pytest.mark.parametrize("batch_size", [1, 3])
def test_blocks_may_end_within_a_map_or_an_image(monkeypatch, batch_size):
    arguments = {"model": classifier(), "images": random_images(4), "maps": random_maps(4), "fractions": (0.2, 0.5, 1)}
    expected = regard.road(**arguments, controls=False)
    monkeypatch.setattr(imputers, "TENSOR_DEVICES", ("cpu",))
    monkeypatch.delattr(imputers, "fill_linear")
    assert_same_scores(regard.road(**arguments, controls=False, batch_size=batch_size), expected)


def test_images_go_up_once_and_only_scores_come_down(counts, monkeypatch):
    images, model, blocks = random_images(8, shape=(64, 64)), classifier(DEVICE), []
    monkeypatch.setattr(removal, "fill_tensors", lambda *given: blocks.append(1) or tensor_fills.fill_tensors(*given))
    regard.road(model, images, random_maps(8, (7, 7)), controls=False)
    assert len(blocks) == 1
    assert counts["up"] < 4 * images.nbytes  # twice the images and once the rankings, though each is imputed ten times
    assert counts["down"] < images[0].nbytes / 20
    assert counts["waits"] < 20


def test_a_model_that_returns_nan_on_imputed_images_is_refused(device):
    model = Through(small_cnn(), lambda scores: scores * torch.nan if len(scores) > 6 else scores).to(device)
    with pytest.raises(regard.RegardError, match="returned NaN"):
        regard.road(model, random_images(), random_maps(), controls=False, imputer="zero")


@pytest.mark.parametrize(
    ("dtype", "low", "high", "allowed"),
    [
        (torch.float32, 0, 1, 1e-3),
        (torch.float32, -2, 3, 5e-3),
        (torch.float64, 0, 1, 1e-3),
        (torch.bfloat16, 0, 1, 1e-2),
        (torch.uint8, 0, 255, 1),
        (torch.int32, 0, 2**26, 2**16),
    ],
)
def test_impute_stays_on_the_device_with_the_cpus_noise(device, monkeypatch, dtype, low, high, allowed):
    monkeypatch.setattr(tensor_fills, "PIXELS_AT_ONCE", 4 * 19 * 23)
    images = (low + (high - low) * torch.from_numpy(random_images(shape=(19, 23))).double()).to(dtype)
    removed = torch.from_numpy(random_maps(shape=(19, 23)) < 0.6)
    filled = regard.impute(images.to(device), removed.to(device), noise=0.1, seed=5)
    assert (filled.device, filled.dtype) == (device, dtype)
    difference = (filled.cpu().double() - regard.impute(images, removed, noise=0.1, seed=5).double()).abs()
    assert difference.max() <= allowed and not (difference * ~removed[:, None]).any()


class CoarseProducts(TorchDispatchMode):
    """Rounds the factors of matrix products and convolutions to TF32's ten bits."""

    calls = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket.__name__ in ("mm", "bmm", "convolution"):
            self.calls += 1
            args = [*((each.view(torch.int32) & -(2**13)).view(torch.float32) for each in args[:2]), *args[2:]]
        return func(*args, **kwargs or {})


def test_the_solver_withstands_tf32_and_autocast(monkeypatch):
    images, removed = random_images(2, shape=(90, 120)).round(), np.zeros((90, 120), bool)
    removed[3:, :-4] = True
    expected = regard.impute(images, removed, noise=0)
    monkeypatch.setattr(imputers, "TENSOR_DEVICES", ("cpu",))
    with torch.autocast("cpu"), CoarseProducts() as products:
        found = regard.impute(torch.from_numpy(images), removed, noise=0)
    assert products.calls and np.abs(found.numpy() - expected).max() < 1e-3


def test_every_method_explains_on_the_device(device):
    own = {"own": lambda images, targets: images * targets[:, None, None, None]}
    methods = ["cam", "gradcam", "ixg", "ig", "gb", "occlusion", "ixg-sg", "gradcam-sq", own]
    found, expected = (
        regard.explain(classifier(each), random_images(2), methods, steps=4, samples=2) for each in (device, "cpu")
    )
    for name, maps in expected.items():
        np.testing.assert_allclose(found[name], maps, atol=1e-3 * np.abs(maps).max())


def test_teaching_reads_activations_from_the_device(device):
    chosen = select(open_images(patch_images(20)).with_labels([0, 1, 2, 3] * 5), None)
    found, expected = (capture(classifier(each), chosen, head="own") for each in (device, "cpu"))
    np.testing.assert_allclose(found.masked, expected.masked, atol=5e-3)


def test_arrays_are_imputed_without_torch_or_pandas():
    code = "import sys, numpy as np, regard; regard.impute(np.ones((1, 1, 2, 2)), np.eye(2, dtype=bool))"
    subprocess.run([sys.executable, "-c", f"{code}; assert not {{'torch', 'pandas'}} & set(sys.modules)"], check=True)
