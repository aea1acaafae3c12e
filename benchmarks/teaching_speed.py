"""Times fitting a user and choosing their lesson, against the model classifying 50 images.

python benchmarks/teaching_speed.py WORK

The pools repeat the images of the task "birds 1-4", with 64 concepts: the work does not depend on what they show.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from harness import best_time, print_machine, print_rows
from teaching_tasks import MODEL, activations, selection

import regard
from regard.nn.runner import Runner
from regard.teaching.activations import Catalog
from regard.teaching.discovery import discover
from regard.teaching.teacher import Teacher, load_teacher
from regard.teaching.users import merging_users
from regard.workflows.teach_concepts import find_concepts

TASK, POOLS = "birds 1-4", (1000, 10_000)


def repeated(concepts, count):
    rows = np.arange(count) % len(concepts.catalog.ids)
    columns = {name: values if name == "classes" else values[rows] for name, values in vars(concepts.catalog).items()}
    catalog = Catalog(**columns | {"ids": np.arange(count).astype(str), "splits": np.full(count, "train")})
    models = {name: getattr(concepts, name).on(rows) for name in ("user_model", "masked_model")}
    return replace(concepts, catalog=catalog, strengths=concepts.strengths[rows], **models)


def torch_fit(model, labels):
    """Equation 6.4 by autograd, on the same cached evidence."""
    evidence, hidden_bias, weights, bias = map(torch.from_numpy, vars(model).values())
    omega, batches = torch.ones(evidence.shape[2], requires_grad=True), -(-len(labels) // 32)
    optimizer = torch.optim.Adam([omega], 0.01)
    for step in range(40 * batches):
        batch = slice(step % batches, None, batches)
        logits = (evidence[batch] @ omega + hidden_bias).relu() @ weights.T + bias
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[batch])).backward()
        optimizer.step()
        omega.data.clamp_(0, 1)


def timings(concepts):
    teacher, labels = Teacher(concepts), merging_users(concepts.catalog)[0]
    every = dict(zip(teacher.ids, np.take(teacher.classes, labels).tolist(), strict=True))
    twenty = {image: every[image] for image in teacher.questions({}, 20)}
    work = {
        "Fit one user to all labels, and choose 20": lambda: teacher.lesson(every, 20),
        "The same by `hypercorrection`": lambda: teacher.lesson(every, 20, "hypercorrection"),
        "Fit one user to 20 answers, and choose 20": lambda: teacher.lesson(twenty, 20),
        "Fit one user to 20 answers, and choose 8": lambda: teacher.lesson(twenty, 8),
        "The next question": lambda: teacher.next_question(twenty),
        "Fit 100 users to 20 answers each": lambda: teacher.users([twenty] * 100),
        "Fit one user to all labels": lambda: teacher.users([every]),
        "The same by PyTorch's autograd": lambda: torch_fit(concepts.user_model, labels),
    }
    return {name: f"{1000 * best_time(each):,.1f}" for name, each in work.items()}


def time_commands(model, work):
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch), ["-o", f"{scratch}/out", "--overwrite"]
        images, kept = selection(TASK, work).images, work / "speed"
        if not (kept / "result.json").exists():
            find_concepts(model, images, kept, concepts=64, overwrite=True)
        print(f"\nload_teacher, {len(images)} images: {1000 * best_time(lambda: load_teacher(kept)):.0f} ms")
        teacher = load_teacher(kept)
        for people in (1, 10, 100):
            rows = [
                (n, image, teacher.classes[n % 4]) for n in range(people) for image in teacher.pool_images[n : n + 20]
            ]
            pd.DataFrame(rows, columns=["participant", "image", "label"]).to_csv(folder / "labels.csv", index=False)
            command = [sys.executable, "-m", "regard", "teach", "lesson", kept, folder / "labels.csv", *out]
            seconds = best_time(lambda: subprocess.run(command, check=True, capture_output=True), 2)  # noqa: B023
            print(f"regard teach lesson, {people} people: {seconds:.1f} s")


def main(work):
    print_machine()
    model, images = regard.load_model(MODEL), selection(TASK, work).images
    pixels = np.stack([images.load(at, model.spec).pixels for at in range(50)])
    runner = Runner(model, images, passes=10**6)
    print(f"The model classifies 50 decoded images in {1000 * best_time(lambda: runner.probabilities(pixels)):.0f} ms")
    concepts = discover(activations(TASK, work), 64)
    table = pd.DataFrame({f"{count:,} images": timings(repeated(concepts, count)) for count in POOLS})
    print_rows("Milliseconds, best of three", ["Work", *table], table.itertuples())
    time_commands(model, work)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
