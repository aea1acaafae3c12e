import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from toys import hook_count, random_images, random_maps, small_cnn

import regard
from regard.nn import winograd
from regard.nn.classifier import evaluating
from regard.nn.runner import Runner


def checked_runner(module, images):
    """A runner for a long job, after checking that it gives the module's own probabilities."""
    model = regard.Classifier(module)
    with evaluating(model):
        runner = Runner(model, regard.open_images(images), passes=10**6)
        expected = module(torch.from_numpy(images)).softmax(dim=1).detach()
        np.testing.assert_allclose(runner.probabilities(images), expected, rtol=1e-4, atol=1e-7)
    assert hook_count(module) == 0
    return runner


@pytest.mark.parametrize("name", ["resnet18", "test_efficientnet"])
def test_batch_norms_are_folded_in_a_copy(name):
    module = timm.create_model(name, num_classes=5)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.5, 1.5), nn.init.normal_(layer.running_mean, std=0.1)
    runner = checked_runner(module.eval(), random_images(4, shape=(96, 96)))
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in runner.module.modules())
    assert any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())


class Awkward(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.layers, self.head = kind, small_cnn(), nn.Linear(8 * 256, 3)

    def forward(self, images):
        raw = self.layers[0](images)
        if self.kind == "in-place between":
            raw.relu_()
        features = self.layers[1](raw) + (raw if self.kind == "output used twice" else 0)
        return self.head(features.view(len(images), -1) if self.kind == "view" else features.flatten(1))


@pytest.mark.parametrize("kind", ["in-place between", "output used twice", "view"])
def test_a_model_that_a_copy_would_change_keeps_its_outputs(kind):
    runner = checked_runner(Awkward(kind).eval(), random_images())
    assert isinstance(runner.module.layers[1], nn.BatchNorm2d)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_model():
    runner = checked_runner(torch.jit.script(small_cnn()), random_images())
    assert np.asarray(regard.explain(runner.model, random_images(), "ixg")["ixg"]).any()


@given(st.integers(4, 30), st.integers(4, 30), st.integers(1, 20), st.integers(1, 20), st.booleans())
def test_winograd_equals_the_convolution(height, width, inputs, outputs, bias):
    torch.manual_seed(height)
    direct, images = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias), torch.randn(16, inputs, height, width)
    with torch.no_grad():
        fast = winograd.WinogradConv(direct, passes=10**6)
        torch.testing.assert_close(fast(images), direct(images), atol=5e-5, rtol=0)
    assert "filters" in vars(fast)  # the direct convolution did not stand in


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_accelerators_give_the_cpus_scores(device, tmp_path):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    images, options = random_images(), {"methods": ["cam", "gradcam", "ixg", "ig", "gb-sg", "occlusion"], "steps": 4}
    on_device, on_cpu = (regard.road(small_cnn().to(place), images, random_maps()) for place in (device, "cpu"))
    np.testing.assert_allclose(on_device.scores["probability"], on_cpu.scores["probability"], atol=2e-3)
    assert regard.audit(small_cnn().to(device), images, tmp_path, **options).complete
