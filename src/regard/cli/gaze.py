"""`regard gaze`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regard.cli.gaze_options import reads_gaze
from regard.cli.options import MapsGeometry, NamedMaps, Out, Overwrite, SigmaPx, named_paths, shared, square
from regard.cli.terminal import print_table, progress_bar, say

if TYPE_CHECKING:
    from regard.gaze import Fixations

app = typer.Typer(no_args_is_help=True, help="Turn eye trackers' exports into heatmaps, and compare maps with them.")

Gaze = Annotated[Path, typer.Argument(metavar="GAZE", help="A gaze file, or a folder of them.", show_default=False)]
Images = Annotated[Path | None, typer.Option(help="The photos. They give sizes, and gaze on others is left out.")]
Weight = Annotated[str, typer.Option(metavar="duration|count", help="What a fixation weighs.")]

_MOST_LINES = 20


def _say_some(lines: Any) -> None:
    for line in lines[:_MOST_LINES]:
        say(line)
    if len(lines) > _MOST_LINES:
        say(f"And {len(lines) - _MOST_LINES:,} more.")


def _print_quality(fixations: "Fixations") -> None:
    quality = fixations.quality
    worst = quality.assign(lost=quality["lost_samples"] / quality["samples"])
    if len(worst) > _MOST_LINES:
        say(f"The {_MOST_LINES} of {len(worst):,} viewers with the most lost or dropped:")
        worst = worst.sort_values(["lost", "off_image"], ascending=False).head(_MOST_LINES)
    rows = [
        [row["viewer"], *(f"{row[name]:,}" for name in ("images", "fixations", "off_image", "no_position"))]
        + ([f"{row['lost']:.1%} of {row['samples']:,}", f"{row['rate_hz']:.0f}"] if row["samples"] else ["", ""])
        for row in worst.to_dict("records")
    ]
    headings = ["viewer", "images", "fixations", "off image", "no position", "lost samples", "Hz"]
    shown = 7 if quality["samples"].any() else 5
    print_table(headings[:shown], [row[:shown] for row in rows])
    _say_some(fixations.notes)


@app.command()
@reads_gaze
def fixations(
    gaze: Gaze,
    out: Annotated[Path, shared("--out", "A .csv file.", show_default=False)],
    images: Images = None,
    overwrite: Overwrite = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Read any tracker's export into one table of fixations in image pixels."""
    from regard.workflows.gaze import save_fixations

    found = save_fixations(gaze, out, images=images, overwrite=overwrite, **reading)
    _print_quality(found)
    say(f"Wrote {len(found):,} fixations to {out} (read as: {'; '.join(found.formats)}).")


@app.command()
@reads_gaze
def heatmaps(
    gaze: Gaze,
    out: Out,
    images: Images = None,
    by: Annotated[str, typer.Option(metavar="image|viewer|fixation", help="What one picture shows.")] = "image",
    draw: Annotated[str, typer.Option(metavar="heatmap|overlay|scanpath", help="The kind of picture.")] = "heatmap",
    sigma_px: SigmaPx = None,
    weight: Weight = "duration",
    overwrite: Overwrite = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Draw a heatmap, an overlay or a scan path for each image."""
    from regard.workflows.gaze_heatmaps import save_heatmaps

    options: dict[str, Any] = {"images": images, "by": by, "draw": draw, "sigma_px": sigma_px, "weight": weight}
    with progress_bar("Drawing") as progress:
        maps = save_heatmaps(gaze, out, overwrite=overwrite, progress=progress, **options, **reading)
    _print_quality(maps.fixations)
    if draw != "scanpath":
        say(maps.describe()["sigma"])
    say(f"Wrote the {draw}s of {len(maps):,} images to {out}.")


@app.command()
@reads_gaze
def compare(
    gaze: Annotated[
        Path, typer.Argument(metavar="GAZE", help="Gaze files, or a folder of heatmaps.", show_default=False)
    ],
    out: Out,
    maps: NamedMaps = None,
    images: Images = None,
    maps_geometry: MapsGeometry = None,
    resize: Annotated[str | None, shared("--resize", "For maps of a model's input.")] = None,
    size: Annotated[str | None, shared("--size", "One side, for maps of a model's input.")] = None,
    side: Annotated[int, typer.Option(help="Score larger photos at this longer side.")] = 256,
    signed: Annotated[str, typer.Option(metavar="positive|abs|shift", help="How negative values go.")] = "positive",
    blur: Annotated[bool, typer.Option("--blur", help="Smooth the maps as the fixations are smoothed.")] = False,
    uniform: Annotated[
        float, typer.Option(help="Share of a density spread evenly for KL and information gain.")
    ] = 0.01,
    sigma_px: SigmaPx = None,
    weight: Weight = "duration",
    overwrite: Overwrite = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score maps against gaze, between the mean map and people's agreement with each other."""
    from regard.gaze import METRICS
    from regard.workflows.gaze_compare import compare_with_gaze

    options: dict[str, Any] = {"images": images, "maps_geometry": maps_geometry}
    options |= {
        "resize": square(resize, "--resize"),
        "size": square(size, "--size"),
        "side": side,
        "signed": signed,
        "blur": blur,
        "uniform": uniform,
        "sigma_px": sigma_px,
        "weight": weight,
    }
    with progress_bar("Comparing") as progress:
        result = compare_with_gaze(
            gaze, named_paths(maps), out, overwrite=overwrite, progress=progress, **options, **reading
        )
    means = result.summary[list(METRICS)].dropna(axis=1, how="all")
    print_table(
        ["method", *(name.removeprefix("info_") for name in means.columns)],
        ([name, *(f"{v:z.3f}" for v in row)] for name, row in means.iterrows()),
    )
    for sentence in result.sentences:
        say(sentence)
    say(f"Wrote scores.csv, summary.csv and against_floor.csv to {out}.")


@app.command()
@reads_gaze
def parts(
    gaze: Gaze,
    locations: Annotated[
        Path, typer.Option("--parts", help="CUB's folder, or a table of image, part, x, y.", show_default=False)
    ],
    out: Out,
    pairs: Annotated[Path | None, typer.Option(help="A table of compared classes: first, second.")] = None,
    attributes: Annotated[Path | None, typer.Option(help="A table of class, part, attribute, share.")] = None,
    images: Images = None,
    overwrite: Overwrite = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Find which parts people dwell on, and whether those tell the classes apart."""
    from regard.workflows.gaze import analyze_parts

    result = analyze_parts(
        gaze, locations, out, pairs=pairs, attributes=attributes, images=images, overwrite=overwrite, **reading
    )

    def percents(table: Any, columns: list[str]) -> list[list[str]]:
        return [
            [str(first), *(f"{value:.1%}".replace("nan%", "") for value in rest)]
            for first, *rest in table[columns].itertuples(index=False)
        ]

    print_table(["part", "share of dwell", "low", "high", "looked at"], percents(result.shares, list(result.shares)))
    if result.hits is not None:
        print_table(["top k", "hit rate", "low", "high", "floor"], percents(result.hits, list(result.hits)[:5]))
        say("The floor guesses the parts viewed longest overall, whatever the image.")
    _say_some(result.notes)
    say(f"Wrote the analysis of {result.dwell['image'].nunique():,} images to {out}.")
