"""`Teacher`: questions and lessons for real people, from a saved concept folder. It needs no model and no torch."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regard.data.keys import KeyIndex
from regard.data.results import read_result
from regard.data.seeds import digest, stream
from regard.errors import RegardError, check_count, some_of
from regard.teaching.classes import ClassNames
from regard.teaching.concepts import CONCEPTS_FILE, Concepts
from regard.teaching.pool import Pool, pool_and_test
from regard.teaching.questions import AnswerModel
from regard.teaching.strategies import DEFAULT_STRATEGY, User, choose

KIND = "teach concepts"
DEFAULT_EXAMPLES, MAX_EXAMPLES = 8, 200
_PEOPLE_AT_ONCE = 64
_PICTURE_NUMBERS = 10**9

Answers = Mapping[Any, Any]  # from an image's id to the class that a person gave it


def picture_names(ids: Sequence[str]) -> list[str]:
    """Names for people to see, since an id such as cat/1.jpg gives the answer away.

    Each comes from its id, so a filled-in sheet still names the same images after others are added or removed.
    """
    owners: dict[int, str] = {}
    for image in sorted(ids):
        number = int(digest(image), 16) % _PICTURE_NUMBERS
        while number in owners:
            number = (number + 1) % _PICTURE_NUMBERS
        owners[number] = image
    names = {image: f"picture-{number}" for number, image in owners.items()}
    return [names[image] for image in ids]


class Teacher:
    """Questions and lessons from a concept folder. Made by `load_teacher`.

    Keeps nothing about any person: every method depends on its arguments alone, and threads may share it.
    """

    def __init__(self, concepts: Concepts, *, held_out: float = 0.0, folder: Path | None = None) -> None:
        self.concepts, self.folder = concepts, folder
        rows, test = pool_and_test(concepts.catalog, held_out)
        self.pool = Pool(concepts, rows)
        self.answer_model = AnswerModel(self.pool)
        self.classes: list[str] = concepts.catalog.classes.tolist()
        self.ids: list[str] = concepts.catalog.ids.tolist()
        self.pool_images, self.test_images = ([self.ids[row] for row in part] for part in (rows, test))
        self.picture_names = picture_names(self.ids)
        self._rows = {name: row for names in (self.picture_names, self.ids) for row, name in enumerate(names)}
        self._keys, self._names = KeyIndex(self.ids), ClassNames(self.classes)

    def row(self, image: object) -> int:
        key = str(image)
        if key not in self._rows:
            shown = re.fullmatch(r"picture[ _-]?(\d{1,9})(?:\.jpg)?", key.strip().lower())
            key = self._keys.find(key) or (f"picture-{int(shown[1])}" if shown else key)
        if key not in self._rows:
            raise RegardError(
                f"{str(image)!r} is not one of the images that these concepts were found for. Name an image by its "
                f"path below the image folder, as in {self.ids[0]!r}, or as the questions do, as in "
                f"{self.picture_names[0]!r}. If it was asked about with other images, delete its row."
            )
        return self._rows[key]

    def label(self, word: object) -> int:
        if (found := self._names.find(word)) is None:
            raise RegardError(f"{str(word)!r} is not one of the classes. Use {some_of(self.classes, 20)}.")
        return found

    def model_label(self, image: str) -> str:
        """The class that the model gives an image."""
        return self.classes[self.concepts.catalog.probabilities[self.row(image)].argmax()]

    def true_label(self, image: str) -> str:
        return self.classes[self.concepts.catalog.labels[self.row(image)]]

    def picture_files(self, row: int) -> tuple[str, str]:
        """In the concept folder: the image as the model sees it, and its map."""
        return f"pictures/{self.picture_names[row]}.jpg", f"maps/{self.picture_names[row]}.jpg"

    def picture(self, image: str) -> Path:
        """The file of an image, as people see it."""
        return self._file(self.picture_files(self.row(image))[0])

    def map_picture(self, image: str) -> Path:
        """The file of that image with its Grad-CAM map."""
        return self._file(self.picture_files(self.row(image))[1])

    def _file(self, name: str) -> Path:
        if self.folder is None or not (self.folder / name).is_file():
            raise RegardError(f"These concepts have no file {name}. Run `regard teach concepts` again to write it.")
        return self.folder / name

    def given(self, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
        """The answers as rows and classes, in the order of the rows."""
        if not isinstance(answers, Mapping):
            raise RegardError(f"The answers are a {type(answers).__name__}. Give a dict from image id to class name.")
        pairs = {self.row(image): self.label(word) for image, word in answers.items()}
        rows, labels = np.array(sorted(pairs.items()), int).reshape(-1, 2).T
        return rows, labels

    def questions(self, answers: Answers, count: int) -> list[str]:
        """Images to ask about, for when they cannot be asked one at a time. Fewer, if the pool runs out."""
        check_count("The number of questions", count, 1, MAX_EXAMPLES)
        return [self.ids[row] for row in self.answer_model.questions(*self.given(answers), count)]

    def next_question(self, answers: Answers) -> str | None:
        """The image whose label would say most about this person, or None when they have labelled the whole pool."""
        return next(iter(self.questions(answers, 1)), None)

    def predict_labels(self, answers: Answers) -> dict[str, str]:
        """The label that this person is expected to give to each image."""
        labels = self.answer_model.predict(*self.given(answers)).argmax(axis=1)
        return {image: self.classes[label] for image, label in zip(self.ids, labels, strict=True)}

    def users(self, people: Sequence[Answers]) -> list[User]:
        """Fit many people in batches (equation 6.4). Predicted chances stand in for labels that they did not give."""
        model, users = self.concepts.user_model, list[User]()
        for start in range(0, len(people), _PEOPLE_AT_ONCE):
            given = [self.given(answers) for answers in people[start : start + _PEOPLE_AT_ONCE]]
            chances = np.array([self.answer_model.predict(*each) for each in given])
            used = [np.union1d(asked, self.pool.rows[self.pool.reference]) for asked, _ in given]
            rows = np.array([np.pad(each, (0, max(map(len, used)) - len(each)), constant_values=-1) for each in used])
            expertise = model.fit(model.expert, rows, np.take_along_axis(chances, rows[..., None], axis=1))
            users += map(User, expertise, chances[:, self.pool.rows].argmax(axis=2))
        return users

    def examples(self, user: User, count: int, strategy: str | None = None, seed: int = 0) -> np.ndarray:
        """The rows of a fitted user's lesson."""
        check_count("The number of examples", count, 1, min(MAX_EXAMPLES, len(self.pool)))
        check_count("The seed", seed, 0)
        return self.pool.rows[choose(strategy or DEFAULT_STRATEGY, self.pool, user, count, stream(seed, "lesson"))]

    def lesson(
        self, answers: Answers, count: int = DEFAULT_EXAMPLES, strategy: str | None = None, seed: int = 0
    ) -> list[str]:
        """The images to show this person with the model's labels, best first. Only "random" uses the seed."""
        return [self.ids[row] for row in self.examples(self.users([answers])[0], count, strategy, seed)]


def load_teacher(folder: str | os.PathLike[str], *, held_out: float = 0.0) -> Teacher:
    """Open a folder from `regard teach concepts`. `held_out` is the share of its test images that join the pool."""
    path = Path(folder).expanduser()
    read_result(path, KIND)
    return Teacher(Concepts.load(path / CONCEPTS_FILE), held_out=held_out, folder=path)
