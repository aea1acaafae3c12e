"""Turns whatever a model returns into logits, so that softmax is applied exactly once."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from regard.errors import RegardError

OUTPUT_KINDS = ("auto", "logits", "probabilities")
_SQUASHING = ("softmax", "log_softmax", "sigmoid", "special_expit")
_LINEAR_STEPS = ("Addmm", "Mm", "Convolution", "Mean", "Sum", "Add")
_RESHAPING_STEPS = ("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "Select", "Slice", "Clone")


def class_scores(output: Any, count: int) -> Tensor:
    """The (N, K) scores in a tensor, an object with `.logits`, a dict or a tuple."""
    found = getattr(output, "logits", output)
    if isinstance(found, Mapping):
        named = [found[key] for key in ("logits", "out", "output", "scores", "probs", "probabilities") if key in found]
        found = named[0] if named else next(iter(found.values())) if len(found) == 1 else found
    if isinstance(found, tuple | list):
        found = next((part for part in found if isinstance(part, Tensor) and part.ndim), None)
    if not isinstance(found, Tensor):
        raise RegardError(
            f"The model returned a {type(output).__name__} with no class scores in it. "
            "Return a tensor shaped (images, classes), alone, first in a tuple or under the key 'logits'."
        )
    if (count > 1 and found.shape[:1] != (count,)) or sum(side > 1 for side in found.shape[1:]) > 1:
        raise RegardError(
            f"For {count} images the model returned scores shaped {tuple(found.shape)}. "
            "regard needs a classifier, which returns (images, classes)."
        )
    return found.reshape(count, -1)


class _LastSquash(TorchFunctionMode):
    """Remembers the input and output of the last softmax or sigmoid."""

    name, before, after = "", torch.empty(0), torch.empty(0)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if args and getattr(func, "__name__", "") in _SQUASHING:
            self.name, self.before, self.after = func.__name__, args[0], result
        return result

    def made(self, scores: Tensor) -> bool:
        return self.after.numel() == scores.numel() and torch.equal(self.after.reshape(scores.shape), scores)


def _are_probabilities(scores: Tensor) -> bool:
    totals = scores.float().sum(dim=1)
    return bool(((scores >= 0) & (scores <= 1)).all() and (scores.shape[1] == 1 or ((totals - 1).abs() < 5e-3).all()))


def _always_probabilities(module: Callable[[Tensor], Any], image: Tensor) -> bool:
    """Logits can look like probabilities on one input, but do not stay that way on extreme ones."""
    noise = torch.randn(image.shape, generator=torch.Generator().manual_seed(0)).to(image)
    for probe in (50 * noise, -50 * noise, image + 20, image - 20):
        with torch.enable_grad():
            scores = class_scores(module(probe.requires_grad_()), 1)
        if not _are_probabilities(scores) and scores.isfinite().all():
            return False
    step = scores.grad_fn
    while step is not None and step.name().startswith(_RESHAPING_STEPS):
        step = step.next_functions[0][0]
    return scores.shape[1] > 1 or step is None or not step.name().startswith(_LINEAR_STEPS)


class OutputReader:
    """Finds out on its first call what a model's outputs are, and from then on returns logits."""

    def __init__(self, kind: str = "auto") -> None:
        self._declared, self._independent = kind, False
        self.kind: str | None = "logits" if kind == "logits" else None

    def logits(self, module: Callable[[Tensor], Any], inputs: Tensor) -> Tensor:
        if self.kind in ("logits", "probabilities"):
            scores = class_scores(module(inputs), len(inputs))
        else:
            with _LastSquash() as squash:
                scores = class_scores(module(inputs), len(inputs))
            self.kind = self.kind or self._detect(module, inputs, scores, squash)
            if self.kind in _SQUASHING:
                scores = squash.before.reshape(scores.shape)  # the true logits: no underflow, and the same gradients
        scores = scores.float()
        if self.kind == "probabilities":
            scores = scores.logit(1e-7) if scores.shape[1] == 1 else scores.clamp_min(1e-38).log()
        # One logit z becomes two whose softmax is (1 - sigmoid z, sigmoid z), so either class can be explained.
        return torch.cat([-scores, scores], dim=1) / 2 if scores.shape[1] == 1 else scores

    def _detect(self, module: Callable[[Tensor], Any], inputs: Tensor, scores: Tensor, squash: _LastSquash) -> str:
        if squash.made(scores):
            self._independent = "softmax" not in squash.name and scores.shape[1] > 1
            return squash.name
        if self._declared == "probabilities":
            return "probabilities"
        looks_so = _are_probabilities(scores) and _always_probabilities(module, inputs[:1].detach())
        return "probabilities" if looks_so else "logits"

    def probabilities(self, logits: Tensor) -> Tensor:
        """Softmax, unless the model ends in a sigmoid for each class."""
        return logits.sigmoid() if self._independent else logits.softmax(dim=1)
