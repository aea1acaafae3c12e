"""Grad-CAM for a network that looks more than once: each view's map is laid where that view lies in the input."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from regard.attribution.cam import LayerTap, probe_like
from regard.attribution.layers import find_layer
from regard.data.framing import resample
from regard.errors import UnsuitedMethodError, check_choice
from regard.nn.runner import Runner


class BranchActivation:
    """`branch` names one view of a zoom or fusion network. Without it, the views' maps are added."""

    def __init__(self, runner: Runner, branch: Any) -> None:
        network: Any = runner.module
        self._network, branches = network, network.branches()
        if branch is not None:
            check_choice("branch", branch, branches)
        backbone = network.backbone
        probe = probe_like(network.whole_view(runner.inputs([runner.example])), 1)
        found = find_layer(backbone, lambda images: network.summary(*backbone(images)), probe)
        self.layer_name = f"{found.name} of {branch or 'every view'}"
        self._logits, self._views = runner.logits, []
        earlier: Counter[Any] = Counter()
        for view, (name, owner) in enumerate(branches.items()):
            call = found.call * (earlier[owner] + 1)
            earlier[owner] += 1
            if branch in (None, name):
                self._views.append((view, replace(found, module=owner.get_submodule(found.name), call=call)))

    def gradcam(self, inputs: Tensor, targets: Tensor) -> Tensor:
        total = np.zeros((len(inputs), 1, *inputs.shape[2:]), np.float32)
        boxes = self._network.boxes(inputs).tolist()
        for view, layer in self._views:
            coarse = LayerTap(self._logits, layer).weighted(inputs, targets, rectify=False).float().cpu().numpy()
            for canvas, grid, places in zip(total[:, 0], coarse[:, 0], boxes, strict=True):
                left, top, right, bottom = places[view]
                # As evidence for each pixel, so that views of different sizes add up.
                share = grid.size / ((bottom - top) * (right - left))
                canvas[top:bottom, left:right] += share * resample(grid, (bottom - top, right - left))
        return torch.from_numpy(total.clip(min=0))

    def linear_cam(self) -> Any:
        raise UnsuitedMethodError("CAM needs one grid of features, and this model has several views. Use gradcam.")
