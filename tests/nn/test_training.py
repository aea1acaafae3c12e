import numpy as np
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from torch import nn

import regard
from regard.nn.backbone import Backbone
from regard.nn.training import Schedule, fit


class Regression:
    """Validation is best where the weight is 1, on the way to the training optimum at 2."""

    def __len__(self):
        return 4

    def batch(self, positions, random):
        return torch.ones(len(positions), 1)

    def loss(self, module, batch, epoch):
        return (module(batch) - 2).square().mean()

    def validate(self, module):
        return {"loss": (module.weight.item() - 1) ** 2}


def line():
    module = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(module.weight)
    return module


def test_the_loop_is_torchs_sgd_and_keeps_the_best_validation_epoch():
    module, reference, path = line(), line(), []
    optimizer = torch.optim.SGD(reference.parameters(), lr=0.02, momentum=0.9)
    drops = torch.optim.lr_scheduler.MultiStepLR(optimizer, [8])
    for _ in range(12):
        optimizer.zero_grad(), (reference.weight - 2).square().sum().backward(), optimizer.step(), drops.step()
        path.append(reference.weight.item())
    state = torch.get_rng_state()
    history = fit(module, Regression(), Schedule(12, 4, 0.02, "sgd", drops=(8,)), seed=0)
    np.testing.assert_allclose(history["val_loss"], (np.array(path) - 1) ** 2, atol=1e-5)
    best = np.abs(np.array(path) - 1).argmin()
    assert 0 < best < 11 and module.weight.item() == pytest.approx(path[best]) and history["kept"][best]
    assert torch.equal(state, torch.get_rng_state())


def test_a_user_can_still_configure_accelerate_afterwards():
    fit(line(), Regression(), Schedule(1, 4, 0.1), seed=0)
    assert Accelerator(cpu=True, mixed_precision="bf16").mixed_precision == "bf16"
    AcceleratorState._reset_state(reset_partial_state=True)


def test_divergence_names_the_learning_rate():
    with pytest.raises(regard.RegardError, match="Lower the learning rate"):
        fit(line(), Regression(), Schedule(50, 4, 100, "sgd"), seed=0)


@pytest.mark.parametrize(
    ("name", "side"), [("test_resnet", 2), ("test_convnext", 2), ("test_vit", 4), ("swin_tiny_patch4_window7_224", 2)]
)
def test_any_backbone_gives_a_grid_and_pooled_features(name, side):
    backbone = Backbone(name, 64, pretrained=False).eval()
    grid, pooled = backbone(torch.rand(2, 3, 64, 64))
    assert (grid.shape, pooled.shape) == ((2, backbone.channels, side, side), (2, backbone.width))
    assert backbone.depths == (1 if name == "test_resnet" else 2)
    assert backbone(torch.rand(2, 3, 32, 32))[1].shape == pooled.shape
