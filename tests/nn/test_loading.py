import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from toys import random_images, save_photos, small_cnn

import regard

LABELS = {0: "cat", 1: "dog", 2: "sea lion"}


@pytest.fixture
def photo(tmp_path):
    return save_photos(tmp_path, ["photo.png"], (333, 250)) / "photo.png"


def logits_of(model, photo):
    return model(torch.from_numpy(regard.open_images(photo).load(0, model.spec).pixels[None]))


@pytest.mark.parametrize("crop", [{"crop_pct": 0.875}, {"crop_pct": 0.9, "crop_mode": "squash"}])
def test_a_timm_folder_keeps_its_preprocessing(tmp_path, photo, crop):
    module = timm.create_model("test_resnet", num_classes=3, pretrained_cfg_overlay=crop).eval()
    timm.models._hub.save_for_hf(
        module, tmp_path / "m", {"label_names": list(LABELS.values())}, safe_serialization=True
    )
    model = regard.load_model(tmp_path / "m")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    torch.testing.assert_close(logits_of(model, photo), module(transform(Image.open(photo))[None]))
    assert (model.name, model.classes) == ("m", list(LABELS.values()))


@pytest.mark.parametrize(
    "processor",
    [
        lambda: transformers.ViTImageProcessor(size={"height": 64, "width": 64}),
        lambda: transformers.ConvNextImageProcessor(size={"shortest_edge": 64}, crop_pct=0.875),
        lambda: transformers.BitImageProcessor(size={"shortest_edge": 80}, crop_size={"height": 64, "width": 64}),
    ],
    ids=["stretch", "crop-share", "crop-size"],
)
def test_a_hugging_face_folder_keeps_its_preprocessing(tmp_path, photo, processor):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], id2label=LABELS)
    module, processor = transformers.ResNetForImageClassification(config).eval(), processor()
    module.save_pretrained(tmp_path / "m"), processor.save_pretrained(tmp_path / "m")
    model = regard.load_model(tmp_path / "m")
    theirs = processor(Image.open(photo), return_tensors="pt")["pixel_values"]
    ours = regard.open_images(photo).load(0, model.spec).pixels
    assert np.abs(model.denormalize(theirs)[0].numpy() - ours).mean() < 1.5 / 255
    torch.testing.assert_close(logits_of(model, photo), module(theirs).logits, atol=5e-3, rtol=0)
    assert model.classes == list(LABELS.values())


def test_a_backbone_without_a_head_is_refused(tmp_path):
    transformers.ResNetModel(transformers.ResNetConfig(hidden_sizes=[8], depths=[1])).save_pretrained(tmp_path)
    with pytest.raises(regard.RegardError, match="no trained weights"):
        regard.load_model(tmp_path)


def test_normalization_is_never_guessed(photo):
    with pytest.raises(regard.RegardError, match="--mean and --std"):
        regard.explain(small_cnn(), photo)
    with pytest.raises(regard.RegardError, match=r"takes pixels in \[0, 1\]"):
        regard.explain(regard.Classifier(small_cnn(), 0.5, 0.2), random_images() * 5 - 2)
    with pytest.raises(regard.RegardError, match="brings its own preprocessing"):
        regard.load_model(regard.Classifier(small_cnn(), 0.5, 0.2), mean=0, std=1)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("model.py:missing", r"no function 'missing'.*\['broken', 'number'\]"),
        ("model.py:broken", "failed with ZeroDivisionError"),
        ("model.py:number", "returned a int"),
        ("absent.py:build", "no file"),
        ("weights.pt", "weights alone"),
        ("", "no config.json"),
    ],
)
def test_bad_models(tmp_path, spec, message):
    (tmp_path / "model.py").write_text("def broken(): return 1 / 0\ndef number(): return 3\n")
    (tmp_path / "weights.pt").touch()
    with pytest.raises(regard.RegardError, match=message):
        regard.load_model(f"{tmp_path}/{spec}")


def test_a_pretrained_model_on_real_photos(real_data):
    photos = regard.open_images(real_data / "imagenet").subset(range(0, 112, 14))
    model = regard.load_model("timm/resnet18.a1_in1k")
    result = regard.road(model, photos, regard.explain(model, photos, "gradcam"), fractions=[0.5], controls=False)
    assert result.images["label"].tolist() == list(range(0, 1000, 126))
    assert result.images["right"].mean() > 0.6 and result.summary.loc["gradcam", "low"] > 0.1
