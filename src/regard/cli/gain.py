"""`regard gain`."""

from typing import Annotated

from regard.cli import model_options as m
from regard.cli import training_options as t
from regard.cli.options import Out, Overwrite, Seed, in_panel, shared, sides
from regard.cli.terminal import print_table, progress_bar, resumable, say
from regard.stats.wording import unreadable


def gain(
    images: m.Images,
    out: Out,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    size: t.Size = None,
    resize: t.Resize = None,
    epochs: t.Epochs = None,
    batch_size: t.BatchSize = None,
    lr: Annotated[float, shared("--lr", panel=t.PANEL)] = 2e-3,
    error_weight: Annotated[float, in_panel(t.PANEL, "The weight of the squared error, beside the game's.")] = 100.0,
    hint_rate: Annotated[float, in_panel(t.PANEL, "The share of answers that the discriminator gets.")] = 0.01,
    device: m.Device = "auto",
) -> None:
    """Train a GAIN imputer, whose folder --imputer then takes."""
    import regard

    with resumable(), progress_bar("Training") as progress:
        trained = regard.fit_gain(
            images,
            out,
            size=sides(size, "--size"),
            resize=sides(resize, "--resize"),
            epochs=epochs,
            batch_size=batch_size,
            lr=lr,
            error_weight=error_weight,
            hint_rate=hint_rate,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    rows = [(row["imputer"], f"{row['error']:.4f}") for row in trained.info["errors"]]
    print_table(["Fill", "Squared error on test images"], rows)
    if trained.info["skipped"]:
        say(unreadable(trained.info["skipped"]), "yellow")
    say(f"Use it with --imputer {out}")
