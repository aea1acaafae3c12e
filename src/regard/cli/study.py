"""`regard study`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from regard.cli import model_options as m
from regard.cli.options import Classes, Out, Overwrite, Seed, shared, words
from regard.cli.study_analysis import analyze
from regard.cli.terminal import fail, progress_bar, say, staged_progress

app = typer.Typer(no_args_is_help=True, help="Design, run and analyze a user study of explanations.")

Bundle = Annotated[Path, typer.Argument(metavar="BUNDLE", help="The folder that `regard study check` froze.")]
Preview = Annotated[bool, typer.Option("--preview", help="Work on the preview, whose answers are kept apart.")]

_STYLES = {"met": "green", "advice": "yellow", "waived": "yellow", "unmet": "bold red"}


def _next(*arguments: object) -> None:
    say(f"Next: regard study {shlex.join(map(str, arguments))}")


@app.command()
def init(
    model: m.Model,
    images: m.Images,
    out: Out,
    template: Annotated[
        str,
        typer.Option(
            help="theory: control, explanation and drawing groups. teaching: I-CEE, taught live. advice: accept or "
            "reject, within subjects. attention: clicks on blurred images."
        ),
    ] = "theory",
    method: Annotated[str, typer.Option(help="The explanation to show, as in `regard explain`.")] = "gradcam",
    classes: Classes = None,
    count: Annotated[int, shared("--count", "They are test images, half of them the model's errors.")] = 60,
    no_audit: Annotated[bool, typer.Option("--no-audit", help="Do not audit the explanation.")] = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    mean: m.Mean = None,
    std: m.Std = None,
    size: m.Size = None,
    resize: m.Resize = None,
    model_classes: m.ModelClasses = None,
    split: m.Split = None,
    device: m.Device = "auto",
    batch_size: m.BatchSize = None,
) -> None:
    """Write a working study from a model and labelled images."""
    from regard.data.splits import with_saved_splits
    from regard.workflows.study_init import init_study

    opened = with_saved_splits(m.open_set(images, split, model), Path(model))
    classifier = m.open_model(model, mean, std, size, resize, model_classes, device)
    options: dict[str, Any] = {"template": template, "method": method, "count": count, "audited": not no_audit}
    options["classes"] = None if classes is None else words(classes)
    with staged_progress() as progress:
        info = init_study(
            classifier, opened, out, batch_size=batch_size, seed=seed, overwrite=overwrite, progress=progress, **options
        )
    say(f"Chose {info['images']['test']:,} test images. The model is wrong on {info['images']['errors']:,}.")
    say(f"Edit the design: {out / 'study.yaml'}")
    _next("check", out, "-o", out / "bundle")


@app.command()
def check(
    design: Annotated[Path, typer.Argument(metavar="DESIGN", help="A study.yaml, or its folder.")],
    out: Annotated[Path | None, shared("--out", "The study is frozen into this folder.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Apply the guidelines, write the pre-registration and freeze the study."""
    from regard.workflows.study_check import check_study

    with progress_bar("Drawing pictures") as progress:
        result = check_study(design, out, overwrite=overwrite, progress=progress)
    for finding in result.findings:
        say(f"{finding.verdict:<7}{finding.guideline}: {finding.found}", _STYLES[finding.verdict])
        say(f"{'':<7}Why: {finding.reason}", "dim")
    if not result.passed:
        fail("Not frozen. Meet each unmet guideline, or list it under waive with your reason.")
    if result.bundle is None:
        say("The design is ready. Add -o FOLDER to freeze it.")
        return
    say(f"Pre-registration: {result.bundle / 'preregistration.md'}")
    _next("serve", result.bundle, "--preview")


@app.command()
def serve(
    bundle: Bundle,
    host: Annotated[str, typer.Option(help="The address to listen on. Put an HTTPS proxy in front.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    preview: Preview = False,
) -> None:
    """Serve a frozen study to participants."""
    from regard.study.fieldwork import ID_PLACEHOLDER
    from regard.workflows.study_serve import Serving, serve_study

    def ready(serving: Serving) -> None:
        if host not in ("127.0.0.1", "::1", "localhost"):
            say("This is plain HTTP, open to the network. Put it behind HTTPS before people take part.", "yellow")
        say(f"{'Previewing' if preview else 'Serving'} {serving.title!r}. Ctrl-C stops it, and loses nothing.")
        named = f"?{serving.id_parameter}={ID_PLACEHOLDER} (with each person's id in place of {ID_PLACEHOLDER})"
        say(f"Participants: {serving.url}{named if serving.id_parameter else ''}")
        say(f"Progress: {serving.url}progress (any name; the password is in {serving.token_file})")

    serve_study(bundle, host=host, port=port, preview=preview, ready=ready)


@app.command()
def withdraw(
    bundle: Bundle,
    who: Annotated[str, typer.Argument(metavar="WHO", help="Their id, pseudonym or personal completion code.")],
    preview: Preview = False,
) -> None:
    """Erase one participant's data, at their request."""
    from regard.workflows.study_serve import withdraw_participant

    withdraw_participant(bundle, who, preview=preview)
    say("Erased. Earlier exports and backups still hold their answers: replace those too.")


def _say_exported(info: dict[str, Any], out: Path) -> None:
    people, kind = info["participants"], "simulated " * info["simulated"]
    say(
        f"Of {people['started']:,} {kind}participants, {people['finished']:,} finished and {people['included']:,} "
        "pass the registered exclusions."
    )
    say(f"Tables in {out}: {', '.join(name for name in info['files'] if name.endswith('.csv'))}")
    _next("analyze", out, "-o", out / "analysis")


@app.command()
def export(
    bundle: Bundle,
    out: Out,
    payments: Annotated[bool, typer.Option("--payments", help="Also write payments.csv, with people's ids.")] = False,
    preview: Preview = False,
    overwrite: Overwrite = False,
) -> None:
    """Write the answers as tidy tables, under pseudonyms."""
    from regard.workflows.study_export import export_study

    _say_exported(export_study(bundle, out, payments=payments, preview=preview, overwrite=overwrite), out)


@app.command()
def simulate(
    bundle: Bundle,
    out: Out,
    participants: Annotated[int | None, typer.Option(help="How many in all. By default as many as planned.")] = None,
    effect: Annotated[float | None, typer.Option(help="The true effect. By default the power analysis's.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Pilot a study with simulated participants, and write their export."""
    from regard.workflows.study_export import simulate_study

    with progress_bar("Simulating") as progress:
        info = simulate_study(
            bundle, out, participants=participants, effect=effect, seed=seed, overwrite=overwrite, progress=progress
        )
    _say_exported(info, out)


app.command()(analyze)
