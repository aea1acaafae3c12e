"""One table from several `regard train` folders that share their test images and seeds.

python benchmarks/training_table.py FOLDER [FOLDER ...]. A guide in several folders is read from the last.
"""

import sys
from pathlib import Path

import pandas as pd

from regard.guidance.result import correct_table
from regard.stats.intervals import estimate_accuracy, estimate_over_seeds


def points(estimate, sign=""):
    value, low, high = (f"{100 * each:{sign}.1f}" for each in estimate[:3])
    return f"{value} ({low} to {high})"


def main(folders):
    correct = {}
    for folder in folders:
        predictions = pd.read_csv(Path(folder) / "predictions.csv")
        correct |= {guide: correct_table(predictions, guide) for guide in predictions["variant"].unique()}
    if len({(*table.index, *table.columns) for table in correct.values()}) != 1:
        sys.exit("Give folders that were tested on the same images with the same seeds.")
    references = [guide for guide in ("none", "zoom") if guide in correct]
    print("Guide", "Accuracy, %", *(f"Against {other}" for other in references), sep=" | ")
    for guide, table in correct.items():
        against = (
            "" if other == guide else points(estimate_over_seeds(table - correct[other]), "+") for other in references
        )
        print(guide, points(estimate_accuracy(table)), *against, sep=" | ")


if __name__ == "__main__":
    main(sys.argv[1:])
