"""Twenty adaptive answers against twenty random ones, no answers and all labels, with simulated users.

python benchmarks/teaching_questions.py WORK [--tuning]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_machine, print_rows
from teaching_tasks import HELD_OUT, TUNING, concept_runs
from teaching_users import KINDS, user

from regard.data.seeds import stream
from regard.data.tables import write_table
from regard.stats.intervals import estimate_mean
from regard.teaching.learners import ConceptLearner
from regard.teaching.teacher import Teacher

QUESTIONS, USERS = 20, 4  # users of each kind, for each seed
SIZES = (2, 4, 8)
MEASURES = {
    "remaining": "Unasked pool labels predicted",
    "test": "Test labels predicted",
    **{f"lesson {size}": f"Lesson of {size}" for size in SIZES},
    "lessons": "Mean of the three",
}


def trial(teacher, others, labels, random):
    """A row for each way of learning about this user. The learner thinks in concepts that the teacher does not have."""
    own = dict(zip(teacher.ids, np.take(teacher.classes, labels), strict=True))
    adaptive = {}
    for _ in range(QUESTIONS):
        image = teacher.next_question(adaptive)
        adaptive[image] = own[image]
    ways = {
        "no answers": {},
        "20 random": {image: own[image] for image in random.choice(teacher.pool_images, QUESTIONS, replace=False)},
        "20 adaptive": adaptive,
        "all labels": {image: own[image] for image in teacher.pool_images},
    }
    rows, test, predicted = teacher.pool.rows, others.catalog.rows("test"), others.catalog.predicted
    learner = ConceptLearner(others, rows, labels[rows], test)
    for (way, answers), fitted in zip(ways.items(), teacher.users(list(ways.values())), strict=True):
        guessed = teacher.predict_labels(answers)
        left = [image for image in teacher.pool_images if image not in answers]
        hits = [[guessed[image] == own[image] for image in images] for images in (left, teacher.test_images)]
        lessons = np.where(np.arange(SIZES[-1]) < np.c_[list(SIZES)], teacher.examples(fitted, SIZES[-1]), -1)
        taught = (learner.after(lessons, predicted[lessons]) == predicted[test]).mean(axis=1)
        yield way, *(np.mean(each) if each else np.nan for each in hits), *taught, taught.mean()


def results(task, work):
    path = work / f"{task} questions.csv"
    if not path.exists():
        runs, rows = concept_runs(task, work), []
        for seed, concepts in enumerate(runs):
            teacher, others = Teacher(concepts), runs[seed - 1]
            for kind in KINDS:
                for number in range(USERS):
                    random = stream(seed, task, kind, number)
                    found = trial(teacher, others, user(kind, others, random), random)
                    rows += [(task, seed, kind, number, *row) for row in found]
        write_table(pd.DataFrame(rows, columns=["task", "seed", "kind", "user", "way", *MEASURES]), path)
    return pd.read_csv(path)


def lead(table, other):
    """Of the adaptive answers, paired by user. The interval takes each task's seeds as independent runs."""
    for measure in MEASURES:
        wide = table.pivot(index=["task", "seed", "kind", "user"], columns="way", values=measure) * 100
        runs = pd.factorize(wide.index.droplevel(["kind", "user"]))[0]
        found = estimate_mean(wide["20 adaptive"] - wide[other], runs)
        yield "" if np.isnan(found.mean) else "{:+.1f} ({:+.1f} to {:+.1f})".format(*found[:3])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tuning", action="store_true", help="the three bird groups that choices were made on")
    asked = parser.parse_args()
    print_machine()
    table = pd.concat(results(task, asked.work) for task in (TUNING if asked.tuning else HELD_OUT))
    means = table.groupby("way", sort=False)[list(MEASURES)].mean() * 100
    rows = [(way, *("" if np.isnan(cell) else cell for cell in cells)) for way, *cells in means.itertuples()]
    rows += [(f"Adaptive against {other}", *lead(table, other)) for other in ("20 random", "no answers", "all labels")]
    print_rows(f"{len(table) // len(means)} users", ["The teacher has", *MEASURES.values()], rows)
    rows = [
        (kind, other, *lead(table[table["kind"] == kind], other))
        for kind in KINDS
        for other in ("20 random", "no answers")
    ]
    print_rows("By kind of user", ["User", "Adaptive against", *MEASURES.values()], rows)


if __name__ == "__main__":
    main()
