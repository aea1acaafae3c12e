import numpy as np
import pytest
import torchvision
from toys import random_images, random_maps, save_photos, small_cnn

import regard
from regard.data.labels import read_class_names
from regard.nn.imagenet import imagenet_names


def matched(root, folders, classes, outputs=None, wrap=lambda root: root):
    save_photos(root, [f"{folder}/1.png" for folder in folders])
    model = regard.Classifier(small_cnn(classes=outputs or len(classes)), 0, 1, classes=classes)
    result = regard.road(model, wrap(root), random_maps(len(folders)), fractions=[0.5], controls=False)
    return [result.images.loc[f"{folder}/1.png", "label"] for folder in folders]


@pytest.mark.parametrize("wrap", [lambda root: root, torchvision.datasets.ImageFolder], ids=["folder", "dataset"])
def test_folders_are_matched_by_name_not_by_order(tmp_path, wrap):
    classes = ["sea lion, Otaria", "Dog", "cat"]
    assert matched(tmp_path, ["001.Cat", "dog", "sea_lion"], classes, wrap=wrap) == [2, 1, 0]


@pytest.mark.parametrize("named", [True, False])
def test_folders_are_matched_by_wnid(tmp_path, named):
    assert matched(tmp_path, ["n01443537", "n15075141"], imagenet_names() if named else None, 1000) == [1, 999]


def test_numbered_folders_are_indices_for_a_model_without_names(tmp_path):
    assert matched(tmp_path, ["00019", "00022"], None, 43) == [19, 22]


@pytest.mark.parametrize(
    ("folders", "classes", "message"),
    [
        (["cat", "dog"], None, "does not name its classes"),
        (["cat", "fox"], ["cat", "dog"], "'fox' is not one of the model's classes"),
        (["0", "1"], ["cat", "dog"], "'0' is not one of the model's classes"),
        (["2", "10"], None, "sort one way as text"),
        (["crane"], ["crane, bird", "crane, machine"], "could mean"),
        (["cat", "."], ["cat", "dog"], "others none"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(tmp_path, folders, classes, message):
    with pytest.raises(regard.RegardError, match=message):
        matched(tmp_path, folders, classes, None if classes else 12)


def test_accuracy_at_chance_is_called_out():
    result = regard.road(small_cnn(), random_images(40), random_maps(40), np.arange(40) % 4, controls=False)
    assert "no better than chance" in result.notes[0]


@pytest.mark.parametrize("text", ["cat\nsea lion\n", "\ufeff1 cat\r\n\r\n2 sea lion \r\n", "0,cat\n1,sea lion"])
def test_class_files(tmp_path, text):
    (tmp_path / "classes.txt").write_bytes(text.encode())
    assert read_class_names(tmp_path / "classes.txt") == ["cat", "sea lion"]
