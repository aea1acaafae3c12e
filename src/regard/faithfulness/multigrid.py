"""Solves ROAD's Laplace problem without a matrix: conjugate gradients preconditioned by a multigrid V-cycle.

Each removed pixel equals the weighted mean of its neighbors inside the image. Scaled by 12, the weights are 2 for
sides and 1 for corners, and the system is `diagonal * x - neighbors(x) = what the known neighbors contribute`.

Every grid is stored flat, inside a border of zeros, so that one unit-stride loop covers it with no test for edges or
holes: a cell that is not an unknown has zero in `diagonal` and `inverse`, and stays zero. Coarse grids keep the same
stencil, and feel the known pixels as a sink on their diagonal.
"""

import numpy as np
from numba import njit

from regard.kernels import at, f32, kernel

# Of the pixel range, on the estimated error. On narrow images the true error has reached 1.5 times this.
TOLERANCE = 4e-4
THIN_SIDE = 8
MAX_ITERATIONS = 100
# A known pixel drains a coarse cell through the finer cells around it, which resist in series with it.
SINK_RESISTANCE = 0.11
# Where every cell's sink is this strong, smoothing alone converges and coarser grids add nothing.
STRONG_SINK = 2.0
LEAST_DIAGONAL = 1e-6
WORK_ROWS = 7
_MAX_LEVELS = 32

Floats = np.ndarray


def tolerance(height: int, width: int) -> float:
    """On an image a few pixels across, the estimate can be twenty times too low."""
    return TOLERANCE * min(height / THIN_SIDE, width / THIN_SIDE, 1) ** 2


def workspace(height: int, width: int) -> Floats:
    """Scratch memory for `fill_holes` on one thread."""
    cells = 0
    while height * width > 1:
        cells += (height + 2) * (width + 2)
        height, width = (height + 1) // 2, (width + 1) // 2
    return np.empty((WORK_ROWS, cells + 9), np.float32)


@njit(inline="always")
def _neighbors(values: Floats, k: int, stride: int) -> float:
    up, down = k - stride, k + stride
    sides = values[at(k - 1)] + values[at(k + 1)] + values[at(up)] + values[at(down)]
    corners = values[at(up - 1)] + values[at(up + 1)] + values[at(down - 1)] + values[at(down + 1)]
    return sides + sides + corners


@njit(inline="always")
def _extent(grids: np.ndarray, level: int) -> tuple[int, int, int]:
    """The first cell, one past the last, and the stride."""
    first, height, width = grids[level, 0], grids[level, 1], grids[level, 2]
    return first, first + height * (width + 2) - 2, width + 2


@kernel
def _restrict(grids: np.ndarray, level: int, source: Floats, target: Floats, line: Floats) -> None:
    """Gather a grid onto the next coarser one: the transpose of `_prolong`."""
    first, height, width = grids[level, 0], grids[level, 1], grids[level, 2]
    coarse, rows, columns = grids[level + 1, 0], grids[level + 1, 1], grids[level + 1, 2]
    stride = width + 2
    line[width + 1] = line[width + 2] = 0
    for row in range(rows):
        upper = first + 2 * row * stride
        lower = upper + stride
        above = upper - stride if row else upper
        below = lower + stride if 2 * row + 2 < height else lower
        for j in range(width):
            inner = source[at(upper + j)] + source[at(lower + j)]
            line[at(j + 1)] = f32(3) * inner + source[at(above + j)] + source[at(below + j)]
        line[0] = line[1]
        if width % 2 == 0:
            line[width + 1] = line[width]
        start = coarse + row * (columns + 2)
        for j in range(columns):
            inner = line[at(2 * j + 1)] + line[at(2 * j + 2)]
            target[at(start + j)] = f32(1 / 16) * (f32(3) * inner + line[at(2 * j)] + line[at(2 * j + 3)])


