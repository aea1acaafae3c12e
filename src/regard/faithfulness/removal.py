"""From rankings to imputed images, on the CPU's cores or on the model's device.

Both ways yield blocks of about `size` images: every cut of the first ranking, then of the second, and so on.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from regard.data.batches import batched
from regard.data.images import Sample
from regard.faithfulness.imputers import Imputer, spans_and_keys
from regard.faithfulness.ranking import cut_masks, cut_ranks
from regard.faithfulness.settings import RoadSettings
from regard.faithfulness.tensor_fills import PIXELS_AT_ONCE, fill_tensors
from regard.nn.transfer import upload

T = TypeVar("T")


class Ranking(NamedTuple):
    image: int  # a position among the samples
    keys: np.ndarray  # from `ranking_keys`


def removed_on_host(
    samples: Sequence[Sample], rankings: Iterable[Ranking], imputer: Imputer, settings: RoadSettings, size: int
) -> Iterator[Tensor]:
    jobs = ((samples[image], mask) for image, keys in rankings for mask in cut_masks(keys, settings.cuts))
    for block in batched(jobs, size):
        owners, masks = zip(*block, strict=True)
        yield torch.from_numpy(imputer.fill_samples(owners, masks, settings.seed))


def removed_on_device(
    samples: Sequence[Sample],
    rankings: Iterable[Ranking],
    imputer: Imputer,
    settings: RoadSettings,
    size: int,
    device: torch.device,
) -> Iterator[Tensor]:
    """The host makes a block's rankings while the device still classifies the block before."""
    shape, cuts = torch.Size(samples[0].shape), settings.cuts
    pixels = upload(np.stack([sample.pixels for sample in samples]), device)
    ranks = upload(cut_ranks(cuts, shape.numel()), device)
    from_top = upload(np.array([[order == "morf"] for order, _ in cuts]), device)
    size = min(size, max(1, PIXELS_AT_ONCE // shape.numel()))
    for block in batched(rankings, max(1, size // len(cuts))):
        keys = upload(np.stack([ranking.keys.ravel() for ranking in block]), device)
        ordered = keys.sort(dim=1).values
        limits = torch.cat([ordered, ordered[:, -1:] + 1], dim=1)[:, ranks, None]
        for part in (slice(start, start + size) for start in range(0, len(cuts), size)):
            removed = ((keys[:, None] >= limits[:, part]) == from_top[part]).reshape(-1, *shape)
            owners = np.repeat([ranking.image for ranking in block], len(cuts[part]))
            about = spans_and_keys([samples[n] for n in owners], settings.seed)
            yield fill_tensors(imputer, pixels[upload(owners, device)], removed, *about)
