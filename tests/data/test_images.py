import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from toys import random_images, save_photos, small_cnn, truncate

import regard
from regard.data.framing import Framing
from regard.data.images import InputSpec
from regard.data.photos import photo_pixels

LEVELS = np.random.default_rng(0).integers(0, 256, (12, 20, 3), dtype=np.uint8)


def read(path):
    return regard.open_images(path).load(0).pixels.transpose(1, 2, 0)


def test_photos_read_as_a_viewer_shows_them(tmp_path):
    grey = LEVELS[..., 0]
    Image.fromarray(grey).save(tmp_path / "grey.png")
    np.testing.assert_allclose(read(tmp_path / "grey.png"), np.dstack([grey] * 3) / 255, atol=1e-6)

    Image.fromarray(np.dstack([LEVELS, grey])).save(tmp_path / "rgba.png")
    alpha = grey[..., None] / 255
    np.testing.assert_allclose(read(tmp_path / "rgba.png"), LEVELS / 255 * alpha + 1 - alpha, atol=1 / 255)

    Image.new("CMYK", (20, 12), (0, 255, 255, 0)).save(tmp_path / "cmyk.JPG")
    np.testing.assert_allclose(read(tmp_path / "cmyk.JPG")[5, 5], [1, 0, 0], atol=0.02)

    deep = grey.astype(np.uint16) * 200 + 7
    for name in ("deep.png", "deep.tif"):
        Image.fromarray(deep).save(tmp_path / name)
        np.testing.assert_allclose(read(tmp_path / name)[..., 1], deep / 65535, atol=1e-6)


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tif"])
def test_exif_rotation(tmp_path, name):
    stored = np.zeros((16, 32, 3), np.uint8)
    stored[:8, :8] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(stored).save(tmp_path / name, exif=exif)
    np.testing.assert_allclose(read(tmp_path / name), np.rot90(stored, -1) / 255, atol=0.05)
    assert regard.open_images(tmp_path / name).photo_shape(0) == (32, 16)


@given(st.integers(8, 90), st.integers(8, 90), st.integers(16, 24))
def test_framing_is_torchvisions_and_its_window_says_where(height, width, resize):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8))
    steps = torchvision.transforms.functional
    framing = Framing((16, 16), resize)
    assert np.array_equal(
        photo_pixels(photo, framing), steps.to_tensor(steps.center_crop(steps.resize(photo, resize), 16))
    )
    ramp = Image.fromarray(np.tile((np.arange(width, dtype=np.float32) + 0.5) / width, (height, 1)))
    window = framing.window((height, width))
    assert np.asarray(framing.apply(ramp)).mean() == pytest.approx((window.left + window.right) / 2, abs=5e-3)


def test_class_folders_without_stray_files(tmp_path):
    save_photos(tmp_path, ["cat/1.JPG", "cat/deep/2.png", "dog/1.jpeg", ".cache/x.png", "old/overlays/1.jpg"])
    for stray in (".DS_Store", "cat/Thumbs.db", "dog/._1.jpeg", "old/result.json"):
        (tmp_path / stray).write_text("stray")
    images = regard.open_images(tmp_path)
    assert (images.ids, images.labels) == (["cat/1.JPG", "cat/deep/2.png", "dog/1.jpeg"], ["cat", "cat", "dog"])


def test_splits_and_tracks_come_from_the_layout(tmp_path):
    names = ["train/7/00000_00000.ppm", "train/7/00000_00001.ppm", "train/8/00000_00000.ppm", "Valid/7/00001_00000.ppm"]
    images = regard.open_images(save_photos(tmp_path, names), split="train")
    assert (images.labels, images.groups) == (["7", "7", "8"], ["train/7/00000", "train/7/00000", "train/8/00000"])


def test_cub_layout(tmp_path):
    root = tmp_path / "CUB_200_2011"
    save_photos(root / "images", ["001.Auk/a.jpg", "002.Jay/b.jpg"])
    files = {
        "images": "1 001.Auk/a.jpg\r\n2 002.Jay/b.jpg\r\n\r\n",
        "image_class_labels": "2 2\n1 1\n",
        "classes": "1 001.Auk\n2 002.Jay\n",
        "train_test_split": "1 1\n2 0\n",
    }
    for name, text in files.items():
        (root / f"{name}.txt").write_text(text)
    test = regard.open_images(tmp_path, split="test")
    assert (test.ids, test.labels, test.find("2"), test.find("1")) == (["002.Jay/b.jpg"], ["002.Jay"], 0, None)
    assert test.load(0).pixels.shape == (3, 20, 24)


def test_real_layouts(real_data):
    cub, signs = regard.open_images(real_data / "cub"), regard.open_images(real_data / "gtsrb")
    assert (len(cub), len(cub.split("train")), len(set(cub.labels))) == (1701, 900, 30)
    assert len(set(signs.labels)) == 4 and len(set(signs.groups)) < len(signs) / 5
    cifar = regard.open_images(real_data / "cifar10" / "test.npz")
    assert (len(cifar), len(cifar.class_names), cifar.load(5).pixels.shape) == (2000, 10, (3, 32, 32))


