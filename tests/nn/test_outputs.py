from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from toys import PatchReader, Through, patch_images, patch_maps, random_images, random_maps, small_cnn

import regard

IMAGES, MAPS = random_images(), random_maps()


def scores(model, **options):
    return regard.road(model, IMAGES, MAPS, controls=False, **options).scores


def softmax_by_hand(logits):
    return logits.exp() / logits.exp().sum(dim=1, keepdim=True)


OUTPUTS = {
    "attribute": lambda z: SimpleNamespace(logits=z),
    "dict": lambda z: {"features": z[:, :2], "logits": z},
    "tuple": lambda z: (z, z[:, :2]),
    "pooled": lambda z: z[:, :, None, None],
    "softmax": nn.Softmax(dim=1),
    "log-softmax": lambda z: z.log_softmax(dim=1),
    "softmax-by-hand": softmax_by_hand,
}


@pytest.mark.parametrize("kind", OUTPUTS)
def test_every_kind_of_output_gives_the_same_scores(kind):
    found, expected = scores(Through(small_cnn(), OUTPUTS[kind])), scores(small_cnn())
    np.testing.assert_allclose(found["probability"], expected["probability"], atol=1e-6)
    assert found["correct"].equals(expected["correct"])


def test_a_final_softmax_does_not_change_the_maps():
    with_softmax, without = (
        regard.explain(m, IMAGES, "ixg")["ixg"] for m in (Through(small_cnn(), nn.Softmax(1)), small_cnn())
    )
    np.testing.assert_allclose(with_softmax, without, atol=1e-7)


@pytest.mark.parametrize(
    "finish",
    [lambda z: z, lambda z: z[:, 0], torch.sigmoid, lambda z: 1 / (1 + (-z).exp())],
    ids=["logit", "flat", "sigmoid", "sigmoid-by-hand"],
)
def test_one_logit(finish):
    images = patch_images(6)
    images[:3] /= 2  # these are class 0
    one_logit = Through(PatchReader(), lambda z: finish(z[:, 1:] - z[:, :1]))
    found, expected = (regard.road(m, images, patch_maps(6), [0, 0, 0, 1, 1, 1]) for m in (one_logit, PatchReader()))
    assert found.images["right"].all()
    np.testing.assert_allclose(found.scores["probability"], expected.scores["probability"], atol=1e-5)


def test_a_logit_that_happens_to_lie_between_0_and_1_is_still_a_logit():
    model = nn.Sequential(nn.Flatten(), nn.LayerNorm(768), nn.Linear(768, 1))
    nn.init.normal_(model[2].weight, std=1e-3), nn.init.constant_(model[2].bias, 0.5)
    expected = model(torch.from_numpy(IMAGES)).sigmoid()[:, 0].detach()
    np.testing.assert_allclose(regard.road(model, IMAGES, MAPS).images["confidence"], expected, atol=1e-6)


def test_a_sigmoid_for_each_class_is_kept():
    model = Through(small_cnn(), torch.sigmoid)
    expected = model(torch.from_numpy(IMAGES)).max(dim=1).values.detach()
    np.testing.assert_allclose(regard.road(model, IMAGES, MAPS).images["confidence"], expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_models_in_other_precisions(dtype):
    model = small_cnn().to(dtype)
    np.testing.assert_allclose(
        scores(model, target=0)["probability"], scores(small_cnn(), target=0)["probability"], atol=0.01
    )
    assert all(np.asarray(maps).any() for maps in regard.explain(model, IMAGES, steps=4).values())


@pytest.mark.parametrize(
    ("model", "message"),
    [(nn.Conv2d(3, 2, 1), "needs a classifier"), (Through(small_cnn(), lambda z: z * np.nan), "returned NaN")],
)
def test_outputs_that_cannot_be_scored(model, message):
    with pytest.raises(regard.RegardError, match=message):
        scores(model)
