import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import regard
from regard.guidance.recipes import Variant, make_recipe
from regard.nn.backbone import Backbone


def network(guide, **options):
    torch.manual_seed(0)
    design = make_recipe(None, model="test_resnet", size=112, **options).architecture(Variant.parse(guide), ("a", "b"))
    return design.build(Backbone("test_resnet", 112, pretrained=False)).eval()


class LooksAt(nn.Module):
    def __init__(self, row, column):
        super().__init__()
        down, across = np.indices((28, 28))
        self.log_density = torch.tensor(-((down - row) ** 2 + (across - column) ** 2) / 20).float()

    def forward(self, grid):
        return self.log_density.expand(len(grid), -1, -1)


def test_zoom_crops_around_the_predicted_gaze_at_full_resolution():
    zoom, images = network("zoom", windows=[0.5, 0.25]), torch.rand(1, 3, 224, 224)
    zoom.gaze_head = LooksAt(5, 18.4)
    assert zoom.boxes(images).tolist() == [[[0, 0, 224, 224], [88, 8, 200, 120], [120, 16, 176, 72]]]
    assert torch.equal(zoom.second_views(images, zoom.gaze_head(images).exp())[1], images[:, :, 16:72, 120:176])
    assert network("zoom:center").boxes(images)[0, 2].tolist() == [56, 56, 168, 168]


def test_windows_of_one_size_keep_apart():
    maps = torch.zeros(1, 28, 28)
    maps[0, :7, :7], maps[0, 20:27, 14:21] = 2, 1.9
    assert network("zoom", windows=[0.25, 0.25]).windows(maps, (28, 28)).tolist() == [[[0, 0, 7, 7], [14, 20, 21, 27]]]


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_fusion_masks_the_pixels_before_normalization(threshold):
    model = network("kfn", map_threshold=threshold).with_preprocessing()
    pixels, maps = torch.rand(1, 3, 112, 112), torch.linspace(0, 1, 112).expand(1, 112, 112)
    (masked,) = model.module.second_views(model.normalize(pixels), maps)
    torch.testing.assert_close(model.denormalize(masked), pixels * (maps if threshold is None else maps > threshold))


@pytest.mark.parametrize(("guide", "branch"), [("kfn", "gaze"), ("zoom", "zoom1")])
def test_gradcam_of_a_branch_lies_where_that_branch_looked(guide, branch):
    net, pixels = network(guide), torch.rand(1, 3, 224, 224)
    net.gaze_head, model, grids = LooksAt(5, 18.4), net.with_preprocessing(), []
    layer = net.gaze_backbone.model.layer4 if guide == "kfn" else net.backbone.grid
    with layer.register_forward_hook(lambda *call: grids.append(call[2])):
        logits = model(pixels)
    grid = grids[0 if guide == "kfn" else 1]
    left, top, right, bottom = net.boxes(pixels)[0, 1].tolist()
    for target in (0, 1):
        (slope,) = torch.autograd.grad(logits[0, target], grid, retain_graph=True)
        coarse = (grid * slope.mean(dim=(2, 3), keepdim=True)).sum(dim=1, keepdim=True).detach()
        expected = np.zeros((224, 224))
        enlarged = functional.interpolate(coarse, (bottom - top, right - left), mode="bilinear")[0, 0]
        expected[top:bottom, left:right] = enlarged.relu() * coarse.numel() / enlarged.numel()
        found = regard.explain(model, pixels, "gradcam", layer=branch, target=target)["gradcam"][0]
        np.testing.assert_allclose(
            found, expected, atol=1e-3 * float(coarse.abs().max()) * coarse.numel() / enlarged.numel()
        )


def test_a_window_smaller_than_the_backbones_stride_is_enlarged():
    design = make_recipe(None, model="test_convnext", size=32, windows=[0.25]).architecture(Variant.parse("zoom"), "ab")
    assert design.build(Backbone("test_convnext", 32, pretrained=False))(torch.rand(2, 3, 64, 64)).shape == (2, 2)
