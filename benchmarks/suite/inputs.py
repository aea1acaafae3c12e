"""Generated inputs, each made on first use. Nothing in regard was tuned on their seed."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import regard

SEED = 4711
NETWORK, SIDE = "test_resnet", 64  # timm's smallest ResNet, which hides little of regard's own work
SCENE, SIGMA_PX = (600, 800), 24
DETECTOR = f"{Path(__file__).with_name('detector.py')}:build"


def made(write, sized=True):
    """A property that gives the path of what `write(inputs, folder)` makes, once, and returns."""

    def path(inputs):
        folder = inputs.root / (f"{write.__name__}-{inputs.count}" if sized else write.__name__)
        if not (folder / "made").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            (folder / "made").write_text(write(inputs, folder).name)
        return folder / (folder / "made").read_text()

    return property(path)


def made_once(write):
    return made(write, sized=False)


def _random():
    import numpy as np

    return np.random.default_rng(SEED)


def _smooth(count, shape):
    """Enlarged 7x7 noise, like Grad-CAM's maps."""
    import numpy as np

    from regard.data.framing import resample

    return np.stack([resample(grid, shape) for grid in _random().random((count, 7, 7), np.float32)])


def _saved(path, table):
    table.to_csv(path, index=False)
    return path


@dataclass(frozen=True)
class Inputs:
    root: Path
    count: int
    detector = DETECTOR

    @made_once
    def model(self, folder):
        shapes = regard.write_shapes(folder / "shapes", per_class=150, size=SIDE, seed=SEED + 1)
        regard.train(shapes, folder / "model", model=NETWORK, pretrained=False, size=SIDE, epochs=5, lr=3e-3)
        return folder / "model"

    @made_once
    def photo(self, folder):
        from regard.data.shapes import CLASSES, draw_shape

        (folder / "photo").mkdir()
        draw_shape(CLASSES[0], SIDE, _random())[0].save(folder / "photo" / "shape.png")
        return folder / "photo"

    @made_once
    def compiled(self, folder):
        """Numba's cache is filled, as after any first use."""
        self.first_imputation()
        return folder

    @staticmethod
    def first_imputation():
        import numpy as np

        regard.impute(np.zeros((1, 1, 2, 2)), np.eye(2, dtype=bool))

    @made
    def shapes(self, folder):
        return regard.write_shapes(folder / "shapes", per_class=self.count // 4, size=SIDE, seed=SEED)

    @made
    def new_shapes(self, folder):
        """A test split of `count` images that no model was fitted on."""
        return regard.write_shapes(folder / "shapes", per_class=5 * self.count // 4, size=SIDE, seed=SEED + 2)

    @made
    def images(self, folder):
        """Shapes without labels or splits."""
        from regard.data.shapes import CLASSES, draw_shape

        (folder / "images").mkdir()
        random = _random()
        for n in range(self.count):
            draw_shape(CLASSES[n % 4], SIDE, random)[0].save(folder / "images" / f"{n:05}.png")
        return folder / "images"

    @made
    def maps(self, folder):
        import numpy as np

        np.save(folder / "maps.npy", _smooth(self.count, (SIDE, SIDE)))
        return folder / "maps.npy"

    @made
    def masked(self, folder):
        """Ten 224 px images, to be repeated, and masks of 10% to 90%: blobs and scattered pixels in turn."""
        import numpy as np

        from regard.data.shapes import CLASSES, draw_shape

        random, maps = _random(), _smooth(self.count, (224, 224))
        maps[1::2] *= random.standard_normal(maps[1::2].shape)
        masks = [values > np.quantile(values, 0.1 + 0.2 * (n % 5)) for n, values in enumerate(maps)]
        images = [np.asarray(draw_shape(CLASSES[n % 4], 224, random)[0]).transpose(2, 0, 1) for n in range(10)]
        np.savez(folder / "masked.npz", images=np.float32(images) / 255, masks=masks)
        return folder / "masked.npz"

    @made
    def audits(self, folder):
        for seed in (0, 1):
            options = {"methods": "none", "maps": self.maps, "controls": False, "gallery": False, "seed": seed}
            regard.audit(self.model, self.images, folder / "audits" / str(seed), fractions=[0.5], **options)
        return folder / "audits"

    @made
    def samples(self, folder):
        """Simulated gaze at 1000 Hz: rests of 150 to 450 ms with tremor, joined by 30 ms saccades."""
        import numpy as np
        import pandas as pd

        random, time = _random(), np.arange(60_000 * self.count)
        ends = np.cumsum(random.integers(150, 450, len(time) // 150))
        knots, tracks = np.stack([ends, ends + 30], axis=1).ravel(), {}
        for axis, side in (("x", 1024), ("y", 768)):
            places = random.uniform(0, side, len(ends) + 1).repeat(2)[1:-1]
            tracks[axis] = (np.interp(time, knots, places) + random.normal(0, 0.3, len(time))).round(2)
        return _saved(folder / "samples.csv", pd.DataFrame({"time_ms": time, **tracks}))

    @made
    def fixations(self, folder):
        """Ten simulated fixations from each of 15 viewers on each scene."""
        import numpy as np
        import pandas as pd

        random, rows = _random(), np.arange(150 * self.count)
        table = pd.DataFrame({"image": [f"{row // 150:05}.png" for row in rows], "viewer": rows // 10 % 15})
        x, y = (random.beta(3, 3, len(rows)) * side for side in SCENE[::-1])
        table = table.assign(x=x, y=y, duration_ms=random.integers(100, 500, len(rows)))
        return _saved(folder / "fixations.csv", table.round(1).assign(image_width=SCENE[1], image_height=SCENE[0]))

    @made
    def scene_maps(self, folder):
        import numpy as np

        ids = [f"{n:05}.png" for n in range(self.count)]
        np.savez(folder / "maps.npz", maps=_smooth(self.count, (48, 64)), ids=ids, geometry="photo")
        return folder / "maps.npz"

    @made
    def readings(self, folder):
        from reader_speed import random_table

        return _saved(folder / "trials.csv", random_table(self.count, SEED))

    @made
    def reader(self, folder):
        from regard.workflows.reader import simulate_reader_study

        simulate_reader_study(folder / "reader" / "study", count=self.count, per_condition=10, seed=SEED)
        regard.fit_reader(folder / "reader" / "study", folder / "reader" / "fit")
        return folder / "reader"

    @made
    def teaching(self, folder):
        """Concepts, and the answers of a simulated person who never names the second class."""
        import pandas as pd

        regard.find_concepts(self.model, self.shapes, folder / "teaching" / "concepts", concepts=16)
        teacher = regard.load_teacher(folder / "teaching" / "concepts")
        asked = teacher.questions({}, 20)
        labels = pd.Series(map(teacher.model_label, asked)).replace(teacher.classes[1], teacher.classes[0])
        return _saved(folder / "teaching" / "answers.csv", pd.DataFrame({"image": asked, "label": labels})).parent

    @made
    def answered(self, folder):
        from suite.serving import take_part

        take_part(self, folder / "bundle")()
        return folder / "bundle"

    @made
    def trials(self, folder):
        from regard.study.analysis.power import Assumptions, Layout
        from regard.study.analysis.synthetic import simulate_trials

        return _saved(folder / "trials.csv", simulate_trials(Assumptions(), Layout(3, 30, 90), self.count, SEED))

    @made
    def drives(self, folder):
        return regard.write_drives(folder / "drives", per_class=self.count // 5, seed=SEED)

    @made
    def new_drives(self, folder):
        return regard.write_drives(folder / "drives", per_class=self.count // 5, seed=SEED + 2)

    @made
    def videos(self, folder):
        """One simulated drive from both cameras, made of five-second clips."""
        from regard.data.video_writer import writing_video
        from regard.driving.maneuver.synthetic import FPS, cabin_frames, road_frames

        random = _random()
        for name, frames in (("cabin", cabin_frames), ("road", road_frames)):
            with writing_video(folder / "videos" / f"{name}.mp4", FPS) as add:
                for frame in (frame for clip in range(self.count // 5) for frame in frames(clip % 5, random)):
                    add(frame)
        return folder / "videos"

    @made_once
    def gaze_model(self, folder):
        shapes, network = Inputs(self.root, 40).shapes, {"model": NETWORK, "pretrained": False, "size": SIDE}
        regard.fit_gaze(shapes, shapes / "simulated-gaze.csv", folder / "model", **network)
        return folder / "model"

    @made_once
    def maneuver_model(self, folder):
        regard.fit_maneuvers(Inputs(self.root, 20).drives, folder / "model", folds=2, epochs=1)
        return folder / "model"

    @made_once
    def attention_model(self, folder):
        shapes = Inputs(self.root, 40).shapes
        regard.fit_attention(shapes, shapes / "simulated-gaze.csv", folder / "model", detector=DETECTOR, epochs=1)
        return folder / "model"

    @made_once
    def bundle(self, folder):
        from study_load import freeze

        shapes = Inputs(self.root, 400).shapes
        regard.init_study(self.model, shapes, folder / "study", template="teaching", count=20, audited=False)
        freeze(folder)
        return folder / "bundle"
