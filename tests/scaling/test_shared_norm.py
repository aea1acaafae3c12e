import pytest
import torch
from timm.layers import BatchNormAct2d
from torch import distributed

from regard.nn.shared_norm import SharedBatchNorm


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-2)])
def test_it_is_batch_norm_of_all_processes_images(monkeypatch, dtype, tolerance):
    """The other process is simulated, and has the same images."""
    monkeypatch.setattr(distributed, "all_reduce", lambda tensor: tensor.mul_(2))
    random = torch.Generator().manual_seed(0)
    images, weights = (3 + torch.randn(2, 3, 4, 5, 5, generator=random)).to(dtype).unbind()
    shared, whole = BatchNormAct2d(4), BatchNormAct2d(4)
    for layer in (shared, whole):
        layer.weight.data = torch.tensor([0.5, 1, 2, -1])
    own, both = images.clone().requires_grad_(), images.repeat(2, 1, 1, 1).requires_grad_()
    with SharedBatchNorm():
        found = shared(own)
    expected = whole(both)
    found.backward(weights), expected.backward(weights.repeat(2, 1, 1, 1))
    torch.testing.assert_close(
        [found, own.grad, 2 * shared.weight.grad, 2 * shared.bias.grad, shared.running_mean, shared.running_var],
        [expected[:3], both.grad[:3], whole.weight.grad, whole.bias.grad, whole.running_mean, whole.running_var],
        rtol=tolerance,
        atol=tolerance,
    )
