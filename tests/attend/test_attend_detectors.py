import re
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import street
import torch
import transformers
from PIL import Image

import regard
from regard.driving.attend.detector import load_detector
from regard.driving.attend.looking import Looker
from regard.errors import RegardError

CPU = torch.device("cpu")
STAGES = {"out_features": ["stage2", "stage3", "stage4"]}
PYRAMID = {
    **dict.fromkeys(["d_model", "encoder_hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"], 32),
    **dict.fromkeys(["encoder_in_channels", "decoder_in_channels"], (32,) * 3),
    **{"decoder_layers": 2, "num_queries": 10, "num_labels": 3, "initializer_range": 0.2},
}


def small_model(kind):
    resnet = {"embedding_size": 8, "hidden_sizes": [32] * 4, "depths": [1] * 4, **STAGES}
    fixed = transformers.RTDetrImageProcessor(size={"height": 96, "width": 96})
    if kind == "detr":
        sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 10, "num_labels": 3}
        config = transformers.DetrConfig(backbone_config=transformers.ResNetConfig(**resnet), **sizes)
        return config, transformers.DetrImageProcessor(size={"shortest_edge": 96, "longest_edge": 999})
    if kind == "rt-detr":
        return transformers.RTDetrConfig(backbone_config=transformers.RTDetrResNetConfig(**resnet), **PYRAMID), fixed
    widths = {f"stage_{part}_channels": [32] * 4 for part in ("in", "mid", "out")}
    hgnet = transformers.HGNetV2Config(
        stem_channels=[3, 8, 32], hidden_sizes=[32] * 4, stage_num_blocks=[1] * 4, **widths, **STAGES
    )
    return transformers.DFineConfig(backbone_config=hgnet, **PYRAMID), fixed


def their_objects(model, processor, pixels):
    with torch.no_grad():
        outputs = model(**processor(Image.fromarray(pixels), return_tensors="pt"))
    (found,) = processor.post_process_object_detection(outputs, 0.0, [(1, 1)])
    rows = torch.column_stack([found["boxes"].clamp(0, 1), found["scores"], found["labels"]])
    return rows[found["scores"].argsort(descending=True)].numpy()


def assert_same_objects(found, expected, tolerance):
    assert len(found) == len(expected) > 0
    assert np.abs(found[:, None] - expected).max(axis=2).min(axis=0).max() < tolerance


@pytest.mark.parametrize("kind", ["detr", "rt-detr", "d-fine"])
def test_hugging_face_detectors_give_their_own_boxes_and_fit(kind, tmp_path):
    torch.manual_seed(0)
    config, processor = small_model(kind)
    model = transformers.AutoModelForObjectDetection.from_config(config).eval()
    for part in (model, processor):
        part.save_pretrained(tmp_path / kind)
    looker = Looker(load_detector(tmp_path / kind, size=96 if kind == "detr" else None), CPU)
    pixels = street.scene(0)[0][:, :96]
    (sight,) = looker.look([pixels])
    assert sight.features.shape == ((64, 3, 4) if kind == "detr" else (64, 3, 3))
    assert_same_objects(sight.objects, their_objects(model, processor, pixels), 2e-3)

    photos, gaze = street.write_photos(tmp_path, range(6))
    options = {"detector": tmp_path / kind, "cache": tmp_path / "cache", "gallery": False}
    info = regard.fit_attention(photos, gaze, tmp_path / "model", size=96, confidence=0, epochs=1, **options)
    assert info["objects"] == 10 * info["images"]["test"] and info["model"]["detector"]["name"] == kind


def test_detr_with_its_weights_finds_what_transformers_finds(real_data):
    detector = load_detector()
    processor = transformers.AutoImageProcessor.from_pretrained(detector.name, size={"height": 384, "width": 672})
    pixels = np.array(Image.open(real_data / "driving" / "city-sequence" / "1.jpg"))
    found, expected = Looker(detector, CPU).look([pixels])[0].objects, their_objects(detector.module, processor, pixels)
    assert_same_objects(found[found[:, 4] > 0.9], expected[expected[:, 4] > 0.9], 0.01)
    assert "car" in detector.class_names(found[:5, 5])


def test_one_pass_serves_both_and_the_module_is_left_as_found():
    detector = street.detector()
    looker, frames = Looker(detector, CPU), [street.scene(seed)[0] for seed in range(3)]
    looker.look(frames[:1])
    before = street.SquareFinder.passes
    sights = looker.look(frames)
    assert street.SquareFinder.passes == before + 3
    left, top = street.scene(2)[2]
    np.testing.assert_allclose(sights[2].objects[0, :2] * (128, 72), (left, top), atol=1.5)
    assert detector.module.training and not detector.module.backbone._forward_hooks
    assert all(weights.requires_grad for weights in detector.module.parameters())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": "neck"}, "no layer 'neck'. Its layers include 'backbone'"),
        ({"layers": ["backbone.0", "backbone"]}, "differ in their channels"),
        ({"size": 10_000}, "from 32 to 2,048"),
        ({"decode": lambda output, shape: [np.zeros((2, 4))]}, "rows of left, top"),
        ({"decode": lambda output, shape: 1 / 0}, "squares, on a frame of 128x64 px, failed with ZeroDivisionError"),
        ({"std": 1e-9}, "NaN or huge values"),
    ],
)
def test_wrong_detectors(change, message):
    with pytest.raises(RegardError, match=message):
        Looker(replace(street.detector(), **change), CPU).look([street.scene(0)[0]])


def test_frames_must_be_rgb_bytes():
    with pytest.raises(RegardError, match="float64 shaped"):
        Looker(street.detector(), CPU).look([street.scene(0)[0] / 255])


class YoloShaped(torch.nn.Module):
    """Finds two overlapping cars, a person in the same place, and one box that it does not believe in."""

    def __init__(self):
        super().__init__()
        self.model = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 32, 32), torch.nn.Identity())

    def forward(self, images):
        rows = [[168, 96, 84, 48, 0, 0.9], [170, 96, 84, 48, 0, 0.8], [168, 96, 84, 48, 0.4, 0], [9, 9, 4, 4, 0, 0.01]]
        return torch.tensor(rows).T.expand(len(images), -1, -1), [self.model(images)]


def test_the_documented_yolo_file(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "attended-objects.md").read_text(encoding="utf-8")
    (code,) = [block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "ultralytics" in block]
    (tmp_path / "yolo.py").write_text(code)
    yolo = SimpleNamespace(model=YoloShaped(), names={0: "person", 1: "car"})
    monkeypatch.setitem(sys.modules, "ultralytics", SimpleNamespace(YOLO=lambda _: yolo))
    detector = load_detector(f"{tmp_path / 'yolo.py'}:build")
    (sight,) = Looker(detector, CPU).look([street.scene(0)[0]])
    assert sight.features.shape == (5, 12, 21) and detector.class_names(sight.objects[:, 5]) == ["car", "person"]
    np.testing.assert_allclose(sight.objects[0], [3 / 16, 3 / 16, 5 / 16, 5 / 16, 0.9, 1], rtol=1e-6)
