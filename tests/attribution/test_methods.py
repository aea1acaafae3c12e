import gc
import tracemalloc

import numpy as np
import pytest
import torch
from captum.attr import GuidedBackprop, LayerGradCam, NoiseTunnel, Saliency
from torch import nn
from torch.nn import functional
from toys import PATCH, PatchReader, hook_count, patch_images, random_images, random_maps, small_cnn

import regard
from regard.attribution.names import BUILT_IN

IMAGES = random_images(3)
INPUTS = torch.from_numpy(IMAGES)
MEAN, STD = torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1), torch.tensor([0.2, 0.25, 0.3]).view(3, 1, 1)


def maps_of(model, method, images=IMAGES, **options):
    (maps,) = regard.explain(model, images, [method], **options).values()
    return np.asarray(maps)


def gradient(model, inputs, target=2):
    inputs = inputs.clone().requires_grad_()
    return torch.autograd.grad(model(inputs)[:, target].sum(), inputs)[0]


def enlarged(grid):
    return functional.interpolate(grid.detach(), (16, 16), mode="bilinear")[:, 0]


def test_input_x_gradient_is_taken_in_normalized_space():
    model, normalized = small_cnn(), (INPUTS - MEAN) / STD
    expected = normalized * gradient(model, normalized)
    wrapped = regard.Classifier(model, MEAN, STD)
    np.testing.assert_allclose(maps_of(wrapped, "ixg", target=2), expected.sum(1), atol=1e-6)
    np.testing.assert_allclose(maps_of(wrapped, "ixg", target=2, channels="abs"), expected.abs().sum(1), atol=1e-6)


def test_integrated_gradients_add_up_to_the_logit_above_the_mean_color():
    model = regard.Classifier(small_cnn(), MEAN, STD)
    expected = (model(INPUTS) - model(MEAN.expand(1, 3, 16, 16)))[:, 2].detach()
    np.testing.assert_allclose(maps_of(model, "ig", target=2).sum(axis=(1, 2)), expected, atol=5e-3)


def test_cam_and_gradcam_by_hand():
    model = small_cnn()
    cam = torch.einsum("c,nchw->nhw", model[-1].weight[2], model[:6](INPUTS))[:, None]
    np.testing.assert_allclose(maps_of(model, "cam", target=2), enlarged(cam), atol=1e-5)
    np.testing.assert_allclose(maps_of(model, "gradcam", target=2), enlarged(cam.relu() / 64), atol=1e-6)


def test_a_named_layer_is_read_before_its_batch_norm():
    model = small_cnn()
    expected = enlarged(LayerGradCam(model, model[0]).attribute(INPUTS, target=2, relu_attributions=True))
    for layer in ("0", model[0]):
        np.testing.assert_allclose(maps_of(model, "gradcam", target=2, layer=layer), expected, atol=1e-6)
    with pytest.raises(regard.RegardError, match="no layer 'conv9'"):
        maps_of(model, "gradcam", layer="conv9")


def test_cam_refuses_a_head_that_is_not_linear():
    model = nn.Sequential(small_cnn(classes=20), nn.Tanh(), nn.Linear(20, 3))
    with pytest.raises(regard.RegardError, match="Use gradcam"):
        maps_of(model, "cam")


def test_occlusion_finds_the_patch():
    (values,) = maps_of(PatchReader(), "occlusion", patch_images(1))
    assert values[PATCH].min() > 0 and not values[13:].any() and not values[:, 12:].any()