@kernel
def _prolong(grids: np.ndarray, level: int, source: Floats, target: Floats, inverse: Floats, line: Floats) -> None:
    """Add the next coarser grid to this one's unknowns, interpolated bilinearly between cell centers."""
    first, height, width = grids[level, 0], grids[level, 1], grids[level, 2]
    coarse, rows, columns = grids[level + 1, 0], grids[level + 1, 1], grids[level + 1, 2]
    for row in range(height):
        near = coarse + (row // 2) * (columns + 2)
        far = coarse + min(max(row // 2 + 2 * (row % 2) - 1, 0), rows - 1) * (columns + 2)
        for j in range(columns):
            line[at(j + 1)] = f32(3 / 16) * source[at(near + j)] + f32(1 / 16) * source[at(far + j)]
        line[0], line[columns + 1] = line[1], line[columns]
        start = first + row * (width + 2)
        for j in range(columns):
            left, right = at(start + 2 * j), at(start + 2 * j + 1)
            middle = f32(3) * line[at(j + 1)]
            even, odd = middle + line[at(j)], middle + line[at(j + 2)]
            target[left] += even * f32(inverse[left] > 0)
            target[right] += odd * f32(inverse[right] > 0)


@kernel
def _coarsen(grids: np.ndarray, work: Floats, line: Floats) -> int:
    """Build the coarse grids below level 0, whose unknowns are marked in `guess`. Returns the last level."""
    diagonal, inverse, guess, spare, sink = work[0], work[1], work[2], work[3], work[4]
    level = 0
    while grids[level, 1] * grids[level, 2] > 1:
        first, last, stride = _extent(grids, level)
        weak, resistance = 0, f32(SINK_RESISTANCE if level else 0)
        for k in range(first, last):
            leak = (diagonal[at(k)] - _neighbors(guess, k, stride)) * guess[at(k)]
            spare[at(k)] = leak / (f32(1) + resistance * leak)
            weak += leak < f32(STRONG_SINK) * guess[at(k)]
        if not weak:
            break
        rows, columns = (grids[level, 1] + 1) // 2, (grids[level, 2] + 1) // 2
        coarse = last + 1 + stride + columns + 3
        grids[level + 1, 0], grids[level + 1, 1], grids[level + 1, 2] = coarse, rows, columns
        work[:5, coarse - columns - 3 : coarse + (rows + 1) * (columns + 2) - 1] = 0
        _restrict(grids, level, spare, sink, line)
        _restrict(grids, level, guess, spare, line)
        for row in range(rows):
            start = coarse + row * (columns + 2)
            tall = f32(2 + (row > 0) + (row < rows - 1))
            for j in range(columns):
                k = at(start + j)
                unknown = f32(spare[k] > 0)
                wide = f32(2) + f32(j > 0) + f32(j < columns - 1)
                total = tall * wide - f32(4) + sink[k]
                guess[k], diagonal[k], inverse[k] = unknown, unknown * total, unknown / max(total, f32(LEAST_DIAGONAL))
        level += 1
    return level


@kernel
def _precondition(grids: np.ndarray, depth: int, work: Floats, line: Floats, limit: float) -> tuple[float, int]:
    """One V-cycle from `residual` into `spare`, given level 0's first Jacobi sweep in `guess`.

    This stencil's Jacobi sweep needs no damping. Returns residual . result, and how many results exceed `limit`.
    """
    inverse, guess, spare, residual = work[1], work[2], work[3], work[4]
    for level in range(depth):
        first, last, stride = _extent(grids, level)
        for k in range(first, last):
            spare[at(k)] = _neighbors(guess, k, stride) * f32(inverse[at(k)] > 0)
        _restrict(grids, level, spare, residual, line)
        first, last, stride = _extent(grids, level + 1)
        for k in range(first, last):
            guess[at(k)] = inverse[at(k)] * residual[at(k)]
    product, large = f32(0), f32(0)
    for level in range(depth, -1, -1):
        if level < depth:
            _prolong(grids, level, spare, guess, inverse, line)
        first, last, stride = _extent(grids, level)
        product, large = f32(0), f32(0)
        for k in range(first, last):
            value = inverse[at(k)] * (residual[at(k)] + _neighbors(guess, k, stride))
            spare[at(k)] = value
            product += value * residual[at(k)]
            large += f32(abs(value) > limit)
    return product, int(large)


@kernel
def _solve(grids: np.ndarray, depth: int, work: Floats, line: Floats, limit: float) -> None:
    """Conjugate gradients from `solution` and its `residual`, to `solution + spare`."""
    diagonal, inverse, guess, spare, residual = work[0], work[1], work[2], work[3], work[4]
    direction, solution = work[5], work[6]
    first, last, stride = _extent(grids, 0)
    for k in range(first, last):
        guess[at(k)] = inverse[at(k)] * residual[at(k)]
        direction[at(k)] = 0
    previous = f32(1)
    for _ in range(MAX_ITERATIONS):
        product, large = _precondition(grids, depth, work, line, limit)
        if not large:
            return
        carry, previous = product / previous, product
        for k in range(first, last):
            direction[at(k)] = spare[at(k)] + carry * direction[at(k)]
        curvature = f32(0)
        for k in range(first, last):
            change = (diagonal[at(k)] * direction[at(k)] - _neighbors(direction, k, stride)) * f32(diagonal[at(k)] > 0)
            spare[at(k)] = change
            curvature += change * direction[at(k)]
        step = product / curvature
        for k in range(first, last):
            solution[at(k)] += step * direction[at(k)]
            left = residual[at(k)] - step * spare[at(k)]
            residual[at(k)], guess[at(k)] = left, inverse[at(k)] * left
    raise ArithmeticError("the imputation did not converge")


@kernel
def _hole_box(removed: np.ndarray) -> tuple[int, int, int, int]:
    """Top, bottom, left and right of the removed pixels with a ring of their neighbors."""
    height, width = removed.shape
    top, bottom = height, 0
    hit = np.zeros(width, np.uint8)
    for i in range(height):
        found = np.uint8(0)
        for j in range(width):
            hit[j] |= removed[i, j]
            found = np.uint8(found | removed[i, j])
        if found:
            top, bottom = min(top, i), i + 1
    left, right = 0, width
    while left < right and not hit[left]:
        left += 1
    while left < right and not hit[right - 1]:
        right -= 1
    return max(top - 1, 0), min(bottom + 1, height), max(left - 1, 0), min(right + 1, width)


@kernel
def _fill_image(image: Floats, removed: np.ndarray, span: float, limit: float, work: Floats) -> None:
    top, bottom, left, right = _hole_box(removed)
    height, width = bottom - top, right - left
    if height <= 0:
        return
    grids = np.empty((_MAX_LEVELS, 3), np.int64)
    grids[0, 0], grids[0, 1], grids[0, 2] = width + 3, height, width
    first, last, stride = _extent(grids, 0)
    diagonal, inverse, guess, spare, residual, solution = work[0], work[1], work[2], work[3], work[4], work[6]
    line = np.zeros(width + 4, np.float32)
    work[:, : last + stride + 1] = 0
    holes = 0
    for i in range(height):
        tall = f32(2 + (i > 0) + (i < height - 1))
        for j in range(width):
            k, hole = at(first + i * stride + j), removed[at(top + i), at(left + j)] != 0
            total = tall * (f32(2) + f32(j > 0) + f32(j < width - 1)) - f32(4)
            guess[k], diagonal[k], inverse[k] = f32(hole), f32(hole) * total, f32(hole) / max(total, f32(1))
            holes += hole
    if holes == height * width:
        return
    depth = _coarsen(grids, work, line)
    for channel in range(len(image)):
        plane = image[channel]
        # Solve for the difference from the kept pixels' mean, in units of the range, to spend float32's digits well.
        mean = 0.0
        for i in range(top, bottom):
            row_sum = f32(0)
            for j in range(left, right):
                value = plane[at(i), at(j)]
                row_sum += f32(0) if removed[at(i), at(j)] else value
            mean += row_sum
        base, scale = f32(mean / (height * width - holes)), f32(1 / span)
        for i in range(height):
            for j in range(width):
                k = at(first + i * stride + j)
                # Channels are alike, so the last one's answer is this one's start.
                start, value = solution[k], (plane[at(top + i), at(left + j)] - base) * scale
                solution[k] = start if removed[at(top + i), at(left + j)] else value
        for k in range(first, last):
            residual[at(k)] = (_neighbors(solution, k, stride) - diagonal[at(k)] * solution[at(k)]) * f32(
                inverse[at(k)] > 0
            )
        _solve(grids, depth, work, line, f32(limit))
        for i in range(height):
            for j in range(width):
                k, row, column = at(first + i * stride + j), at(top + i), at(left + j)
                filled, kept = base + f32(span) * (solution[k] + spare[k]), plane[row, column]
                plane[row, column] = filled if removed[row, column] else kept


@kernel
def fill_holes(images: Floats, removed: np.ndarray, spans: Floats, limit: float, work: Floats) -> None:
    """Fill the removed pixels of (N, C, H, W) images in place, from the others alone. With none kept, nothing changes.

    `removed` is uint8, `spans` holds each image's pixel range, and `limit` is from `tolerance`.
    """
    for n in range(len(images)):
        _fill_image(images[n], removed[n], spans[n], limit, work)
