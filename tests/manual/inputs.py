"""Tiny simulated inputs, under the names that the manual gives to a user's own files."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import street
from PIL import Image

import regard
from regard.data.seeds import stream
from regard.data.shapes import CLASSES, draw_shape

SIDE, PER_CLASS, PHOTOS = 48, 16, 6
_MODEL_FILE = "from toys import small_cnn\n\ndef build():\n    return small_cnn(classes=2)\n"


class Inputs:
    """Each is made once, when an example first names it, and is then copied to each page's folder."""

    def __init__(self, folder):
        self._folder = folder

    def __call__(self, name):
        if not (path := self._folder / name).exists():
            MAKERS[name](self, path)
        return path

    def supply(self, names, folder):
        for name in sorted(names & MAKERS.keys()):
            if not (folder / name).exists():
                _copy_of(name)(self, folder / name)


def _copy_of(name):
    return lambda inputs, path: (shutil.copytree if inputs(name).is_dir() else shutil.copy)(inputs(name), path)


def _drawings():
    """Each image's class folder, name, pixels and fixations. The classes are numbered 5 to 8, as CUB's would be."""
    for number in range(PER_CLASS * len(CLASSES)):
        kind = number % len(CLASSES)
        yield f"{kind + 5:03}.{CLASSES[kind]}", f"{number:02}.png", *draw_shape(CLASSES[kind], SIDE, stream(0, number))


def _birds(inputs, path):
    for label, name, image, _ in _drawings():
        (path / label).mkdir(parents=True, exist_ok=True)
        image.save(path / label / name)


def _photos(inputs, path):
    path.mkdir()
    for photo in sorted(inputs("birds").glob("*/*.png"), key=lambda photo: photo.name)[:PHOTOS]:
        shutil.copy(photo, path)


def _fixations(inputs, path):
    rows = [(name, *fixation) for _, name, _, fixations in _drawings() for fixation in fixations]
    pd.DataFrame(rows, columns=["image", "viewer", "x", "y", "duration_ms"]).to_csv(path, index=False)


def _samples(inputs, path):
    time = np.arange(0, 1000, 4)
    pd.DataFrame({"time_ms": time, "x": 300 + 200 * (time > 500), "y": 400}).to_csv(path, index=False)


def _recordings(inputs, path):
    path.mkdir()
    on_screen = {"image": "00.png", "x": [900, 1000], "y": [500, 600], "duration_ms": 200}
    for viewer in ("first", "second"):
        pd.DataFrame(on_screen).to_csv(path / f"{viewer}.csv", index=False)


def _tobii(inputs, path):
    columns = {
        "Recording timestamp [ms]": np.arange(0, 400, 10),
        "Participant name": "first",
        "Recording name": "first",
        "Gaze point X": 300,
        "Gaze point Y": 400,
        "Eye movement type": "Fixation",
        "Eye movement type index": 1,
        "Gaze event duration": 400,
        "Fixation point X": 300,
        "Fixation point Y": 400,
        "Presented Media name": "00.png",
        "Presented Media width": 800,
        "Presented Media height": 600,
        "Presented Media position X (DACSpx)": 0,
        "Presented Media position Y (DACSpx)": 0,
        "Original Media width": 800,
        "Original Media height": 600,
    }
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False)


def _maps(inputs, path, side=SIDE):
    ids = sorted(photo.name for photo in inputs("photos").iterdir())
    np.savez(path, maps=np.random.default_rng(0).random((PHOTOS, side, side)), ids=ids)


def _map_folder(inputs, path):
    path.mkdir()
    for photo in inputs("photos").iterdir():
        Image.open(photo).convert("L").save(path / photo.name)


def _part_locations(inputs, path):
    parts = [(name, part, x, x, label) for label, name, *_ in _drawings() for part, x in (("head", 10), ("tail", 40))]
    pd.DataFrame(parts, columns=["image", "part", "x", "y", "class"]).to_csv(path, index=False)


