"""Every strategy's curve on ten tasks, with simulated users. Run it again to continue; delete WORK to start over.

python benchmarks/teaching.py WORK [--tuning] [--paper] [--figure docs/teaching-curves.svg]
"""

import argparse
from pathlib import Path

import numpy as np
from harness import print_machine, print_rows, save_figure
from teaching_tasks import HELD_OUT, SEEDS, TASKS, TUNING, concept_runs

from regard.report.teach import curve_panels
from regard.stats.intervals import estimate_over_seeds
from regard.teaching.simulation import MAIN_LEARNER, UNLIKE_LEARNERS, Outcomes, paper_sizes, simulate
from regard.teaching.strategies import DEFAULT_STRATEGY, STRATEGIES
from regard.teaching.teacher import Teacher
from regard.teaching.users import merging_users

PUBLISHED = tuple(name for name in STRATEGIES if name not in ("lookahead", "most-wrong"))
SIZES = (2, 4, 8, 16)
LISTS = ("strategies", "sizes", "pool")
PAPER_RANGE = "10-30%"
TASK_COLUMNS = {
    "Untaught": ("random", 0),
    "`lookahead`, 4": ("lookahead", 4),
    "`bayesian-teaching`, 8": ("bayesian-teaching", 8),
    "`random`, 8": ("random", 8),
}


def outcomes(task, work, preset):
    path = work / f"{task} outcomes {preset}.npz"
    if not path.exists():
        runs = concept_runs(task, work, preset)
        np.savez_compressed(path, **vars(simulate(runs, [*runs[1:], runs[0]])))
    with np.load(path) as kept:
        return Outcomes(**{name: kept[name].tolist() if name in LISTS else kept[name] for name in kept})


def scores(found, learner, strategy, size):
    """(seed, image). The paper's range is the mean over its five shares of the pool."""
    if size != PAPER_RANGE:
        return found.at(learner, strategy, size)
    return np.mean([found.at(learner, strategy, each) for each in paper_sizes(found.pool)], axis=0)


def mean(tasks, *key):
    return 100 * np.mean([scores(found, *key).mean() for found in tasks])


def difference(tasks, first, second):
    """In points, with every task weighing the same. The interval is over test images, or their groups, and seeds."""
    tables = [scores(found, *first) - scores(found, *second) for found in tasks]
    center, images = np.mean([table.mean() for table in tables]), sum(table.shape[1] for table in tables)
    joined = np.hstack([(table - table.mean()) * images / len(tables) / table.shape[1] for table in tables]) + center
    groups = np.concatenate([found.groups * len(tasks) + at for at, found in enumerate(tasks)])
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*100 * np.array(estimate_over_seeds(joined, groups)[:3]))


def print_means(name, tasks):
    sizes = (*SIZES, PAPER_RANGE)
    rows = [(strategy, *(mean(tasks, MAIN_LEARNER, strategy, size) for size in sizes)) for strategy in STRATEGIES]
    untaught, ceiling = mean(tasks, MAIN_LEARNER, "random", 0), 100 * np.mean([each.ceiling.mean() for each in tasks])
    print_rows(f"{name}: untaught {untaught:.1f}, full expertise {ceiling:.1f}", ["Strategy", *sizes], rows)
    best = max(PUBLISHED, key=lambda strategy: mean(tasks, MAIN_LEARNER, strategy, 8))
    gap = difference(tasks, (MAIN_LEARNER, DEFAULT_STRATEGY, 4), (MAIN_LEARNER, best, 8))
    print(f"\n{DEFAULT_STRATEGY} with 4 against {best} with 8: {gap}")
    rows = [
        (
            strategy,
            *(" / ".join(f"{mean(tasks, each, strategy, n):.0f}" for n in (4, 8, 16)) for each in UNLIKE_LEARNERS),
        )
        for strategy in STRATEGIES
    ]
    print_rows(f"{name}, unlike learners after 4 / 8 / 16 examples", ["Strategy", *UNLIKE_LEARNERS], rows)
    rows = [
        (each, other, *(difference(tasks, (each, DEFAULT_STRATEGY, n), (each, other, n)) for n in sizes))
        for each in UNLIKE_LEARNERS
        for other in ("random", "hypercorrection")
    ]
    print_rows(f"{name}, the lead of {DEFAULT_STRATEGY}", ["Learner", "Over", *sizes], rows)


def print_matching(shapes):
    sizes = (2, 4, 8, PAPER_RANGE)
    rows = [
        (name, *(difference(shapes, ("matched", name, n), ("mismatched", name, n)) for n in sizes))
        for name in STRATEGIES
    ]
    print_rows("Shapes: a user's own lesson against the other user's", ["Strategy", *sizes], rows)


def print_targets(tasks):
    """How many of a lesson's first eight examples are news to the user."""
    wrong = {name: [] for name in STRATEGIES}
    for seed, concepts in (each for runs in tasks for each in enumerate(runs)):
        teacher, catalog = Teacher(concepts), concepts.catalog
        for number, labels in enumerate(merging_users(catalog)):
            (user,) = teacher.users([{i: teacher.classes[labels[teacher.row(i)]] for i in teacher.pool_images}])
            for name, found in wrong.items():
                rows = teacher.examples(user, 8, name, 10 * seed + number)
                found.append(np.mean(labels[rows] != catalog.predicted[rows]))
    print_rows("Examples that the user gets wrong, %", list(wrong), [[100 * np.mean(each) for each in wrong.values()]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "--tuning", action="store_true", help="only shapes and the bird groups that choices were made on"
    )
    parser.add_argument("--paper", action="store_const", const="paper", help="the dissertation's concept network")
    parser.add_argument("--figure", type=Path)
    asked = parser.parse_args()
    print_machine()
    names = [*TUNING, "shapes"] if asked.tuning else TASKS
    found = {task: outcomes(task, asked.work, asked.paper) for task in names}
    rows = []
    for task, each in found.items():
        first = concept_runs(task, asked.work, asked.paper)[0]
        catalog = first.catalog
        accuracy = 100 * float((catalog.predicted == catalog.labels)[catalog.rows("test")].mean())
        about = (each.pool, len(each.groups), accuracy, len(first), 100 * each.ceiling.mean())
        after = [mean([each], MAIN_LEARNER, *key) for key in TASK_COLUMNS.values()]
        rows.append((task, *about, *after))
    print_rows(
        f"Tasks, over {SEEDS} seeds", ["Task", "Pool", "Test", "Accuracy", "Concepts", "Fidelity", *TASK_COLUMNS], rows
    )
    print_means("Tuning tasks", [found[task] for task in TUNING])
    if not asked.tuning:
        print_means("Other real tasks", [found[task] for task in HELD_OUT])
    print_matching([found["shapes"]])
    print_targets([concept_runs(task, asked.work, asked.paper) for task in names])
    if asked.figure:
        tables = {task + " (tuning)" * (task in TUNING): each.table() for task, each in found.items()}
        curves = {name: table.query(f"learner == '{MAIN_LEARNER}' and examples > 0") for name, table in tables.items()}
        save_figure(curve_panels(curves, 3), asked.figure)


if __name__ == "__main__":
    main()
