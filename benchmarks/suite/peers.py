"""What each feature is set beside. Each function does its imports and set-up, and returns the work to time."""

from functools import partial
from importlib import import_module
from itertools import islice, pairwise

import regard
from suite.inputs import NETWORK, SCENE, SIDE, SIGMA_PX

STEPS, EPOCHS, DETECTOR_STEPS = 8, 2, 100
_BATCH = 64
_TRAINED_SHARE = 0.64  # regard holds out a fifth to test, and a fifth of the rest to validate


def masked_images(inputs):
    import numpy as np

    saved = np.load(inputs.masked)
    return np.resize(saved["images"], (inputs.count, *saved["images"].shape[1:])), saved["masks"]


def impute(inputs, out):
    from imputation import peer

    return partial(peer, *masked_images(inputs))


def _decoder(folder):
    """A function that gives the folder's images as one tensor, and their classes by subfolder."""
    import torch
    from torchvision.io import decode_image

    def decoded():
        files = sorted(folder.rglob("*.png"))
        names = sorted({file.parent.name for file in files})
        labels = torch.tensor([names.index(file.parent.name) for file in files])
        return torch.stack([decode_image(file) for file in files]) / 255, labels

    return decoded


def _with_model(work, images="images"):
    def prepare(inputs, out):
        model, decoded = regard.load_model(inputs.model).eval().requires_grad_(False), _decoder(getattr(inputs, images))
        return lambda: work(model, decoded()[0], inputs)

    return prepare


def _passes(model, pixels, forward=0, backward=0):
    for batch in pixels.split(_BATCH):
        for _ in range(forward):
            model(batch).softmax(dim=1)
        for _ in range(backward):
            model(batch.clone().requires_grad_()).sum().backward()


def bare_passes(forward, backward=0, images="images"):
    return _with_model(lambda model, pixels, _: _passes(model, pixels, forward, backward), images)


def road(inputs, out):
    import numpy as np
    from road import peer

    def work(model, pixels, inputs):
        peer(model, pixels, np.load(inputs.maps), model(pixels).argmax(dim=1))

    return _with_model(work)(inputs, out)


def explain(inputs, out):
    from captum.attr import InputXGradient, IntegratedGradients, LayerAttribution, LayerGradCam

    def work(model, pixels, inputs):
        layer = next(layer for name, layer in model.named_modules() if name.endswith("layer4"))
        for batch in pixels.split(_BATCH):
            targets = model(batch).argmax(dim=1)
            coarse = LayerGradCam(model, layer).attribute(batch.requires_grad_(), targets, relu_attributions=True)
            LayerAttribution.interpolate(coarse, (SIDE, SIDE), "bilinear")
            InputXGradient(model).attribute(batch, targets)
            IntegratedGradients(model).attribute(batch, target=targets, n_steps=STEPS, internal_batch_size=_BATCH)

    return _with_model(work)(inputs, out)


