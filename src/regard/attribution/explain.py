"""`explain`: maps for a set of images, in memory."""

from typing import Any

import numpy as np

from regard.attribution.explainer import Explainer
from regard.attribution.methods import MethodSettings
from regard.data.images import warn_of_skipped
from regard.data.layouts import open_images
from regard.data.maps import Maps
from regard.data.results import Progress
from regard.nn.classifier import evaluating
from regard.nn.loading import resolve_model
from regard.nn.runner import Runner, default_target


def explain(
    model: Any,
    images: Any,
    methods: Any = None,
    *,
    labels: Any = None,
    target: Any = None,
    steps: int = 50,
    samples: int | None = None,
    sample_noise: float | None = None,
    layer: Any = None,
    channels: str = "sum",
    preset: str | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> dict[str, Maps]:
    """Explain each image by each method. For a set too large for memory, use `save_explanations` or `audit`.

    Args:
        methods: names such as "gradcam" or "ig-sg", and your own: Captum objects, grad-cam objects or functions of
            (model, images, targets). A dict names them. By default, those of gradcam, ixg, ig and gb that suit.
        labels: one for each image, in place of the set's own.
        target: the class to explain: "predicted" (the default), "label", an index, or one index for each image.
        steps: the steps of integrated gradients.
        samples, sample_noise: an ensemble's noisy passes, and the noise's standard deviation in normalized units.
            By default 15 passes and 15% of the input's range.
        layer: the layer for CAM and Grad-CAM, or its name. By default it is found.
        channels: "sum" adds channels with their sign, and "abs" adds their absolute values.
        preset: "paper" takes the ROAD paper's ensembles, and explains the true label.
    """
    settings = MethodSettings(steps, samples, sample_noise, layer, channels, preset, seed)
    images = open_images(images).with_labels(labels)
    model = resolve_model(model)
    ids: list[str] = []
    targets: list[int] = []
    views: list[np.ndarray] = []
    skipped: dict[str, str] = {}
    with evaluating(model):
        runner = Runner(model, images, batch_size)
        explainer = Explainer(runner, methods, settings)
        maps: dict[str, list[np.ndarray]] = {name: [] for name in explainer.names}
        for batch in images.batches(model.spec, runner.batch_size, skipped):
            classes = runner.targets(batch, default_target(target, preset))
            for name, values in explainer(batch, classes).items():
                maps[name] += values
            ids += [sample.id for sample in batch]
            targets += classes.tolist()
            views += [sample.view for sample in batch]
            if progress:
                progress(len(ids) + len(skipped), len(images))
    warn_of_skipped(skipped)
    return {
        name: Maps(values, ids=ids, geometry="input", targets=targets, views=views) for name, values in maps.items()
    }
