"""Finds the image that a name in another file refers to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from regard.data.photos import IMAGE_SUFFIXES
from regard.data.words import fold
from regard.errors import RegardError, some_of


def strip_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in IMAGE_SUFFIXES | {".npy", ".dcm"} else name


def _fold(name: str) -> str:
    return fold(name).replace("\\", "/")


def _tails(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


class KeyIndex:
    """An image's identity is its relative path. A shorter key (a bare name, a CUB id) works only where it is unique."""

    def __init__(
        self, ids: Sequence[str], aliases: Mapping[str, str] | None = None, neighbors: Iterable[str] = ()
    ) -> None:
        """`neighbors` names the folders beside the set's own, whose files are other images whatever they are called."""
        self._neighbors = set(map(_fold, neighbors))
        self._exact = {**(aliases or {}), **{image: image for image in ids}}
        self._short: dict[str, set[str]] = defaultdict(set)
        self._whole: dict[str, set[str]] = defaultdict(set)
        for image in ids:
            folded = _fold(image)
            self._whole[strip_suffix(folded)].add(image)
            for tail in _tails(folded):
                self._short[tail].add(image)
                self._short[strip_suffix(tail)].add(image)

    def find(self, key: str) -> str | None:
        """The id that `key` names, or None. Raises if it could name several."""
        for spelling in (key, strip_suffix(key)):
            if spelling in self._exact:
                return self._exact[spelling]
        folded = _fold(key)
        stem = strip_suffix(folded)
        # A longer key, such as a path on another computer, must end in a whole id.
        folders = ["", *stem.split("/")]
        longer = [tail for folder, tail in zip(folders, _tails(stem), strict=False) if folder not in self._neighbors]
        candidates = [self._short.get(folded), self._short.get(stem), *map(self._whole.get, longer)]
        found = next(filter(None, candidates), None)
        if found and len(found) > 1:
            raise RegardError(
                f"{key!r} could mean any of {some_of(sorted(found))}. Name it by its path below the image folder."
            )
        return next(iter(found)) if found else None
