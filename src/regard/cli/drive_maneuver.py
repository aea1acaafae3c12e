"""`regard drive maneuver`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from regard.cli.model_options import Device
from regard.cli.options import Fps, Out, Overwrite, Seed, Threshold, numbers, shared, words
from regard.cli.terminal import interval, print_table, progress_bar, resumable, say, say_findings, staged_progress
from regard.cli.training_options import NoPretrained

app = typer.Typer(no_args_is_help=True, help="Which maneuver the driver is about to make.")

Clips = Annotated[
    Path, typer.Argument(metavar="CLIPS", help="Brain4Cars, folders cabin/MANEUVER/ and road/MANEUVER/, or a table.")
]
Fitted = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `regard drive maneuver fit` wrote.")]
Crop = Annotated[
    str | None,
    typer.Option(metavar="L,T,R,B", help="The driver's part of the cabin frame, in shares, as in 0.2,0.1,0.8,0.9."),
]
RoadFps = Annotated[float | None, typer.Option(help="The same for the road's frames or flow, if it differs.")]


def _crop(text: str | None) -> list[float] | None:
    return None if text is None else numbers(text, "--crop")


def _show(result: Any) -> None:
    rows = result.summary[result.summary["stream"].isin(result.streams) | (result.summary["time"] == 0)]
    print_table(
        ["Stream", "Second", "Clips", "Accuracy", "95% interval", "F1", "Macro F1"],
        (
            [
                r.stream,
                r.time,
                r.clips,
                f"{r.accuracy:.3f}",
                interval(r.low, r.high),
                f"{r.f1:.3f}",
                f"{r.macro_f1:.3f}",
            ]
            for r in rows.itertuples()
        ),
    )
    say_findings(result.findings, result.notes)
    say(f"Report: {result.report}")


@app.command()
def fit(
    clips: Clips,
    out: Out,
    preset: Annotated[str, shared("--preset", "light, which trains on a CPU, or paper.")] = "light",
    streams: Annotated[
        str | None, typer.Option(help="cabin, road or both. By default all that the clips have.")
    ] = None,
    folds: Annotated[int, shared("--folds")] = 5,
    fold_files: Annotated[
        Path | None, typer.Option(help="Use published folds: fold0.csv, or a folder of such.")
    ] = None,
    flow: Annotated[str, typer.Option(help="dis, raft, or precomputed where the road's files hold flow.")] = "dis",
    model: Annotated[str | None, shared("--model", "A timm backbone. For the cabin, a plain ResNet.")] = None,
    kinetics: Annotated[Path | None, typer.Option(help="A Kinetics-400 checkpoint of that ResNet in 3D.")] = None,
    no_pretrained: NoPretrained = False,
    crop: Crop = None,
    flip: Annotated[bool | None, shared("--flip", "Left and right maneuvers are swapped.")] = None,
    epochs: Annotated[int | None, shared("--epochs", "Each stage takes as many.")] = None,
    fps: Fps = None,
    road_fps: RoadFps = None,
    device: Device = "auto",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train each stream and their fusion, and test them at each second before the maneuver."""
    import regard

    with resumable(), staged_progress() as progress:
        result = regard.fit_maneuvers(
            clips,
            out,
            preset=preset,
            streams=None if streams is None else words(streams.lower()),
            folds=folds,
            fold_files=fold_files,
            flow=flow,
            model=model,
            kinetics=kinetics,
            pretrained=not no_pretrained,
            crop=_crop(crop),
            flip=flip,
            epochs=epochs,
            fps=fps,
            road_fps=road_fps,
            device=device,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    _show(result)


@app.command()
def evaluate(
    model: Fitted,
    clips: Clips,
    out: Out,
    crop: Crop = None,
    fps: Fps = None,
    road_fps: RoadFps = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Score a saved model on clips from recordings that it was not fitted on."""
    import regard

    options: dict[str, Any] = {"crop": _crop(crop), "fps": fps, "road_fps": road_fps, "device": device}
    with staged_progress() as progress:
        result = regard.evaluate_maneuvers(model, clips, out, **options, overwrite=overwrite, progress=progress)
    _show(result)


@app.command()
def run(
    model: Fitted,
    out: Out,
    cabin: Annotated[Path | None, typer.Option(help="The cabin's video, or its folder of frames.")] = None,
    road: Annotated[Path | None, typer.Option(help="The road's video, its folder of frames, or its flow.")] = None,
    offset: Annotated[
        float | None, typer.Option(help="How many seconds later the road video starts. With it, lengths may differ.")
    ] = None,
    threshold: Threshold = None,
    no_video: Annotated[bool, typer.Option("--no-video", help="Write the table alone.")] = False,
    crop: Crop = None,
    fps: Fps = None,
    road_fps: RoadFps = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Follow a drive, and write each maneuver's probability over time and an annotated video."""
    import regard

    with progress_bar("Following") as progress:
        table = regard.follow_maneuvers(
            model,
            out,
            cabin=cabin,
            road=road,
            offset=offset,
            threshold=threshold,
            video=not no_video,
            crop=_crop(crop),
            fps=fps,
            road_fps=road_fps,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    shares = table["predicted"].replace("", "no prediction").value_counts(normalize=True)
    print_table(["Prediction", "Share of the time"], ([name, f"{share:.0%}"] for name, share in shares.items()))
    say_findings([], table.attrs["notes"])
    say(f"Wrote the probabilities{'' if no_video else ' and an annotated video'} to {out}.")


def drives(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")],
    per_class: Annotated[int, shared("--per-class")] = 40,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Simulated cabin and road clips, of which each holds half of the maneuver."""
    import regard

    with progress_bar("Drawing") as progress:
        regard.write_drives(out, per_class=per_class, seed=seed, overwrite=overwrite, progress=progress)
    say(f"Wrote {5 * per_class:,} simulated drives to {out}.")
