"""Times the reader's fit on simulated studies of two sizes, against a plain script with NumPy and SciPy.

python benchmarks/reader_speed.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import best_time, print_machine
from PIL import Image
from scipy import optimize, special

from regard.workflows.reader import fit_reader, predict_reader, simulate_reader_study

SIDE = 224


def plain_leave_one_out(table):
    """The full, L1 and Beta models, each refitted without each image. It gives no intervals or tests."""
    offset, response = special.logit(table["prior"].clip(0.01, 0.99).to_numpy()), table["response"].to_numpy()
    ours, foil = table["similarity"].to_numpy(), table["foil_similarity"].to_numpy()
    l1 = (table["l1_similarity"] - table["foil_l1_similarity"]).to_numpy()
    for lead in (ours - foil, l1, np.log(ours * (1 - ours) / (foil * (1 - foil)))):
        for left_out in range(len(table)):

            def error(rate, lead=lead, left_out=left_out):
                errors = (special.expit(offset + rate * lead) - response) ** 2
                return errors.sum() - errors[left_out]

            optimize.minimize_scalar(error, bounds=(0, 100))


def random_table(images, seed=0):
    columns = ["prior", "similarity", "foil_similarity", "l1_similarity", "foil_l1_similarity"]
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(0.1, 0.9, (images, len(columns))), columns=columns)
    chance = special.expit(special.logit(table["prior"]) + 5 * (table["similarity"] - table["foil_similarity"]))
    return table.assign(response=random.binomial(50, chance) / 50)


def command(*arguments):
    return best_time(
        lambda: subprocess.run([sys.executable, "-m", "regard", *arguments], check=True, capture_output=True), 1
    )


def time_table(images, folder):
    table = random_table(images)
    table.to_csv(folder / "trials.csv", index=False)
    ours, plain = best_time(lambda: fit_reader(table).hypotheses), best_time(lambda: plain_leave_one_out(table), 1)
    whole = command("reader", "fit", folder / "trials.csv", "-o", folder / f"table-{images}")
    print(f"A table of {images} images: {ours:.3f} s, plain {plain:.3f} s, the command {whole:.1f} s")


def time_drawings(images, folder):
    study, fit = folder / f"study-{images}", folder / f"fit-{images}"
    simulate_reader_study(study, count=images)
    files = list(study.glob("drawings/*/*.png"))
    for file in files:
        Image.open(file).resize((SIDE, SIDE), Image.Resampling.NEAREST).save(file, compress_level=1)
    decoding = best_time(lambda: all(np.asarray(Image.open(file)).size for file in files), 1)
    ours = best_time(lambda: fit_reader(study, fit), 1)
    predicting = best_time(lambda: predict_reader(fit, {"new": study / "sharper.npz"}).summary)
    print(f"{len(files)} drawings: {ours:.1f} s, decoding alone {decoding:.1f} s, predicting {predicting:.2f} s")


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        for images in (90, 900):
            time_table(images, Path(scratch))
        for images in (9, 90):
            time_drawings(images, Path(scratch))
