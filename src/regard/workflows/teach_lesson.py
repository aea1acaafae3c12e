"""For real people: a sheet of questions, and a lesson from their answers."""

import os
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from regard.data.files import file_stems, write_text
from regard.data.photos import open_photo
from regard.data.results import Progress, ResultFolder
from regard.data.seeds import stream
from regard.data.staging import staged
from regard.errors import RegardError, check_count
from regard.render.page import Example, Tile
from regard.report.teach import lesson_page, questions_page
from regard.teaching.answers import ONLY_PERSON, holds_other_answers, read_answers
from regard.teaching.diagnosis import describe_concepts, diagnose
from regard.teaching.strategies import DEFAULT_STRATEGY
from regard.teaching.teacher import DEFAULT_EXAMPLES, Teacher, load_teacher
from regard.workflows.teach_gallery import concept_patches

DEFAULT_QUESTIONS = 20
LABELS_FILE, QUESTIONS_PAGE, LESSON_PAGE = "labels.csv", "questions.html", "lesson.html"
_MISSED_SHOWN = 4
_CONFUSIONS_SHOWN = 4


def write_questions(
    concepts: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    answers: Any = None,
    count: int = DEFAULT_QUESTIONS,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write a page of images to label and a table to fill in. `answers` are one person's so far."""
    teacher, folder = load_teacher(concepts), ResultFolder(out, "teach questions")
    folder.claim(overwrite=overwrite, names=[LABELS_FILE, QUESTIONS_PAGE])
    people = {ONLY_PERSON: {}} if answers is None else read_answers(answers, teacher)
    if len(people) > 1:
        raise RegardError(f"Questions are chosen for one person, and these labels come from {len(people)}. Split them.")
    ((person, given),) = people.items()
    if holds_other_answers(sheet := folder.path / LABELS_FILE, given, teacher):
        raise RegardError(
            f"{sheet} has been filled in, and new questions would erase those answers. Keep them with --answers "
            f"{sheet}, choose another output folder, or delete the file."
        )
    asked = teacher.questions(given, count)
    if not asked:
        raise RegardError("Every image of the pool is labelled already. Run `regard teach lesson`.")
    names = [teacher.picture_names[teacher.row(image)] for image in (*given, *asked)]
    table = pd.DataFrame({"participant": person, "image": names, "label": [*given.values(), *[""] * len(asked)]})
    tiles = [Tile(open_photo(teacher.picture(i)), name) for i, name in zip(asked, names[len(given) :], strict=True)]
    page = questions_page(tiles, teacher.classes, LABELS_FILE)
    with staged(folder) as draft:
        draft.write_table(LABELS_FILE, table)
        write_text(draft.file(QUESTIONS_PAGE), page)
        draft.finish(classes=teacher.classes, settings={"count": count, "answered": len(given)})
    return table


class _Pages:
    """Pictures are read once for all participants."""

    def __init__(self, teacher: Teacher, supports: pd.Series) -> None:
        self._teacher, self._supports = teacher, supports
        self._photo = cache(lambda row: open_photo(teacher.picture(teacher.ids[row])))
        self._map = cache(lambda row: open_photo(teacher.map_picture(teacher.ids[row])))
        self._patches = cache(lambda concept: concept_patches(teacher.concepts, concept, self._photo))

    def missed(self, concept: int, expertise: float) -> Example:
        about = f"Your estimated expertise in it is {expertise:.0%}."
        title = f"Concept {concept + 1}, which speaks for {self._supports[concept]}"
        return Example(title, about, [self._patches(concept)])

    def example(self, row: int, answer: str | None) -> dict[str, Any]:
        image = self._teacher.ids[row]
        labels = {"model": self._teacher.model_label(image), "true": self._teacher.true_label(image), "answer": answer}
        return {**labels, "pictures": (self._photo(row), self._map(row))}


def write_lessons(
    concepts: str | os.PathLike[str],
    answers: Any,
    out: str | os.PathLike[str],
    *,
    count: int = DEFAULT_EXAMPLES,
    strategy: str | None = None,
    held_out: float = 1.0,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Write an HTML lesson for each person in `answers`, and return a row for each.

    Args:
        concepts: a folder from `find_concepts`.
        answers: a table, or its path, with the columns image and label, and participant if there are several.
        held_out: the share of the test images that lessons may use. They hold most of the model's errors. Pass 0 if
            people will be tested on them.
    """
    check_count("The seed", seed, 0)
    teacher, folder = load_teacher(concepts, held_out=held_out), ResultFolder(out, "teach lesson")
    tables = ["participants.csv", "lessons.csv", "expertise.csv"]
    folder.claim(overwrite=overwrite, names=[LESSON_PAGE, "lessons", *tables])
    people = read_answers(answers, teacher)
    users = teacher.users(list(people.values()))
    seeds = [int(stream(seed, name).integers(2**31)) for name in people]
    lessons = [teacher.examples(user, count, strategy, own) for user, own in zip(users, seeds, strict=True)]
    stems = file_stems([name.replace("/", "_").replace("\\", "_")[:60] for name in people])
    files = [LESSON_PAGE] if len(people) == 1 else [f"lessons/{stem}.html" for stem in stems]
    supports = describe_concepts(teacher.concepts)["supports"]
    pages, summary, shown, expertise = _Pages(teacher, supports), [], [], []
    with staged(folder) as draft:
        for (name, given), user, rows, file in zip(people.items(), users, lessons, files, strict=True):
            pairs = Counter((teacher.model_label(image), word) for image, word in given.items())
            slips = [(*pair, times) for pair, times in pairs.most_common() if pair[0] != pair[1]]
            found = diagnose(teacher.pool, user, rows, supports.isin([theirs for theirs, *_ in slips]).to_numpy())
            agreed = len(given) - sum(times for *_, times in slips)
            page = lesson_page(
                person=None if name == ONLY_PERSON else name,
                classes=teacher.classes,
                answered=len(given),
                agreed=agreed,
                confusions=slips[:_CONFUSIONS_SHOWN],
                missed=[pages.missed(concept, user.expertise[concept]) for concept in found.missed[:_MISSED_SHOWN]],
                examples=[pages.example(row, given.get(teacher.ids[row])) for row in rows],
                strategy=strategy or DEFAULT_STRATEGY,
            )
            write_text(draft.file(file), page)
            summary.append((name, len(given), agreed / len(given), len(found.missed), found.before, found.after, file))
            for rank, image in enumerate((teacher.ids[row] for row in rows), 1):
                shown.append((name, rank, image, teacher.model_label(image), teacher.true_label(image)))
            numbers = np.arange(len(user.expertise)) + 1
            expertise += [(name, *each) for each in zip(numbers, user.expertise, found.gains, strict=True)]
            if progress:
                progress(len(summary), len(people))
        columns = [
            "participant",
            "answers",
            "agreement",
            "missed_concepts",
            "simulated_before",
            "simulated_after",
            "lesson",
        ]
        frames = (
            pd.DataFrame(summary, columns=columns),
            pd.DataFrame(shown, columns=["participant", "rank", "image", "model_label", "true_label"]),
            pd.DataFrame(expertise, columns=["participant", "concept", "expertise", "gain"]),
        )
        for table, frame in zip(tables, frames, strict=True):
            draft.write_table(table, frame)
        settings = {"count": count, "strategy": strategy or DEFAULT_STRATEGY, "held_out": held_out}
        draft.finish(participants=len(people), classes=teacher.classes, seed=seed, settings=settings)
    return frames[0]
