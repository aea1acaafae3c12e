"""`regard drive attend`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from regard.cli.model_options import Device, Split
from regard.cli.options import Fps, NoImages, Out, Overwrite, Seed, SigmaPx, Threshold, in_panel, shared, sides, words
from regard.cli.terminal import interval, print_table, progress_bar, resumable, say, say_findings, staged_progress

app = typer.Typer(no_args_is_help=True, help="Which of the detected objects the driver attends to.")

_DETECTOR, _HEAD = "Detector", "Head"

Frames = Annotated[
    Path, typer.Argument(metavar="IMAGES", help="BDD-A's or DR(eye)VE's folder; or photos or a video, with --gaze.")
]
Fitted = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `regard drive attend fit` wrote.")]
Gaze = Annotated[Path | None, shared("--gaze", "For a video, a grey video of heatmaps.")]
Detector = Annotated[
    str | None,
    in_panel(
        _DETECTOR,
        "A Hugging Face detector's name or folder, or file.py:function. By default facebook/detr-resnet-50, or the "
        "one that the model names.",
    ),
]
Rate = Annotated[
    float | None,
    typer.Option(help="How many frames of each second of video to use. By default 3 with gaze, and all without."),
]
Cache = Annotated[
    Path | None,
    shared("--cache", "By default ~/.cache/regard/attend.", _DETECTOR),
]


def _show(info: dict[str, Any], out: Path, no_images: bool) -> None:
    from regard.report.attend import METRIC_NAMES

    def cells(metric: str) -> list[str]:
        values = [float(each[metric] if each[metric] is not None else "nan") for each in (info, info["baseline"])]
        low, high = info["difference"]["intervals"][metric]
        return [*(f"{value:.3f}".replace("nan", "") for value in values), "" if low is None else interval(low, high)]

    headings = ["Metric", "Head", "Mean map", "Difference, 95% interval"]
    print_table(headings, ([name, *cells(metric)] for metric, name in METRIC_NAMES.items()))
    say_findings(info["findings"], info["notes"])
    say(f"Report: {out / 'report.html'}")
    if not no_images:
        say("It embeds example frames from the set. --no-images leaves them out.", "dim")


@app.command()
def fit(
    images: Frames,
    out: Out,
    gaze: Gaze = None,
    sigma_px: SigmaPx = None,
    rate: Rate = 3.0,
    detector: Detector = None,
    size: Annotated[
        str | None, shared("--size", "The shorter side, 384 for DETR; WIDTHxHEIGHT stretches.", _DETECTOR)
    ] = None,
    layers: Annotated[
        str | None, in_panel(_DETECTOR, "The layers whose features the head reads, separated by commas.")
    ] = None,
    confidence: Annotated[float, in_panel(_DETECTOR, "What a detection needs to count as an object.")] = 0.5,
    cache: Cache = None,
    head: Annotated[str, shared("--head", "conv, or the paper's grid or grid-lstm.", _HEAD)] = "conv",
    grid: Annotated[str | None, in_panel(_HEAD, "A grid head's cells: 16 by default, or WIDTHxHEIGHT.")] = None,
    history: Annotated[int | None, in_panel(_HEAD, "How many frames grid-lstm reads. By default 8.")] = None,
    epochs: Annotated[int | None, shared("--epochs", panel=_HEAD)] = None,
    no_images: NoImages = False,
    device: Device = "auto",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit a gaze head on a frozen detector, and test it beside the mean map."""
    import regard

    given: dict[str, Any] = {"detector": detector, "rate": rate, "layers": layers and words(layers)}
    with resumable(), staged_progress() as progress:
        info = regard.fit_attention(
            images,
            gaze,
            out,
            **{name: value for name, value in given.items() if value is not None},
            size=sides(size, "--size"),
            confidence=confidence,
            head=head,
            grid=sides(grid, "--grid"),
            history=history,
            epochs=epochs,
            sigma_px=sigma_px,
            cache=cache,
            gallery=not no_images,
            device=device,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    _show(info, out, no_images)


@app.command()
def evaluate(
    model: Fitted,
    images: Frames,
    out: Out,
    gaze: Gaze = None,
    sigma_px: SigmaPx = None,
    rate: Rate = None,
    split: Split = None,
    detector: Detector = None,
    cache: Cache = None,
    no_images: NoImages = False,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Score a fitted model on frames that it has not seen, of the same dataset or another."""
    import regard

    with resumable(), staged_progress() as progress:
        info = regard.evaluate_attention(
            model,
            images,
            gaze,
            out,
            split=split,
            detector=detector,
            sigma_px=sigma_px,
            rate=rate,
            cache=cache,
            gallery=not no_images,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    _show(info, out, no_images)


@app.command()
def run(
    model: Fitted,
    video: Annotated[
        Path, typer.Argument(metavar="VIDEO", help="A video, a folder of its frames with --fps, or separate photos.")
    ],
    out: Out,
    fps: Fps = None,
    rate: Rate = None,
    threshold: Threshold = None,
    detector: Detector = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Write an annotated video, and a table of each frame's objects and how much they are attended."""
    import regard

    options: dict[str, Any] = {"fps": fps, "rate": rate, "threshold": threshold, "detector": detector}
    with progress_bar("Watching") as progress:
        info = regard.run_attention(model, video, out, **options, device=device, overwrite=overwrite, progress=progress)
    say_findings(info["findings"], info["notes"])
    say(f"Wrote annotated.mp4 and objects.csv to {out}.")
