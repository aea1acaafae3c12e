"""Matches an image set's labels to a model's outputs, or refuses."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from regard.data.images import ImageSet, Label
from regard.data.text_files import read_lines
from regard.data.words import fold
from regard.errors import RegardError, some_of

_REMEDY = (
    "Give the model's class names in output order (--model-classes; in Python, classes= of the model). "
    "Audit and explain can use its own predictions instead (--no-labels, or labels=False)."
)
_NUMBERED = re.compile(r"(\d{1,9})[\s:,;]+(\S.*)")
_WNID = re.compile(r"n\d{8}")


def _fold(name: str) -> str:
    name = re.sub(r"^\d+\.(?=\D)", "", fold(name))  # CUB's "001.Name"
    return re.sub(r"[\s_\-']+", " ", name).strip()


def wnid_in(name: object) -> str | None:
    found = _WNID.match(str(name).lower())
    return found[0] if found else None


class LabelMatcher:
    """Turns a label into the index of a model output.

    Args:
        outputs: how many classes the model tells apart.
        names: the model's class names, each perhaps a list of synonyms such as "tench, Tinca tinca".
        wnids: the WordNet id of each output, for ImageNet models.
    """

    def __init__(
        self, images: ImageSet, outputs: int, names: Sequence[str] | None, wnids: Sequence[str] | None
    ) -> None:
        self._images, self._outputs, self._names = images, outputs, names
        self._wnids = {wnid: output for output, wnid in enumerate(wnids or ())}
        # The name as it stands wins over its loose spelling, and that over a first synonym, and that over any synonym.
        self._tiers: list[dict[str, set[int]]] = [defaultdict(set) for _ in range(3)]
        for output, name in enumerate(names or ()):
            synonyms = name.split(",")
            for tier, spellings in zip(self._tiers, ([name], synonyms[:1], synonyms), strict=True):
                for spelling in spellings:
                    tier[_fold(spelling)].add(output)
        self._matched: dict[Label, int] = {}
        self._check_all()

    def _check_all(self) -> None:
        images = self._images
        labels = dict.fromkeys(images.labels or ())
        if None in labels and len(labels) > 1:
            bare = [image for image, label in zip(images.ids, images.labels or (), strict=True) if label is None]
            raise RegardError(
                f"Some images have a label and others none: {some_of(bare)}. Label or remove them, "
                "or use the model's own predictions (--no-labels, or labels=False)."
            )
        numbers = [label for label in labels if isinstance(label, str) and label.isdecimal()]
        if not self._names and len({len(number) for number in numbers}) > 1:
            raise RegardError(
                f"The class folders {some_of(numbers)} sort one way as text and another as numbers, so their order in "
                f"the model is unknown. {_REMEDY}"
            )
        for label in labels:
            self(label)

    def __call__(self, label: Label | None) -> int | None:
        if label is not None and label not in self._matched:
            output = self._by_name(label) if isinstance(label, str) else self._by_number(label)
            if not 0 <= output < self._outputs:
                raise RegardError(
                    f"The label {label!r} is not one of the model's outputs, 0 to {self._outputs - 1}. {_REMEDY}"
                )
            self._matched[label] = output
        return None if label is None else self._matched[label]

    def _by_number(self, label: int) -> int:
        meanings = self._images.class_names
        if meanings is None:
            # A model whose classes are named by numbers, such as "1" to "5", is asked by name.
            named_by_numbers = self._names and all(name.isdecimal() for name in self._names)
            return self._by_name(str(label)) if named_by_numbers else label
        if not 0 <= label < len(meanings):
            raise RegardError(
                f"The label {label} is outside the {len(meanings)} classes of {self._images.name}. Fix it."
            )
        if self._names or wnid_in(meanings[label]) in self._wnids:
            return self._by_name(meanings[label])
        if len(meanings) != self._outputs:
            raise RegardError(
                f"{self._images.name} has {len(meanings)} classes and the model {self._outputs} unnamed ones. {_REMEDY}"
            )
        return label

    def _by_name(self, label: str) -> int:
        if (wnid := wnid_in(label)) in self._wnids:
            return self._wnids[wnid]
        if not self._names:
            if label.isdecimal():
                return int(label)
            raise RegardError(f"The model does not name its classes, so {label!r} cannot be matched to one. {_REMEDY}")
        if self._names.count(label) == 1:
            return self._names.index(label)
        found = next(filter(None, (tier.get(_fold(label)) for tier in self._tiers)), set())
        if not found and label.isdecimal():
            found = {at for at, name in enumerate(self._names) if name.isdecimal() and int(name) == int(label)}
        if len(found) > 1:
            options = some_of(f"{output}: {self._names[output]}" for output in sorted(found))
            raise RegardError(f"The label {label!r} could mean {options}. Use the full name or the WordNet id.")
        if not found:
            raise RegardError(
                f"The label {label!r} is not one of the model's classes ({some_of(self._names)}). {_REMEDY}"
            )
        return next(iter(found))


def class_indices(images: ImageSet, found: Mapping[int, Label | None]) -> tuple[tuple[str, ...], np.ndarray]:
    """For a new classifier: the classes among the labels `found` by position, and each image's index, or else -1."""
    if bare := [images.ids[row] for row, label in found.items() if label is None]:
        raise RegardError(
            f"Training needs a label for every image, and {some_of(bare, 2)} have none. "
            "Put each class in a folder of its own, or give a manifest with a label column."
        )
    present, names = sorted(set(found.values())), images.class_names  # type: ignore[type-var]
    if len(present) < 2:
        raise RegardError(f"{images.name} has the one class {present[0]!r}. Training needs two or more.")
    if stray := [k for k in present if isinstance(k, int) and not 0 <= k < (len(names) if names else np.inf)]:
        raise RegardError(f"The label {stray[0]} is not one of the classes. Correct it, or leave those images out.")
    index = {label: at for at, label in enumerate(present)}
    labels = np.full(len(images), -1)
    labels[list(found)] = [index[label] for label in found.values()]
    return tuple(names[k] if names and isinstance(k, int) else str(k) for k in present), labels


def read_class_names(path: Path) -> list[str]:
    """One name on each line, in output order. Lines may be numbered in order, as in CUB's classes.txt."""
    # A spreadsheet pads rows with its separator, and puts quotes around a name with a comma.
    lines = {at: _unquoted(name) for at, line in read_lines(path).items() if (name := line.strip(",; \t"))}
    if not (names := list(lines.values())):
        raise RegardError(f"{path.name} is empty. Write one class name on each line.")
    numbered = [found for name in names if (found := _NUMBERED.fullmatch(name))]
    numbers = [int(found[1]) for found in numbered]
    if len(numbers) < min(2, len(names)) or numbers not in ([*range(len(numbers))], [*range(1, len(numbers) + 1)]):
        return names
    if bare := [at for at, name in lines.items() if not _NUMBERED.fullmatch(name)]:
        raise RegardError(f"Line {bare[0]} of {path.name} has no number, as the classes do. Delete a title or heading.")
    return [_unquoted(found[2]) for found in numbered]


def _unquoted(name: str) -> str:
    return re.sub(r'^"([^"]*)"$', r"\1", name).strip()
