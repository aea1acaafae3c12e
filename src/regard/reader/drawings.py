"""Compares the AI's maps with people's drawings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regard.data.batches import batched
from regard.data.results import Progress
from regard.data.threads import thread_pool
from regard.errors import RegardError
from regard.reader.model import cosine_similarity, l1_similarity
from regard.reader.pictures import Entry, Picture, Pictures, lined_up, stacked
from regard.reader.trials import Omissions, Trials

_IMAGES_AT_ONCE = 16


class Drawn(NamedTuple):
    """One class of one image: who drew it, their flat drawings, and the flat map to compare them with."""

    people: np.ndarray
    drawings: np.ndarray
    explanation: np.ndarray


class Compared(NamedTuple):
    """One image's cosine and L1 similarities, shaped (2, classes), and the same without each person."""

    similarities: np.ndarray
    people: np.ndarray
    others: np.ndarray
    without: np.ndarray


def compare(classes: Sequence[Drawn], width: int) -> Compared:
    """A blank drawing changes neither similarity, since both ignore scale. With no others, they are NaN."""
    marked = [each.drawings.max(axis=1) > 0 for each in classes]
    people = np.unique(np.concatenate([each.people[rows] for each, rows in zip(classes, marked, strict=True)]))
    found = np.zeros((1 + len(people), 2, width))
    removed, touched = np.zeros((2, len(people)))
    for place, ((names, drawings, explanation), rows) in enumerate(zip(classes, marked, strict=True)):
        who = np.searchsorted(people, names[rows])
        counts = np.bincount(who, minlength=len(people))
        omitted = np.flatnonzero((counts > 0) & (counts < len(who)))  # nobody can be spared from a lone drawing
        sums = drawings.sum(axis=0, keepdims=True).repeat(1 + len(omitted), axis=0)
        if len(omitted):  # then it holds everyone who drew this class
            for row, at in zip(1 + np.searchsorted(omitted, who), np.flatnonzero(rows), strict=True):
                sums[row] -= drawings[at]
        values = np.stack([cosine_similarity(sums, explanation), l1_similarity(sums, explanation)], axis=1)
        found[:, :, place] = values[0]
        found[1 + omitted, :, place] = values[1:]
        removed[omitted] += counts[omitted]
        touched[omitted] += len(who)
    kept = touched > 0
    without = np.where(np.isnan(found[1:]), found[0], found[1:])[kept]
    return Compared(found[0], people[kept], 1 - removed[kept] / touched[kept], without)


def with_similarities(trials: Trials, compared: Sequence[Compared]) -> Trials:
    cosine, l1 = np.stack([each.similarities for each in compared], axis=1)
    people, others, without = (np.concatenate(column) for column in list(zip(*compared, strict=True))[1:])
    image = np.arange(len(trials)).repeat([len(each.people) for each in compared])
    drawn = Omissions(people.astype(object), image, others, {"cosine": without[:, 0], "l1": without[:, 1]})
    return replace(trials, measures=trials.measures._replace(cosine=cosine, l1=l1), drawn=drawn)


class _Outcome(NamedTuple):
    compared: Compared
    mean: Picture | None = None  # of each class's drawings
    blank: int = 0


def _compare_image(width: int, image: str, entries: list[list[Entry]], explanation: list[Picture] | None) -> _Outcome:
    if explanation is None:
        nobody = np.array([], str)
        return _Outcome(Compared(np.full((2, width), np.nan), nobody, np.empty(0), np.empty((0, 2, width))))
    whole = stacked([entry.read() for row in entries for entry in row], image)
    if whole.geometry == explanation[0].geometry == "input":  # people drew on what the model saw
        whole = whole._replace(window=whole.window or explanation[0].window)
    stacks, flat = np.split(whole.values, np.cumsum([len(row) for row in entries])[:-1]), []
    for row, stack, shown in zip(entries, stacks, explanation, strict=True):
        drawn, values = lined_up(whole._replace(values=stack), shown, image)
        flat.append(Drawn(np.array([entry.person for entry in row]), drawn.reshape(len(row), -1), values.ravel()))
    mean = whole._replace(values=np.stack([stack.mean(axis=0) for stack in stacks]), target=explanation[0].target)
    return _Outcome(compare(flat, width), mean, int((whole.values.max(axis=(1, 2)) == 0).sum()))


def compare_study(trials: Trials, drawings: Pictures, maps: Pictures, progress: Progress | None = None) -> Trials:
    """The trials with their similarities and mean drawings."""
    if not drawings.by_class:
        raise RegardError("Drawings need their classes. Give a table with image, class and file, or a dict by class.")

    def job(image: str, classes: list[str]) -> tuple[str, list[list[Entry]], list[Picture] | None]:
        entries = [drawings.entries(image, name) for name in classes]
        explanation = maps.explanation(image, classes) if all(entries) else None
        if all(entries) and explanation is None:
            raise RegardError(
                f"There is no map for image {image!r}{', or none for one of its classes' * maps.by_class}. "
                "Give the maps that the explanation group saw, or leave out the answers to that image."
            )
        return image, entries, explanation

    jobs, outcomes = map(job, trials.images, trials.classes), list[_Outcome]()
    with thread_pool() as pool:
        for batch in batched(jobs, _IMAGES_AT_ONCE):
            outcomes += pool.map(lambda each: _compare_image(trials.offered.shape[1], *each), batch)
            if progress:
                progress(len(outcomes), len(trials))
    means = {image: each.mean for image, each in zip(trials.images, outcomes, strict=True) if each.mean}
    asked = (
        drawings.entries(image, name)
        for image, names in zip(trials.images, trials.classes, strict=True)
        for name in names
    )
    unused = {
        "being blank": sum(each.blank for each in outcomes),
        "naming an image or class that no answer has": len(drawings) - sum(map(len, asked)),
    }
    notes = [f"Left out for {why}: {count:,} of the drawings." for why, count in unused.items() if count]
    trials = replace(trials, drawings=means, notes=trials.notes + notes)
    return with_similarities(trials, [each.compared for each in outcomes])