def _attributes(inputs, path):
    labels = sorted({label for label, *_ in _drawings()})
    rows = [(label, part, "red", at / 4) for at, label in enumerate(labels) for part in ("head", "tail")]
    pd.DataFrame(rows, columns=["class", "part", "attribute", "share"]).to_csv(path, index=False)


def _pairs(inputs, path):
    pd.DataFrame({"first": [f"005.{CLASSES[0]}"], "second": [f"006.{CLASSES[1]}"]}).to_csv(path, index=False)


def _labels(inputs, path):
    pd.DataFrame([(name, 5) for _, name, *_ in _drawings()], columns=["image", "label"]).to_csv(path, index=False)


def _trials(inputs, path):
    rows = [(person, ("ResNet-50", "kNN")[person % 2], image) for person in range(8) for image in range(6)]
    table = pd.DataFrame(rows, columns=["UID", "Method", "image"])
    table.assign(Correctness=np.random.default_rng(0).integers(2, size=len(rows))).to_csv(path, index=False)


def _reader_fit(inputs, path):
    """People drew on the photos, and chose between the stand-in's prediction and another class."""
    random, study = np.random.default_rng(0), path.with_name("drawn")
    predicted = regard.predict("timm/resnet18.a1_in1k", inputs("photos")).set_index("image")["index"]
    answers, drawings = [], []
    study.mkdir()
    for image, label in predicted.items():
        pair = (label, (label + 1) % 1000)
        for condition in ("control", "explanation") * 10:
            answers.append((image, condition, *pair, random.choice(pair)))
        for each in pair:
            np.save(study / f"{image}-{each}.npy", random.random((SIDE, SIDE)) ** 4)
            drawings.append((image, each, f"{image}-{each}.npy"))
    columns = ["image", "condition", "prediction", "foil", "response"]
    pd.DataFrame(answers, columns=columns).to_csv(study / "responses.csv", index=False)
    pd.DataFrame(drawings, columns=["image", "class", "file"]).to_csv(study / "drawings.csv", index=False)
    _maps(inputs, study / "maps.npz")
    regard.fit_reader(study, path)


def _street_video(inputs, path, part=0):
    street.write_clip(path, [street.scene(step)[part] for step in range(3)], fps=6)


def _dreyeve(inputs, path):
    (path / "40").mkdir(parents=True)
    for part, name in enumerate(("video_garmin.avi", "video_saliency.avi")):
        _street_video(inputs, path / "40" / name, part)


def _study(template):
    return {
        f"{template}-study": lambda inputs, path: regard.init_study(
            inputs("MODEL"), inputs("birds"), path, template=template
        ),
        f"{template}-bundle": lambda inputs, path: regard.check_study(inputs(f"{template}-study"), path),
        f"{template}-answers": lambda inputs, path: regard.simulate_study(inputs(f"{template}-bundle"), path),
    }


MAKERS = {
    "birds": _birds,
    **dict.fromkeys(("DATA", "IMAGES", "CUB_200_2011"), _copy_of("birds")),
    "photos": _photos,
    "MODEL": lambda inputs, path: regard.train(inputs("birds"), path, freeze=True),
    "my-model": _copy_of("MODEL"),
    "model.py": lambda inputs, path: path.write_text(_MODEL_FILE),
    "fixations.csv": _fixations,
    "samples.csv": _samples,
    "recordings": _recordings,
    "export.tsv": _tobii,
    "maps.npz": _maps,
    "ig.npz": partial(_maps, side=224),
    "maps": _map_folder,
    "parts.csv": _part_locations,
    "attributes.csv": _attributes,
    "pairs.csv": _pairs,
    "filled-in.csv": _labels,
    "trials.csv": _trials,
    "fit": _reader_fit,
    "BDDA": lambda inputs, path: street.write_bdd_a(path, {"training": 2, "validation": 1, "test": 1}, frames=3),
    "DREYEVE": _dreyeve,
    "dashcam.mp4": _street_video,
    **_study("advice"),
    **_study("teaching"),
    **_study("attention"),
    "bundle": _copy_of("advice-bundle"),
    "answers": _copy_of("advice-answers"),
}