def _fit(network, pixels, labels, batch_size):
    """A plain PyTorch loop."""
    import torch

    optimizer, count = torch.optim.AdamW(network.parameters()), round(_TRAINED_SHARE * len(pixels))
    for _ in range(EPOCHS):
        for rows in torch.randperm(count).tensor_split(-(-count // batch_size)):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(pixels[rows]), labels[rows]).backward()
            optimizer.step()
    _passes(network.eval().requires_grad_(False), pixels[::5], 1 + EPOCHS)


def train(inputs, out):
    import timm

    decoded = _decoder(inputs.shapes)
    return lambda: _fit(timm.create_model(NETWORK, num_classes=4), *decoded(), 16)


def small_networks(count):
    def prepare(inputs, out):
        from regard.nn.small import small_cnn

        decoded = _decoder(inputs.shapes)

        def work():
            pixels, labels = decoded()
            for _ in range(count):
                _fit(small_cnn(3, SIDE, 4), pixels, labels, _BATCH)

        return work

    return prepare


def probe(inputs, out):
    import timm
    import torch
    from sklearn.linear_model import LogisticRegression

    decoded = _decoder(inputs.shapes)

    def work():
        backbone, (pixels, labels) = timm.create_model(NETWORK, num_classes=0).eval().requires_grad_(False), decoded()
        features = torch.cat([backbone(batch) for batch in pixels.split(_BATCH)])
        LogisticRegression(max_iter=1000).fit(features / features.std(), labels)

    return work


def gain(inputs, out):
    import torch

    from regard.retraining.gain_training import Players

    decoded = _decoder(inputs.shapes)

    def work():
        pixels, players = decoded()[0], Players(3)
        optimizer = torch.optim.Adam(players.parameters())
        for batch in pixels[: round(_TRAINED_SHARE * len(pixels))].split(16):
            removed = torch.rand_like(batch[:, :1]) < 0.5
            seen = torch.cat([players.generator(batch, removed, torch.randn_like(batch)), removed], dim=1)
            optimizer.zero_grad()
            (players.discriminator(seen.detach()).mean() - players.discriminator(seen).square().mean()).backward()
            optimizer.step()

    return work


def fixations(inputs, out):
    import pandas as pd
    from gaze_fixations import peer_fixations

    return lambda: peer_fixations(pd.read_csv(inputs.samples))


def _scenes(inputs):
    import pandas as pd

    for _, rows in pd.read_csv(inputs.fixations).groupby("image"):
        yield rows[["x", "y", "duration_ms"]].to_numpy().T


def heatmaps(inputs, out):
    from gaze_heatmaps import write_baseline

    return lambda: write_baseline([(SCENE, SIGMA_PX, *scene) for scene in _scenes(inputs)], out.parent)


def gaze_compare(inputs, out):
    import numpy as np
    from gaze_heatmaps import baseline
    from scipy import ndimage, stats
    from sklearn.metrics import roc_auc_score

    def work():
        shrink = 256 / SCENE[1]
        for coarse, (x, y, duration) in zip(np.load(inputs.scene_maps)["maps"], _scenes(inputs), strict=True):
            values = ndimage.zoom(coarse, 4, order=1)
            people = baseline(values.shape, SIGMA_PX * shrink, x * shrink, y * shrink, duration).ravel()
            fixated, values = values[(y * shrink).astype(int), (x * shrink).astype(int)], values.ravel()
            stats.pearsonr(values, people), stats.spearmanr(values, people), stats.entropy(people, values)
            roc_auc_score(np.arange(len(x) + len(values)) < len(x), np.r_[fixated, values])

    return work


def reader(inputs, out):
    import pandas as pd
    from reader_speed import plain_leave_one_out

    return lambda: plain_leave_one_out(pd.read_csv(inputs.readings))


def study_analysis(inputs, out):
    import pandas as pd
    from statsmodels.formula.api import ols

    def work():
        trials = pd.read_csv(inputs.trials)
        clusters = {"groups": trials[["participant", "image"]].to_numpy()}
        ols("outcome ~ C(condition)", trials).fit(cov_type="cluster", cov_kwds=clusters).summary()

    return work


def study_export(inputs, out):
    import sqlite3
    from contextlib import closing

    import pandas as pd

    def work():
        with closing(sqlite3.connect(inputs.answered / "responses.sqlite")) as database:
            for (name,) in database.execute("select name from sqlite_master where type = 'table'").fetchall():
                pd.read_sql(f'select * from "{name}"', database).to_csv(out.with_name(f"{name}.csv"))

    return work


def compare(inputs, out):
    import pandas as pd
    from scipy.stats import ttest_rel

    def work():
        tables = (pd.read_csv(inputs.audits / side / "scores.csv") for side in "01")
        means = (table.pivot_table("probability", "image", "order") for table in tables)
        ttest_rel(*(each["lerf"] - each["morf"] for each in means)).confidence_interval()

    return work


def _frames(path, rate):
    """PyAV's frames of a video, about `rate` a second."""
    import av

    with av.open(str(path)) as video:
        step = max(1, round(video.streams.video[0].average_rate / rate))
        yield from (frame.to_ndarray(format="rgb24") for frame in islice(video.decode(video=0), 0, None, step))


def bare_detector(images):
    def prepare(inputs, out):
        import torch

        from regard.driving.maneuver.synthetic import FPS
        from suite.detector import build

        def work():
            if photos:
                frames = photos()[0]
            else:
                decoded = _frames(inputs.videos / "road.mp4", FPS)
                frames = (torch.from_numpy(frame).permute(2, 0, 1) / 255 for frame in decoded)
            for frame in frames:
                module(torch.nn.functional.interpolate(frame[None], (128, 128), mode="bilinear"))

        import_module("av")
        module = build().module.requires_grad_(False)
        photos = _decoder(inputs.shapes) if images == "shapes" else None
        return work

    return prepare


def bare_flow(videos):
    def prepare(inputs, out):
        from regard.driving.maneuver.design import PRESETS
        from regard.driving.maneuver.flow import dis

        def work():
            for path in getattr(inputs, videos).rglob("*.mp4"):
                for pair in pairwise(_frames(path, PRESETS["light"].design.rate)):
                    if "road" in str(path.relative_to(inputs.root)):
                        flow(*pair)

        import_module("av")
        flow = dis()
        return work

    return prepare
