import numpy as np
import pytest
import torch

import regard
from regard.faithfulness import imputers

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="session", params=["kernels", "cpu", pytest.param("cuda", marks=NEEDS_CUDA)])
def impute(request):
    """`regard.impute` from arrays to an array: by the CPU's kernels, or by the tensor code on a device."""

    def on_tensors(images, removed, **options):
        given = torch.from_numpy(np.ascontiguousarray(images)).to(request.param)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(imputers, "TENSOR_DEVICES", (request.param,))
            filled = regard.impute(given, removed, **options)
        assert filled.device == given.device
        return filled.cpu().numpy()

    return regard.impute if request.param == "kernels" else on_tensors
