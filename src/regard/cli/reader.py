"""`regard reader`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from regard.cli.options import MapsGeometry, NamedMaps, Out, Overwrite, Seed, named_paths, shared
from regard.cli.terminal import interval, print_table, progress_bar, say, say_findings
from regard.errors import RegardError

app = typer.Typer(no_args_is_help=True, help="Predict how people will read an explanation.")


def print_prediction(prediction: Any) -> None:
    rows = [
        (row.Index, f"{row.fidelity:.3f}", f"{row.gain:z.3f}", interval(row.gain_low, row.gain_high), row.misleading)
        if row.Index in prediction.methods
        else (row.Index, f"{row.fidelity:.3f}")
        for row in prediction.summary.itertuples()
    ]
    print_table(["Method", "Predicted fidelity", "Gain", "95% interval", "Misleads on"], rows)
    say_findings(prediction.findings, prediction.notes)


@app.command()
def fit(
    trials: Annotated[Path, typer.Argument(help="A study's folder, its answers, or a table of similarities.")],
    out: Out,
    drawings: Annotated[Path | None, typer.Option(help="A table of people's drawings: image, class, file.")] = None,
    maps: Annotated[
        list[str] | None,
        shared("--maps", "Those that people saw; a table may give one for each class.", metavar="PATH"),
    ] = None,
    maps_geometry: MapsGeometry = None,
    baseline: Annotated[str, shared("--baseline", "It saw no explanation.", metavar="VALUE")] = "control",
    treatment: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The condition that saw the maps, if there are several.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit lambda to a study, and test the theory's seven hypotheses."""
    from regard.workflows.reader import REPORT_FILE, fit_reader

    shown = list(named_paths(maps).values())
    if len(shown) > 1:
        raise RegardError(
            "A fit takes the one set of --maps that people saw. Rank others with `regard reader predict`."
        )
    with progress_bar("Comparing maps") as progress:
        result = fit_reader(
            trials,
            out,
            drawings=drawings,
            maps=shown[0] if shown else None,
            maps_geometry=maps_geometry,
            baseline=baseline,
            treatment=treatment,
            overwrite=overwrite,
            progress=progress,
        )
    rows = [(row.Index, row.claim, row.outcome) for row in result.hypotheses.itertuples()]
    print_table(["", "Hypothesis", "Outcome"], rows, text=(0, 1, 2))
    say_findings(result.findings, result.notes)
    say(f"\nReport: {out / REPORT_FILE}")


@app.command()
def predict(
    fit: Annotated[Path, typer.Argument(help="The folder that regard reader fit wrote.")],
    out: Out,
    maps: NamedMaps = None,
    maps_geometry: MapsGeometry = None,
    similarities: Annotated[
        Path | None, typer.Option(help="In place of maps, a table: method, image, similarity, foil_similarity.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank new explanation methods by how well people would anticipate the model, and list where they mislead."""
    from regard.workflows.reader import REPORT_FILE, predict_reader

    with progress_bar("Reading maps") as progress:
        options: dict[str, Any] = {"similarities": similarities, "maps_geometry": maps_geometry, "progress": progress}
        prediction = predict_reader(fit, named_paths(maps), out, overwrite=overwrite, **options)
    print_prediction(prediction)
    say(f"\nReport: {out / REPORT_FILE}")


@app.command()
def simulate(
    out: Out,
    rate: Annotated[float, typer.Option("--lambda", help="The true lambda.")] = 5.0,
    count: Annotated[int, shared("--count")] = 90,
    per_condition: Annotated[int, typer.Option(help="How many people in each of the three conditions.")] = 50,
    choices: Annotated[int, typer.Option(help="How many classes each trial offers.")] = 2,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write a study of simulated people who follow the theory, to try the other commands on."""
    from regard.workflows.reader import simulate_reader_study

    simulate_reader_study(
        out, rate, count=count, per_condition=per_condition, choices=choices, seed=seed, overwrite=overwrite
    )
    say(f"Wrote a simulated study to {out}. Next: regard reader fit {out} -o fit")
