"""`regard predict`."""

from regard.cli import model_options as m
from regard.cli.options import Gaze, Out, Overwrite, SigmaPx
from regard.cli.terminal import print_table, progress_bar, say


def predict(
    model: m.Model,
    images: m.Images,
    out: Out,
    gaze: Gaze = None,
    sigma_px: SigmaPx = None,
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
    """Label images with a model."""
    import regard

    opened = m.open_set(images, split, model)
    people = m.open_people(gaze, opened, sigma_px)
    classifier = m.open_model(model, mean, std, size, resize, model_classes, device)
    with progress_bar("Predicting") as progress:
        table = regard.predict(
            classifier, opened, out, gaze=people, batch_size=batch_size, overwrite=overwrite, progress=progress
        )
    shown = [(row.image, row.predicted, f"{row.confidence:.2f}") for row in table.head(10).itertuples()]
    print_table(["Image", "Predicted", "Confidence"], shown, text=(0, 1))
    for why in table.attrs["skipped"].values():
        say(why, "yellow")
    say(f"Wrote {len(table):,} predictions to {out / 'predictions.csv'}.")
