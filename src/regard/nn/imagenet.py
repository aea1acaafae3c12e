"""ImageNet's 1,000 classes in their standard order, from timm."""

from collections.abc import Sequence
from functools import cache
from typing import Any


@cache
def _info() -> Any:
    from timm.data import ImageNetInfo

    return ImageNetInfo("imagenet-1k")


def imagenet_wnids() -> list[str]:
    return list(_info().label_names())


def imagenet_names() -> list[str]:
    return [_info().index_to_description(index, detailed=False) for index in range(1000)]


def names_imagenet(names: Sequence[str]) -> bool:
    """Whether these are ImageNet's classes in order. Publishers spell a few of them differently."""
    pairs = zip(names, imagenet_names(), strict=False)
    return sum(ours.split(",")[0].lower() == theirs.split(",")[0].lower() for ours, theirs in pairs) >= 950
