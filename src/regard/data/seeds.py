"""Random streams that depend on the seed and the content alone, never on batching or order."""

import hashlib
from collections.abc import Sequence

import numpy as np


def digest(*parts: object) -> str:
    """A short fingerprint of arrays, bytes and plain values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hasher.update(part if isinstance(part, bytes) else ascii(part).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:32]


def stream(seed: int, *parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(int(seed), *parts), 16))


def shuffled(ids: Sequence[str], seed: int) -> list[int]:
    """Positions in a seeded random order, which adding or removing an image does not disturb."""
    return sorted(range(len(ids)), key=lambda position: digest(int(seed), ids[position]))
