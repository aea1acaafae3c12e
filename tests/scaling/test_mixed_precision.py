"""CUDA's bf16 path, run on the CPU."""

import numpy as np
import pytest
import torch
from scaling.launched import TINY
from torch import nn

import regard
from regard.nn import accelerating
from regard.nn.training import Schedule, fit


def in_bf16(monkeypatch):
    monkeypatch.setattr(accelerating, "precision_on", lambda device: "bf16")


class Peeking:
    """Looks at the model without gradients before it takes the loss, as SnapMix does."""

    def __len__(self):
        return 2

    def batch(self, positions, random):
        return torch.ones(2, 1)

    def loss(self, module, batch, epoch):
        with torch.no_grad():
            self.dtype = module(batch).dtype
        return module(batch).sum()

    def validate(self, module):
        return {}


def test_weights_stay_float32_and_learn_after_a_pass_without_gradients(monkeypatch):
    in_bf16(monkeypatch)
    module, task = nn.Linear(1, 1, bias=False), Peeking()
    nn.init.zeros_(module.weight)
    fit(module, task, Schedule(1, 2, 0.5, "sgd", drops=()), seed=0)
    assert (task.dtype, module.weight.dtype, module.weight.item()) == (torch.bfloat16, torch.float32, -1)


@pytest.mark.parametrize(("guides", "freeze"), [("zoom,gat,kfn,snapmix", False), ("gat", True)])
def test_every_kind_of_loss_stays_close_to_float32(shapes, tmp_path, monkeypatch, guides, freeze):
    options = {"gaze": shapes / "simulated-gaze.csv", "guide": guides, "freeze": freeze, "size": 32, **TINY}
    options |= {"schedule": Schedule(1, 16, 1e-3, "sgd"), "epochs_without_crops": 0}
    exact = regard.train(shapes, tmp_path / "exact", **options).history["loss"]
    in_bf16(monkeypatch)
    mixed = regard.train(shapes, tmp_path / "mixed", **options).history["loss"]
    assert (exact != mixed).all()
    np.testing.assert_allclose(mixed, exact, rtol=0.05)
