"""The audit's reader section, on simulated people."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import regard
from regard.workflows.reader import fit_reader, predict_reader

METHODS = {"bright": lambda images, targets: images, "dark": lambda images, targets: 1 - images}
NAMES = [f"{n}.png" for n in range(6)]


def model(says, classes=("spot", "field", "owl")):
    layer = torch.nn.Linear(3, 3)
    torch.nn.init.zeros_(layer.weight)
    layer.bias.data = 5 * torch.eye(3)[says]
    module = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), layer)
    return regard.Classifier(module, 0.5, 0.25, size=16, resize=16, classes=list(classes))


@pytest.fixture
def scene(tmp_path):
    """Wide photos with a bright square. People draw the square for one class, and all the rest for the other."""
    (tmp_path / "photos").mkdir()
    spots = np.zeros((7, 16, 32))
    for n, spot in enumerate(spots):
        spot[n : n + 6, 9 + n : 15 + n] = 1
        Image.fromarray(np.uint8(255 * spot)).save(tmp_path / "photos" / f"{n}.png")
    said = {"control": ["spot", "field"], "map": ["spot"] * 4 + ["field"]}
    rows = [(group, image, each, "spot", "field") for group in said for each in said[group] for image in NAMES]
    answers = pd.DataFrame(rows, columns=["condition", "image", "response", "prediction", "foil"])
    drawings = {"spot": regard.Maps(spots[:6], ids=NAMES), "field": regard.Maps(1 - spots[:6], ids=NAMES)}
    assert fit_reader(answers, tmp_path / "fit", drawings=drawings, maps=drawings["spot"]).rate == pytest.approx(
        math.log(4)
    )
    return tmp_path


def run(scene, out="out", classifier=None, **options):
    options = {"methods": METHODS, "reader": scene / "fit", "controls": False, "fractions": [0.5]} | options
    return regard.audit(classifier or model(0), scene / "photos", scene / out, **options)


def test_the_audit_predicts_how_people_read_its_maps_on_the_crop(scene):
    result = run(scene)
    expected = {"bright": 0.8, "no explanation": 0.5, "dark": 0.2}
    assert result.reader.summary["fidelity"].to_dict() == pytest.approx(expected, abs=1e-5)
    page = result.report.read_text()
    assert "How will people read" in page and "reader&#39;s study: 1 of" in page and "Drawn for field" in page
    assert set(pd.read_csv(scene / "out" / "reader_misleading.csv")["method"]) == {"dark"}
    maps = regard.explain(model(0), scene / "photos", METHODS)
    assert predict_reader(scene / "fit", maps).summary["fidelity"].to_dict() == pytest.approx(expected, abs=1e-5)


def test_it_continues_and_reloads_but_not_without_its_reader(scene):
    run(scene, limit=2)
    with pytest.raises(regard.RegardError, match="differs in: reader"):
        run(scene, reader=None)
    whole = run(scene, gallery=False)
    assert len(whole.reader.images) == 6 and "Drawn for" not in whole.report.read_text()
    pd.testing.assert_frame_equal(regard.load_audit(scene / "out").reader.scores, whole.reader.scores)


def test_another_model_is_read_where_its_label_was_on_offer(scene):
    assert run(scene, classifier=model(1)).reader.summary["fidelity"]["dark"] == pytest.approx(0.8, abs=1e-5)
    unasked = run(scene, "owl", model(2))
    assert unasked.reader is None and "not predicted on 6 of the images" in unasked.report.read_text()
    with pytest.raises(regard.RegardError, match="--model-classes"):
        run(scene, "renamed", model(0, "abc"))
