"""`regard teach`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from regard.cli import model_options as m
from regard.cli.options import Classes, Data, NoImages, Out, Overwrite, Seed, in_panel, shared, words
from regard.cli.terminal import print_table, progress_bar, say, say_findings, staged_progress

app = typer.Typer(no_args_is_help=True, help="Choose the examples that will teach a person the model.")

_STRATEGIES = "lookahead, most-wrong, hypercorrection, egl, egl-shift, density-weighted, bayesian-teaching or random"
_PANEL = "Concepts"
_PEOPLE_SHOWN = 20

Folder = Annotated[Path, typer.Argument(metavar="CONCEPTS", help="A folder from `regard teach concepts`.")]
Count = Annotated[int | None, in_panel(_PANEL, "How many. By default 8, 16, 32 or 64, chosen on validation data.")]
Head = Annotated[
    str, shared("--head", "own: the model's outputs. new: a linear head. auto: own if they fit DATA.", _PANEL)
]
Preset = Annotated[str | None, shared("--preset", "paper: the dissertation's concept network.", _PANEL)]
Limit = Annotated[int, shared("--limit", panel=_PANEL)]
Cache = Annotated[Path | None, shared("--cache", panel=_PANEL)]


def _inputs(model: str, data: Path, classes: str | None, *model_options: Any) -> dict[str, Any]:
    """The classes are checked before the model is loaded, which may mean a download."""
    from regard.data.layouts import open_images
    from regard.data.splits import with_saved_splits
    from regard.teaching.classes import choose_classes

    images, wanted = with_saved_splits(open_images(data), Path(model)), None if classes is None else words(classes)
    say(f"Classes: {', '.join(choose_classes(images, wanted)[0])}")
    return {"model": m.open_model(model, *model_options), "images": images, "classes": wanted}


@app.command("concepts")
def find(
    model: m.Model,
    data: Data,
    out: Out,
    classes: Classes = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    concepts: Count = None,
    head: Head = "auto",
    preset: Preset = None,
    limit: Limit = 2000,
    cache: Cache = None,
    mean: m.Mean = None,
    std: m.Std = None,
    size: m.Size = None,
    resize: m.Resize = None,
    model_classes: m.ModelClasses = None,
    device: m.Device = "auto",
    batch_size: m.BatchSize = None,
) -> None:
    """Find the concepts that the model uses, and save all that lessons need. This is the only slow step."""
    given = _inputs(model, data, classes, mean, std, size, resize, model_classes, device)
    from regard.data.results import read_result
    from regard.workflows.teach_concepts import REPORT_FILE, find_concepts

    given |= {"concepts": concepts, "head": head, "preset": preset, "limit": limit, "cache": cache}
    with staged_progress() as progress:
        find_concepts(out=out, batch_size=batch_size, seed=seed, overwrite=overwrite, progress=progress, **given)
    info = read_result(out.expanduser())
    say(f"{info['concepts']} concepts give the model's label on {info['fidelity']['mean']:.0%} of test images.", "bold")
    for note in info["notes"]:
        say(note, "yellow")
    say(f"\nReport, with images from the set: {out / REPORT_FILE}\nNext: regard teach questions {out} -o questions")


@app.command()
def questions(
    concepts: Folder,
    out: Out,
    answers: Annotated[
        Path | None, typer.Option(help="The person's answers so far, to adapt the questions to.")
    ] = None,
    count: Annotated[int, shared("--count", "Each is a question.")] = 20,
    overwrite: Overwrite = False,
) -> None:
    """Choose the images that a person should label: a page to look at, and a table to fill in."""
    from regard.workflows.teach_lesson import LABELS_FILE, QUESTIONS_PAGE, write_questions

    write_questions(concepts, out, answers=answers, count=count, overwrite=overwrite)
    say(f"Look at {out / QUESTIONS_PAGE}, which holds images from the set, and fill in {out / LABELS_FILE}.")
    say(f"Next: regard teach lesson {concepts} {out / LABELS_FILE} -o lesson")


@app.command()
def lesson(
    concepts: Folder,
    answers: Annotated[
        Path, typer.Argument(metavar="ANSWERS", help="A table of image, label and perhaps participant.")
    ],
    out: Out,
    count: Annotated[int, shared("--count", "They are the examples of each lesson.")] = 8,
    strategy: Annotated[str | None, typer.Option(help=f"{_STRATEGIES}. By default lookahead.")] = None,
    held_out: Annotated[float, shared("--held-out", "0 if people will be tested on them.")] = 1.0,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Make a lesson for each person from their labels: the concepts that they miss, and examples with their maps."""
    from regard.workflows.teach_lesson import write_lessons

    options: dict[str, Any] = {"count": count, "strategy": strategy, "held_out": held_out, "seed": seed}
    with progress_bar("Writing lessons") as progress:
        people = write_lessons(concepts, answers, out, overwrite=overwrite, progress=progress, **options)
    rows = [
        (row.participant, row.answers, f"{row.agreement:.0%}", row.missed_concepts)
        for row in people.head(_PEOPLE_SHOWN).itertuples()
    ]
    print_table(["Participant", "Answers", "Agrees with model", "Missed concepts"], rows)
    if len(people) == 1:
        say(f"Lesson, with images from the set: {out / people['lesson'][0]}")
    else:
        say(f"Lessons, with images from the set: {out / 'lessons'}. {out / 'participants.csv'} lists them.")


@app.command()
def simulate(
    model: m.Model,
    data: Data,
    out: Out,
    classes: Classes = None,
    strategies: Annotated[str | None, typer.Option(help=f"Any of {_STRATEGIES}. By default all.")] = None,
    seeds: Annotated[int, shared("--seeds", "Each finds the concepts afresh.")] = 5,
    held_out: Annotated[float, shared("--held-out", "They are then not scored.")] = 0.0,
    no_images: NoImages = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    concepts: Count = None,
    head: Head = "auto",
    preset: Preset = None,
    limit: Limit = 2000,
    cache: Cache = None,
    mean: m.Mean = None,
    std: m.Std = None,
    size: m.Size = None,
    resize: m.Resize = None,
    model_classes: m.ModelClasses = None,
    device: m.Device = "auto",
    batch_size: m.BatchSize = None,
) -> None:
    """Compare the ways of choosing examples, on simulated users who confuse pairs of classes."""
    given = _inputs(model, data, classes, mean, std, size, resize, model_classes, device)
    from regard.workflows.teach_simulate import simulate_teaching

    given |= {"strategies": strategies and words(strategies.lower()), "seeds": seeds, "held_out": held_out}
    given |= {"concepts": concepts, "head": head, "preset": preset, "limit": limit, "cache": cache, "seed": seed}
    with staged_progress() as progress:
        result = simulate_teaching(
            out=out, gallery=not no_images, batch_size=batch_size, overwrite=overwrite, progress=progress, **given
        )
    sizes = sorted(set(result.curves["examples"]))
    curves = result.curves[result.curves["examples"].isin([2, 4, 8, 16, sizes[-1]])]
    rows = [
        (name, *map("{:.0%}".format, each["simulatability"])) for name, each in curves.groupby("strategy", sort=False)
    ]
    print_table(["Examples", *map(str, curves["examples"].unique())], rows)
    say_findings(result.findings, result.info["notes"])
    say(f"\nReport{'' if no_images else ', with images from the set'}: {result.report}")
