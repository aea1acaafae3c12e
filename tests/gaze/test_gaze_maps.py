from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

from regard.data.framing import Framing, Window
from regard.data.images import InputSpec
from regard.data.layouts import open_images
from regard.errors import RegardError
from regard.gaze import open_gaze


def maps_of(points, size=(90, 60), **options):
    table = pd.DataFrame(points, columns=["x_px", "y_px", "duration_ms"]).assign(image="a")
    return open_gaze(table, image_px=size, **options)


@given(st.lists(st.tuples(st.integers(1, 89), st.integers(0, 59), st.integers(60, 900)), min_size=1), st.floats(2, 20))
def test_heatmap_is_the_blurred_fixations(points, sigma):
    canvas = np.zeros((60, 90))
    for x, y, duration in points:
        canvas[y, x] += duration
    expected = gaussian_filter(canvas, sigma, mode="constant", truncate=8) * 2 * np.pi * sigma**2
    np.testing.assert_allclose(maps_of(points, sigma_px=sigma)[0], expected, atol=1e-4 * expected.max())


def test_a_window_is_a_crop_and_viewers_add_up(study):
    gaze, window = open_gaze(study), Window(0.25, 0.25, 0.75, 1)
    cropped = gaze.render(3, (60, 60), window)
    np.testing.assert_allclose(cropped, gaze[3][20:, 30:90], atol=0.05)
    viewers = gaze.viewer_maps(3, (60, 60), window)
    assert list(viewers) == list("abcd")
    np.testing.assert_allclose(sum(viewers.values()), cropped, atol=0.05)


def test_a_coarse_map_weighs_every_fixation_alike():
    masses = [maps_of([(x, 30, 100)], sigma_px=2).render(0, (3, 3)).sum() for x in range(20, 46, 5)]
    np.testing.assert_allclose(masses, 100 * 2 * np.pi * 4 / (30 * 20), rtol=1e-3)


def test_many_fixations_are_drawn_in_pieces():
    one, many = (maps_of([(40, 30, 100)] * count)[0] for count in (1, 5000))
    np.testing.assert_allclose(many, 5000 * one, rtol=1e-3, atol=1e-6)


def test_gaze_follows_the_models_resize_and_crop(tmp_path):
    photo = np.zeros((200, 300), np.uint8)
    photo[57:64, 187:194] = 255
    Image.fromarray(photo).save(tmp_path / "a.png")
    images = open_images(tmp_path)
    gaze = open_gaze(pd.DataFrame({"image": "a", "x": [190, 5], "y": [60, 100], "duration_ms": 200}), images)
    sample = images.load(0, InputSpec(Framing((48, 48), 56)))
    spot = np.unravel_index(gaussian_filter(sample.pixels[0], 1).argmax(), sample.shape)
    assert np.unravel_index(gaze.on_input(0, sample).argmax(), sample.shape) == spot
    assert gaze.fixations_on(0, sample.shape, sample.window)[["y", "x"]].astype(int).to_numpy().tolist() == [list(spot)]


def test_gaze_may_cover_some_images_and_opens_photos_only_when_used(study):
    images, opened = open_images(study / "images"), []
    watched = replace(images, fetch=lambda position: opened.append(position) or images.fetch(position))
    table = pd.read_csv(study / "fixations.csv").assign(image_width=240, image_height=160)
    gaze = open_gaze(table[table["image"].isin(["p3.png", "p5.png"])], watched)
    assert not opened
    assert [images.ids[at] for at in np.flatnonzero(gaze.locate(images) >= 0)] == ["p3.png", "p5.png"]
    assert gaze["p5.png"].shape == (160, 240)
    with pytest.raises(RegardError, match="the photo is 120x80"):
        open_gaze(table.assign(image_width=160), images)[0]


def test_sigma_says_where_it_came_from(study):
    default = open_gaze(study).describe()
    assert default["sigma_px"] == pytest.approx(75 / (1080 / 80))
    assert "default" in default["sigma"]
    assert open_gaze(study, px_per_degree=4).describe()["sigma_px"] == 8
    assert open_gaze(study, px_per_degree=4, sigma_px=3).describe()["sigma"] == "Sigma is 3 px, from --sigma-px."


def test_ready_made_heatmaps(study, tmp_path):
    (tmp_path / "maps").mkdir()
    for name, size in (("p1", (60, 40)), ("p2", (64, 64)), ("other", (9, 9))):
        Image.new("L", size, 51).save(tmp_path / f"maps/{name}.png")
    gaze = open_gaze(tmp_path / "maps", study / "images")
    assert (gaze.ids, gaze.geometry) == (["p1.png", "p2.png"], "photo")
    np.testing.assert_allclose(gaze.render(0, (8, 12)), 0.2, rtol=1e-6)
    with pytest.raises(RegardError, match="64x64 px and its photo 120x80"):
        gaze[1]
