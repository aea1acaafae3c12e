"""Grad-CAM with no layer named, against the layer and reshaping that each architecture's users write by hand."""

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from torch import nn
from toys import random_images

import regard


def tokens(skip, height, width):
    return lambda output: output[:, skip:].reshape(len(output), height, width, -1).permute(0, 3, 1, 2)


def channels_last(output):
    return output.permute(0, 3, 1, 2)


def vit(**options):
    return timm.create_model("vit_tiny_patch16_224", img_size=(64, 96), depth=2, num_classes=5, **options)


def hf(name, **options):
    return transformers.AutoModelForImageClassification.from_config(transformers.AutoConfig.for_model(name, **options))


def last_named(model, ending):
    return [layer for name, layer in model.named_modules() if name.endswith(ending)][-1]


SWIN = {"embed_dim": 12, "depths": [1, 1], "num_heads": [1, 2]}
VIT = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
CASES = {
    "resnet": (lambda: timm.create_model("resnet10t"), "layer4", None),
    "efficientnet": (lambda: timm.create_model("test_efficientnet"), "bn2", None),
    "convnext": (lambda: timm.create_model("convnext_atto"), "norm_pre", None),
    "torchvision-resnet": (torchvision.models.resnet18, "layer4", None),
    "vit": (vit, "norm1", tokens(1, 4, 6)),
    "vit-registers": (lambda: vit(reg_tokens=4), "norm1", tokens(5, 4, 6)),
    "vit-pooled": (lambda: vit(class_token=False, global_pool="avg"), "blocks", tokens(0, 4, 6)),
    "swin": (lambda: timm.models.SwinTransformer(img_size=(64, 96), window_size=4, **SWIN), "norm", channels_last),
    "torchvision-swin": (
        lambda: torchvision.models.SwinTransformer([4, 4], window_size=[4, 4], **SWIN),
        "permute",
        None,
    ),
    "hf-vit": (
        lambda: hf("vit", image_size=(64, 96), intermediate_size=32, **VIT),
        "layernorm_before",
        tokens(1, 4, 6),
    ),
    "hf-swin": (lambda: hf("swin", image_size=(64, 96), window_size=4, **SWIN), "swin.layernorm", tokens(0, 8, 12)),
}


@pytest.mark.parametrize("case", CASES)
def test_gradcam_finds_the_layer_and_the_grid(case):
    torch.manual_seed(0)
    build, ending, to_grid = CASES[case]
    model, images, seen = build().eval(), random_images(2, shape=(64, 96)), []
    with last_named(model, ending).register_forward_hook(lambda *call: seen.append(call[2])):
        output = model(torch.from_numpy(images))
    score = getattr(output, "logits", output)[:, 1].sum()
    activation, slope = map(to_grid or nn.Identity(), (seen[0], torch.autograd.grad(score, seen[0])[0]))
    coarse = (activation * slope.mean(dim=(2, 3), keepdim=True)).sum(dim=1, keepdim=True).detach()
    expected = nn.functional.interpolate(coarse.relu(), (64, 96), mode="bilinear")[:, 0]
    found = regard.explain(model, images, ["gradcam"], target=1)["gradcam"]
    np.testing.assert_allclose(found, expected, atol=1e-3 * float(coarse.abs().max()))


def test_a_model_with_no_grid_is_refused():
    with pytest.raises(regard.RegardError, match="No layer of this model gives a grid"):
        regard.explain(nn.Sequential(nn.Flatten(), nn.Linear(768, 3)), random_images(), ["gradcam"])
