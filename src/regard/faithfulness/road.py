"""`road`: how well each map's ranking of pixels predicts what the model does when they are removed."""

from dataclasses import replace
from typing import Any

from regard.data.arrays import to_numpy
from regard.data.images import warn_of_skipped
from regard.data.layouts import open_images
from regard.data.results import Progress
from regard.errors import RegardError
from regard.faithfulness.controls import CONTROLS
from regard.faithfulness.imputers import Imputer
from regard.faithfulness.records import ImageScores
from regard.faithfulness.result import RoadResult
from regard.faithfulness.scorer import Scorer
from regard.faithfulness.settings import DEFAULT_FRACTIONS, RoadSettings, checked_fractions
from regard.faithfulness.supplied import SuppliedMaps, name_maps
from regard.nn.classifier import evaluating
from regard.nn.loading import resolve_model
from regard.nn.runner import Runner, default_target


def road(
    model: Any,
    images: Any,
    maps: Any,
    labels: Any = None,
    fractions: Any = DEFAULT_FRACTIONS,
    controls: bool = True,
    batch_size: int | None = None,
    seed: int = 0,
    *,
    target: Any = None,
    groups: Any = None,
    imputer: Any = "linear",
    noise: float = 0.01,
    channels: str = "sum",
    preset: str | None = None,
    progress: Progress | None = None,
) -> RoadResult:
    """Score maps by removing their most and their least relevant pixels.

    Args:
        maps: a dict of name to `Maps`, an array, a tensor or a path; or just one of those.
        labels: one class index or name for each image, in place of the set's own; False ignores those. Without
            labels, `correct` means that the prediction stayed the same.
        fractions: the shares of pixels removed, in both orders.
        controls: also score four maps that never saw the model.
        target: the class for maps that do not carry their own: "predicted" (the default), "label" or indices.
        groups: one name for each image, such as its patient. Intervals are then over groups.
        imputer, noise: as in `impute`.
        channels: how (N, C, H, W) maps are merged: "sum" with their sign, or "abs".
        preset: "paper" takes the ROAD paper's fractions, and scores the true label.
    """
    fill = Imputer(imputer, noise)
    settings = RoadSettings(checked_fractions(fractions, preset), fill.name, noise, controls, channels, preset, seed)
    images = open_images(images).with_labels(labels)
    if groups is not None:
        if len(groups) != len(images):
            raise RegardError(f"There are {len(groups):,} groups for {len(images):,} images. Give one for each image.")
        images = replace(images, groups=to_numpy(groups).astype(str).tolist())
    model = resolve_model(model)
    records: list[ImageScores] = []
    skipped: dict[str, str] = {}
    map_count = len(name_maps(maps)) + controls * len(CONTROLS)
    with evaluating(model):
        runner = Runner(model, images, batch_size, passes=len(images) * map_count * len(settings.cuts))
        supplied = SuppliedMaps(maps, images, runner, channels)
        scorer = Scorer(runner, images, supplied.names, settings, fill)
        for batch in images.batches(model.spec, runner.batch_size, skipped):
            clean = scorer.classify(batch)
            classes = runner.targets(batch, default_target(target, preset), clean.argmax(axis=1))
            classes = supplied.common_targets(batch, classes, chosen=target is not None)
            records += scorer.score(batch, clean, supplied(batch, classes), classes)
            if progress:
                progress(len(records) + len(skipped), len(images))
    warn_of_skipped(skipped)
    return RoadResult(records, scorer.names, settings, runner.class_names, skipped)
