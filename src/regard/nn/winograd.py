"""3x3 convolution by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications.

PyTorch's CPU convolution already runs near the processor's peak, so doing less arithmetic is the only gain left.
The algorithm is from Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).
"""

from functools import cached_property

import numpy as np
import torch
from torch import nn

from regard.kernels import at, f32, kernel

_FILTER_TRANSFORM = (
    (1 / 4, 0, 0),
    (-1 / 6, -1 / 6, -1 / 6),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 24, 1 / 12, 1 / 6),
    (1 / 24, -1 / 12, 1 / 6),
    (0, 0, 1),
)
_MIN_CHANNELS = 64  # below this, the transforms cost more than they save
_MAX_WEIGHTS = 512 * 512  # transformed filters take four times the memory
_MIN_TILES = 16  # in one batch, to outweigh reading the filters
_TILES_TO_REPAY = 1000  # in the whole job, to outweigh transforming the filters
_TILES_PER_PASS = 192  # keeps the transformed tiles in cache
_MAX_THREADS = 4  # the transforms run on one thread, so with more the direct convolution catches up


@kernel
def _spread(source: np.ndarray, start: int, step: int, target: np.ndarray, to: int, gap: int, count: int) -> None:
    """The input transform along one axis: six runs of `count` values into six."""
    for c in range(count):
        d0, d1, d2 = source[at(start + c)], source[at(start + step + c)], source[at(start + 2 * step + c)]
        d3, d4 = source[at(start + 3 * step + c)], source[at(start + 4 * step + c)]
        d5 = source[at(start + 5 * step + c)]
        even, odd, outer, inner = d4 - f32(4) * d2, d3 - f32(4) * d1, d4 - d2, f32(2) * (d3 - d1)
        target[at(to + c)] = f32(4) * (d0 - d2) + outer
        target[at(to + gap + c)] = even + odd
        target[at(to + 2 * gap + c)] = even - odd
        target[at(to + 3 * gap + c)] = outer + inner
        target[at(to + 4 * gap + c)] = outer - inner
        target[at(to + 5 * gap + c)] = d5 - d3 - f32(2) * inner


@kernel
def _gather(source: np.ndarray, start: int, step: int, target: np.ndarray, to: int, gap: int, count: int) -> None:
    """The output transform along one axis: six runs of `count` values into four."""
    for c in range(count):
        m1, m2 = source[at(start + step + c)], source[at(start + 2 * step + c)]
        m3, m4 = source[at(start + 3 * step + c)], source[at(start + 4 * step + c)]
        first, last = source[at(start + c)], source[at(start + 5 * step + c)]
        target[at(to + c)] = first + (m1 + m2) + (m3 + m4)
        target[at(to + gap + c)] = (m1 - m2) + f32(2) * (m3 - m4)
        target[at(to + 2 * gap + c)] = (m1 + m2) + f32(4) * (m3 + m4)
        target[at(to + 3 * gap + c)] = (m1 - m2) + f32(8) * (m3 - m4) + last


@kernel
def _to_tiles(images: np.ndarray, channels: int, first: int, last: int, tiles: np.ndarray) -> None:
    """Transform bands `first` to `last`, each four rows of (N, H, W * C) images, into (6, 6, tiles, C)."""
    _, height, length = images.shape
    down, across = (height + 3) // 4, (length // channels + 3) // 4
    row, plane = (4 * across + 2) * channels, (last - first) * across * channels
    padded, mixed = np.zeros(6 * row, np.float32), np.empty(6 * row, np.float32)
    for band in range(first, last):
        for i in range(6):
            y = 4 * (band % down) + i - 1
            line = images[band // down, min(max(y, 0), height - 1)]
            for c in range(length):
                padded[at(i * row + channels + c)] = line[c] if 0 <= y < height else f32(0)
        _spread(padded, 0, row, mixed, 0, row, row)
        for i in range(6):
            for tile in range(across):
                to = 6 * i * plane + ((band - first) * across + tile) * channels
                _spread(mixed, i * row + 4 * tile * channels, channels, tiles, to, plane, channels)


@kernel
def _from_tiles(tiles: np.ndarray, bias: np.ndarray, first: int, last: int, images: np.ndarray) -> None:
    _, height, length = images.shape
    channels = len(bias)
    down, across = (height + 3) // 4, (length // channels + 3) // 4
    row, plane = 4 * across * channels, (last - first) * across * channels
    mixed, done, biases = np.empty(6 * row, np.float32), np.empty(4 * row, np.float32), np.empty(row, np.float32)
    for c in range(row):
        biases[c] = bias[c % channels]
    for band in range(first, last):
        for i in range(6):
            for tile in range(across):
                start = 6 * i * plane + ((band - first) * across + tile) * channels
                _gather(tiles, start, plane, mixed, i * row + 4 * tile * channels, channels, channels)
        _gather(mixed, 0, row, done, 0, row, row)
        for i in range(min(4, height - 4 * (band % down))):
            line = images[band // down, 4 * (band % down) + i]
            for c in range(length):
                line[c] = done[at(i * row + c)] + biases[c]


def suits(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.Conv2d
        and (layer.kernel_size, layer.stride, layer.padding, layer.dilation) == ((3, 3), (1, 1), (1, 1), (1, 1))
        and (layer.groups, layer.padding_mode) == (1, "zeros")
        and (layer.weight.device.type, layer.weight.dtype) == ("cpu", torch.float32)
        and min(layer.in_channels, layer.out_channels) >= _MIN_CHANNELS
        and layer.in_channels * layer.out_channels <= _MAX_WEIGHTS
        and torch.get_num_threads() <= _MAX_THREADS
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    )


class WinogradConv(nn.Module):
    """Stands in for a convolution that `suits`, in a job of about `passes` images that needs no gradient."""

    def __init__(self, direct: nn.Conv2d, passes: int) -> None:
        super().__init__()
        self.direct, self.passes = direct, passes
        bias = torch.zeros(direct.out_channels) if direct.bias is None else direct.bias
        self.offsets = bias.detach().numpy()

    @cached_property
    def filters(self) -> torch.Tensor:
        transform = torch.tensor(_FILTER_TRANSFORM, dtype=torch.float32)
        taps = self.direct.weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
        return (torch.kron(transform, transform) @ taps).view(36, self.direct.in_channels, -1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        count, channels, height, width = images.shape
        down, across, outputs = (height + 3) // 4, (width + 3) // 4, len(self.offsets)
        bands = count * down
        if bands * across < _MIN_TILES or self.passes * down * across < _TILES_TO_REPAY or min(height, width) < 4:
            return self.direct(images)
        source = images.permute(0, 2, 3, 1).contiguous().view(count, height, -1).numpy()
        result = images.new_empty(count, height, width, outputs)
        step = -(-bands // max(1, bands * across // _TILES_PER_PASS))
        for first in range(0, bands, step):
            last = min(first + step, bands)
            tiles = images.new_empty(36, (last - first) * across, channels)
            _to_tiles(source, channels, first, last, tiles.view(-1).numpy())
            products = torch.bmm(tiles, self.filters)
            _from_tiles(products.view(-1).numpy(), self.offsets, first, last, result.view(count, height, -1).numpy())
        return result.permute(0, 3, 1, 2)