class Relus(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.layers, self.first, self.second = small_cnn(norm=False), first, second

    def forward(self, images):
        return self.layers[4:](self.second(self.layers[2](self.first(self.layers[0](images)))))


@pytest.mark.filterwarnings("ignore:Setting backward hooks")
@pytest.mark.parametrize(
    "relu",
    [nn.ReLU(), nn.ReLU(inplace=True), nn.ReLU6(), functional.relu, torch.relu, torch.relu_, lambda x: x.relu()],
    ids=["reused", "in-place", "relu6", "functional", "torch", "torch-in-place", "method"],
)
def test_every_relu_gives_the_same_guided_gradient(relu):
    expected = GuidedBackprop(small_cnn(norm=False)).attribute(INPUTS.clone().requires_grad_(), target=2).sum(1)
    assert not torch.allclose(expected, gradient(small_cnn(norm=False), INPUTS).sum(1), atol=1e-5)
    np.testing.assert_allclose(maps_of(Relus(relu, relu), "gb", target=2), expected, atol=1e-8)


def test_guided_backprop_refuses_a_model_without_relu():
    model = Relus(nn.GELU(), nn.GELU())
    with pytest.raises(regard.RegardError, match="plain gradient"):
        maps_of(model, "gb")
    assert list(regard.explain(model, IMAGES, steps=4)) == ["gradcam", "ixg", "ig"]


class Counting(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.batches = inner, []

    def forward(self, images):
        self.batches.append(len(images))
        return self.inner(images)


def test_ensembles_have_the_moments_of_a_linear_model():
    model = nn.Sequential(nn.Flatten(), nn.Linear(48, 2))
    images, weights = random_images(2, shape=(4, 4)), model[1].weight[1].view(3, 4, 4).detach().numpy()
    maps = regard.explain(model, images, ["ixg-sg", "ixg-sq", "ixg-var"], target=1, samples=5000, sample_noise=0.3)
    variance = (0.09 * weights**2).sum(0)
    np.testing.assert_allclose(maps["ixg-sg"], (weights * images).sum(1), atol=4e-3)
    np.testing.assert_allclose(maps["ixg-var"], [variance] * 2, rtol=0.08)
    np.testing.assert_allclose(maps["ixg-sq"], ((weights * images) ** 2).sum(1) + variance, rtol=0.08)


def test_ensembles_share_their_passes():
    one, three = Counting(small_cnn()), Counting(small_cnn())
    regard.explain(one, IMAGES, ["ixg-sg"])
    regard.explain(three, IMAGES, ["ixg-sg", "ixg-sq", "ixg-var"])
    assert sum(one.batches) == sum(three.batches) > 45


@pytest.mark.parametrize("method", ["ixg-sg", "ig-var", "gradcam-sq", "occlusion"])
def test_the_model_never_sees_more_than_the_batch_size(method):
    model = Counting(small_cnn())
    regard.explain(model, IMAGES[:2], [method], samples=200, steps=2, batch_size=8)
    assert max(model.batches) == 8


@pytest.mark.parametrize("method", [*BUILT_IN, "gb-sg"])
def test_maps_depend_on_neither_batching_nor_order(method):
    expected = maps_of(small_cnn(), method, steps=6, batch_size=2)
    found = maps_of(small_cnn(), method, IMAGES[::-1], steps=6)[::-1]
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("method", BUILT_IN)
def test_a_frozen_model_in_train_mode_works_and_is_left_as_found(method, context):
    model = nn.Sequential(nn.Dropout(), small_cnn()).train().requires_grad_(False)
    model[1][1].eval()
    modes = [layer.training for layer in model.modules()]
    state = {name: value.clone() for name, value in model.state_dict().items()}
    expected = maps_of(small_cnn(), method, steps=4)
    with context():
        np.testing.assert_allclose(maps_of(model, method, INPUTS.clone(), steps=4), expected, atol=1e-6)
        regard.road(model, IMAGES, expected, controls=False)
    assert modes == [layer.training for layer in model.modules()]
    assert all(torch.equal(value, state[name]) for name, value in model.state_dict().items())
    assert all(not p.requires_grad and p.grad is None and p.is_contiguous() for p in model.parameters())


def test_many_calls_and_an_exception_leave_no_hooks_and_flat_memory():
    model = Counting(small_cnn())

    def call_repeatedly(times):
        for _ in range(times):
            regard.explain(model, IMAGES, ["gradcam", "gb"])
            model.batches.clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    tracemalloc.start()
    (bytes_before, tensors_before), (bytes_after, tensors_after) = call_repeatedly(100), call_repeatedly(100)
    tracemalloc.stop()
    assert bytes_after - bytes_before < 30_000 and tensors_after == tensors_before

    def fail_on_a_full_batch(_, inputs):
        if len(inputs[0]) > 1:
            raise ZeroDivisionError

    with model.inner[-1].register_forward_pre_hook(fail_on_a_full_batch), pytest.raises(ZeroDivisionError):
        regard.explain(model.train(), IMAGES, ["gradcam"], target=0, layer="inner.3")
    assert hook_count(model) == 0 and model.training


def test_captum_objects_and_functions_get_the_inputs_that_they_expect():
    module = small_cnn()
    model = regard.Classifier(module, MEAN, STD)

    def plain(model, images, targets):
        return gradient(model, images, int(targets[0])).abs()

    methods = {
        "inner": Saliency(module),
        "outer": Saliency(model),
        "coarse": lambda images, _: random_maps(len(images), (4, 4)),
    }
    maps = regard.explain(
        model, IMAGES, [methods, plain, "plain-sg", NoiseTunnel(Saliency(model))], target=2, sample_noise=0
    )
    assert list(maps) == ["inner", "outer", "coarse", "plain", "plain-sg", "NoiseTunnel"]
    np.testing.assert_allclose(maps["inner"], gradient(module, (INPUTS - MEAN) / STD).abs().sum(1), atol=1e-6)
    for name in ("outer", "plain", "plain-sg"):
        np.testing.assert_allclose(maps[name], gradient(model, INPUTS).abs().sum(1), atol=1e-6)
    assert np.asarray(maps["coarse"]).shape == (3, 16, 16)
    with pytest.raises(regard.RegardError, match="something other than this model"):
        maps_of(model, Saliency(regard.Classifier(small_cnn(), MEAN, STD)))


def test_a_grad_cam_object_works_and_hoards_nothing():
    grad_cam = pytest.importorskip("pytorch_grad_cam")
    module = small_cnn()
    model, theirs = regard.Classifier(module, MEAN, STD), grad_cam.GradCAM(module, [module[5]])
    found, ours = maps_of(model, theirs), maps_of(model, "gradcam")
    assert np.corrcoef(found[0].ravel(), ours[0].ravel())[0, 1] > 0.999
    held = len(theirs.activations_and_grads.activations)
    regard.road(model, IMAGES, found)
    assert len(theirs.activations_and_grads.activations) == held
    assert all(parameter.grad is None for parameter in module.parameters())


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("gradcm", "Did you mean 'gradcam'"),
        (lambda images, targets: images[0, 0], "returned maps shaped"),
        (lambda images, targets: images * np.nan, "image '0' holds NaN"),
        (lambda images, targets: 1 / 0, "failed with ZeroDivisionError"),
        (Saliency, "is a class"),
        (random_maps(3), "Ready-made maps"),
    ],
)
def test_bad_methods(method, message):
    with pytest.raises(regard.RegardError, match=message):
        maps_of(small_cnn(), method)