@pytest.mark.parametrize(
    "text",
    [
        "path,label,group\nä/a.png,1,p1\nb.png,0,p2\n",
        "\ufeffMy images\r\n\r\n File Name ;CLASS;Patient ID\r\nä\\a.png;1,0;p1\r\n;;\r\n./b.png ;0,0;p2\r\n",
        "Group\tLabel\tImage\np1\t1\t{root}/ä/a.png\np2\t0\t{root}/b.png\n",
    ],
    ids=["clean", "spreadsheet", "absolute"],
)
def test_manifests(tmp_path, text):
    save_photos(tmp_path, ["ä/a.png", "b.png"])
    (tmp_path / "list.csv").write_bytes(text.format(root=tmp_path).encode())
    images = regard.open_images(tmp_path / "list.csv")
    assert (images.ids, images.labels, images.groups) == (["ä/a.png", "b.png"], [1, 0], ["p1", "p2"])
    assert images.load(0).pixels.shape == (3, 20, 24)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("picture\na.png\n", "path"),
        ("path\na.png\na.png\n", "more than once"),
        ("path\nb.png\n", "manifest's own folder"),
    ],
)
def test_bad_manifests(tmp_path, text, message):
    (save_photos(tmp_path, ["a.png"]) / "list.csv").write_text(text)
    with pytest.raises(regard.RegardError, match=message):
        regard.open_images(tmp_path / "list.csv")


def test_a_manifest_typed_in_mixed_case_has_no_extra_classes_or_groups(tmp_path):
    save_photos(tmp_path, [f"{n}.png" for n in range(4)])
    (tmp_path / "list.csv").write_text("path,label,group\n0.png,cat,p1\n1.png,Cat,P1\n2.png,a,p2\n3.png,A,p2")
    images = regard.open_images(tmp_path / "list.csv")
    assert (images.labels, images.groups) == (["cat", "cat", "a", "A"], ["p1", "p1", "p2", "p2"])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_images_are_photos(tmp_path, save):
    save(tmp_path / "set.npz", images=np.stack([LEVELS // 2, LEVELS]), labels=[1, 0], classes=["a", "b"])
    images, framing = regard.open_images(tmp_path / "set.npz"), Framing((8, 8), 10)
    assert (images.labels, images.class_names) == ([1, 0], ["a", "b"])
    assert np.array_equal(images.load(1, InputSpec(framing)).pixels, photo_pixels(Image.fromarray(LEVELS), framing))


def test_pickled_and_cut_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "pickled.npz", images=np.array([{}], object))
    np.save(tmp_path / "cut.npy", random_images())
    truncate(tmp_path / "cut.npy")
    for name in ("pickled.npz", "cut.npy"):
        with pytest.raises(regard.RegardError, match=f"{name} is not a whole NumPy file"):
            regard.open_images(tmp_path / name)


def test_datasets_stream(tmp_path):
    visits = []

    class Huge(torch.utils.data.Dataset):
        def __len__(self):
            return 100_000

        def __getitem__(self, index):
            visits.append(index)
            return torch.zeros(3, 8, 8), torch.tensor(2)

    assert regard.open_images(Huge()).load(77).label == 2 and visits == [77]
    folder = regard.open_images(torchvision.datasets.ImageFolder(save_photos(tmp_path, ["a/1.png", "b/1.png"])))
    assert (folder.ids, folder.class_names, folder.load(1).label) == (["a/1.png", "b/1.png"], ["a", "b"], 1)


def test_a_short_key_must_be_unique(tmp_path):
    images = regard.open_images(save_photos(tmp_path, ["a/1.png", "b/1.png", "b/Café.png"]))
    assert [images.find(key) for key in ("b/1", "C:\\data\\a\\1.png", "cafe\u0301.JPG", "c/1.png")] == [1, 0, 2, None]
    for holder in (images, images.subset([0])):
        with pytest.raises(regard.RegardError, match="could mean any of"):
            holder.find("1.png")


def test_a_namesake_in_a_neighboring_folder_is_another_image(tmp_path):
    test = regard.open_images(save_photos(tmp_path, ["train/a/1.png", "test/a/1.png"]) / "test")
    assert [test.find(key) for key in ("test/a/1.png", "elsewhere/a/1.png", "train/a/1.png")] == [0, 0, None]


def test_a_truncated_jpeg_is_named_and_the_rest_are_scored(tmp_path):
    truncate(save_photos(tmp_path, ["a.jpg", "b.jpg", "c.jpg"]) / "a.jpg")
    model = regard.Classifier(small_cnn(), 0, 1)
    with pytest.warns(UserWarning, match="'a.jpg' cannot be read"):
        result = regard.road(model, tmp_path, regard.explain(model, tmp_path, "ixg"))
    assert list(result.images.index) == ["b.jpg", "c.jpg"] and list(result.skipped) == ["a.jpg"]


def test_an_enormous_image_is_refused_from_its_header(tmp_path):
    (tmp_path / "huge.ppm").write_bytes(b"P6 20000 20000 255 ")
    with pytest.raises(regard.RegardError, match="limit of 120 megapixels"):
        read(tmp_path / "huge.ppm")
