import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from toys import random_maps, save_photos

import regard
from regard.data.boxes import box_maps
from regard.data.framing import Framing
from regard.data.images import InputSpec
from regard.data.map_files import MapsWriter


@pytest.fixture
def sample(tmp_path):
    """An 80x40 photo, of which the model sees the central 32x32 pixels, at half size."""
    return regard.open_images(save_photos(tmp_path, ["a.png"], (80, 40))).load(0, InputSpec(Framing((16, 16), 20)))


@pytest.mark.parametrize("scale", [1, 2])
def test_a_map_of_the_photo_follows_the_crop(sample, scale):
    values = np.zeros((40, 80))
    values[10:12, 30:32] = 1
    aligned = regard.Maps(np.kron(values, np.ones((scale, scale)))[None]).on_input(0, sample)
    assert np.unravel_index(aligned.argmax(), (16, 16)) == (3, 3)


def test_a_map_of_the_input_is_not_cropped_again(sample):
    values = random_maps(1)
    assert np.array_equal(regard.Maps(values).on_input(0, sample), values[0])
    assert not np.array_equal(regard.Maps(values, geometry="photo").on_input(0, sample), values[0])


def test_a_map_shaped_like_neither_is_refused(sample):
    with pytest.raises(regard.RegardError, match="neither the photo"):
        regard.Maps(random_maps(1, (30, 10))).on_input(0, sample)


@pytest.mark.parametrize("shapes", [[(4, 5), (4, 5)], [(4, 5), (3, 3)]])
def test_saved_maps_come_back_whole(tmp_path, shapes):
    writer, values = MapsWriter(tmp_path / "m.npz"), [random_maps(1, shape, n)[0] for n, shape in enumerate(shapes)]
    for image, single, target in zip(["ä/1.jpg", "b"], values, [7, 2], strict=True):
        writer.add(image, single, target, np.zeros(40))
    writer.save(2)
    maps = regard.load_maps(tmp_path / "m.npz")
    assert (maps.ids, maps.geometry, maps.targets.tolist()) == (["ä/1.jpg", "b"], "input", [7, 2])
    assert np.array_equal(maps[0], values[0]) and np.array_equal(maps["b"], values[1])
    assert [path.name for path in tmp_path.iterdir()] == ["m.npz"]


def test_a_folder_of_maps_pairs_by_name(tmp_path):
    images = regard.open_images(save_photos(tmp_path / "photos", ["x/b.jpg", "y/a.jpg", "y/c.jpg"]))
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps" / "a.npy", np.full((2, 2), -3.0))
    Image.new("RGB", (2, 2), (51, 51, 51)).save(tmp_path / "maps" / "B.PNG")
    maps = regard.load_maps(tmp_path / "maps")
    b, a, c = maps.locate(images)
    assert (maps[a][0, 0], maps[b][0, 0], c) == (-3, pytest.approx(0.2), -1)


def test_a_color_mapped_heatmap_is_refused(tmp_path):
    Image.fromarray(colormaps["jet"](random_maps(1)[0], bytes=True)).save(tmp_path / "a.png")
    with pytest.raises(regard.RegardError, match="is in color"):
        regard.load_maps(tmp_path)[0]


def test_boxes_become_maps_of_the_photo(tmp_path):
    images = regard.open_images(save_photos(tmp_path, ["a.png", "b.png"], (224, 448)))
    (tmp_path / "boxes.csv").write_text("Image;X;Y;Width;Height\nb.png;20,0;80;100;200\n")
    maps = box_maps(tmp_path / "boxes.csv", images)
    down, across = np.nonzero(maps["b.png"])
    assert (maps.ids, across.min(), across.max(), down.min(), down.max()) == (["b.png"], 10, 60, 20, 70)
