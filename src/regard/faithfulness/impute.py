"""`impute`: fills the removed pixels of a user's arrays or tensors."""

import math
from typing import Any

import numpy as np

from regard.data.arrays import is_tensor, to_numpy
from regard.data.model_input import WHITE_LEVELS, value_span
from regard.errors import RegardError, check_count
from regard.faithfulness.fills import survey
from regard.faithfulness.imputers import Imputer, fills_on
from regard.faithfulness.noise import keys_from, noise_key


def impute(
    images: Any,
    removed: Any,
    noise: float = 0.01,
    seed: int = 0,
    *,
    imputer: Any = "linear",
    value_range: float | None = None,
) -> Any:
    """Fill removed pixels by ROAD's noisy linear imputation. The result has the type, dtype and device of `images`.

    An image's result depends on its kept pixels, its mask and the seed alone. With every pixel removed it is flat
    mid-grey.

    Args:
        images: (N, C, H, W), as an array or a tensor. A CUDA tensor is filled on its GPU.
        removed: bool (N, H, W), or one (H, W) mask for all.
        noise: the standard deviation of the noise on filled pixels, as a share of the pixel range.
        imputer: "linear", "mean" (each image's channel means), "zero", a number, a function of (images, removed),
            or what `fit_gain` returns or wrote.
        value_range: the pixel range. By default 255 for uint8, 1 for floats in [0, 1], and otherwise each image's own.
    """
    method = Imputer(imputer, noise)
    check_count("The seed", seed, 0)
    if value_range is not None and not 0 < value_range < math.inf:
        raise RegardError(f"value_range is the distance from black to white, above 0, not {value_range}.")
    on_device = is_tensor(images) and fills_on(images.device)
    source = images.detach() if on_device else to_numpy(images)
    masks = _checked_masks(source, removed if on_device and is_tensor(removed) else to_numpy(removed))
    span = value_range or WHITE_LEVELS.get(_dtype(source))
    if on_device:
        return _impute_tensors(source, masks, method, span, noise_key(int(seed)))
    result = _impute_arrays(source, masks, method, span, noise_key(int(seed)))
    return images.new_tensor(result) if is_tensor(images) else result


def _impute_arrays(source: Any, masks: Any, method: Imputer, span: float | None, salt: np.uint64) -> np.ndarray:
    masks = np.ascontiguousarray(np.broadcast_to(masks, (len(source), *source.shape[2:])))
    filled = np.empty(source.shape, np.float32)

    def work(part: slice) -> None:
        filled[part] = source[part]
        images, removed = filled[part], masks[part]
        count, channels = images.shape[:2]
        extremes, checksums = np.empty((count, 2), np.float32), np.empty((count, channels), np.int32)
        flat = images.reshape(count, channels, -1).view(np.int32)
        survey(flat, removed.reshape(count, -1).view(np.uint8), extremes.view(np.int32), checksums)
        method.fill_in_place(images, removed, _spans(extremes, removed, part.start, span), keys_from(checksums) ^ salt)

    if source.size:
        method.share_out(work, len(source), masks[0].size)
    if source.dtype.kind in "iu":
        filled = filled.round().clip(np.iinfo(source.dtype).min, np.iinfo(source.dtype).max)
    return filled if source.dtype == np.float32 else np.where(masks[:, None], filled.astype(source.dtype), source)


def _impute_tensors(source: Any, masks: Any, method: Imputer, span: float | None, salt: np.uint64) -> Any:
    import torch

    from regard.faithfulness.tensor_fills import PIXELS_AT_ONCE, fill_tensors, survey_tensors
    from regard.nn.transfer import upload

    masks = upload(masks if is_tensor(masks) else masks.copy(), source.device).expand(len(source), *source.shape[2:])
    result, step = source.new_empty(source.shape), max(1, PIXELS_AT_ONCE // max(1, source.shape[2:].numel()))
    for start in range(0, len(source) if source.numel() else 0, step):
        given, removed = source[start : start + step], masks[start : start + step].contiguous()
        images = given.float().contiguous()
        extremes, checksums = survey_tensors(images, removed)
        spans = _spans(extremes, removed, start, span)
        filled = fill_tensors(method, images, removed, spans, keys_from(checksums) ^ salt)
        if not source.is_floating_point():
            filled = filled.round().clamp(float(torch.iinfo(source.dtype).min), float(torch.iinfo(source.dtype).max))
        if source.dtype != torch.float32 and source.element_size() > 2:  # float32 has rounded the kept pixels
            filled = torch.where(removed[:, None], filled.to(source.dtype), given)
        result[start : start + step] = filled
    return result


def _dtype(values: Any) -> str:
    return str(values.dtype).removeprefix("torch.") if is_tensor(values) else values.dtype.name


def _checked_masks(images: Any, removed: Any) -> Any:
    shape = tuple(images.shape)
    if images.ndim != 4 or not _dtype(images).startswith(("int", "uint", "float", "bfloat")):
        raise RegardError(
            f"Images must be numbers shaped (N, C, H, W), not {_dtype(images)} shaped {shape}. "
            "For one image, pass image[None]."
        )
    wanted = (len(images), *shape[2:])
    removed = removed[:, 0] if removed.ndim == 4 and removed.shape[1] == 1 else removed
    if removed.shape not in (wanted, wanted[1:]):
        raise RegardError(
            f"For (N, C, H, W) images shaped {shape}, the masks must be shaped {wanted}, not {tuple(removed.shape)}."
        )
    if _dtype(removed) != "bool":
        raise RegardError(
            f"The masks are {_dtype(removed)}, and tools disagree on whether 1 means kept or removed. "
            "Pass a bool mask that is True where a pixel is removed."
        )
    return removed


def _spans(extremes: np.ndarray, removed: Any, first: int, span: float | None) -> np.ndarray:
    """From the extremes of the kept pixels only, so that nothing of the removed ones reaches the result."""
    spans = np.empty(len(extremes))
    for n, (low, high) in enumerate(extremes.tolist()):
        if not math.isfinite(high - low):
            if not removed[n].all():
                raise RegardError(
                    f"Image {first + n} has NaN or infinite values among its kept pixels. Remove those too."
                )
            low = high = 0.0
        spans[n] = span or value_span(low, high)
    return spans
