import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu
from toys import random_images

import regard
from regard.data.framing import Framing
from regard.data.images import InputSpec


def direct_solve(image, removed):
    """The paper's equations, assembled pixel by pixel and solved by sparse LU in float64."""
    height, width = removed.shape
    number = np.pad(np.arange(removed.size).reshape(height, width), 1, constant_values=-1)
    weights = sparse.csr_matrix((removed.size, removed.size))
    for down, right in set(np.ndindex(3, 3)) - {(1, 1)}:
        neighbor = number[down : down + height, right : right + width].ravel()
        inside = np.flatnonzero(neighbor >= 0)
        weight = np.full(len(inside), 1 / 6 if 1 in (down, right) else 1 / 12)
        weights += sparse.csr_matrix((weight, (inside, neighbor[inside])), weights.shape)
    system = (sparse.diags(np.asarray(weights.sum(axis=1)).ravel()) - weights).tocsr()[removed.ravel()]
    values, holes = image.reshape(len(image), -1).T.astype(float), removed.ravel()
    if holes.any():
        values[holes] = splu(system[:, holes].tocsc()).solve(-system[:, ~holes] @ values[~holes])
    return values.T.reshape(image.shape)


def mask_of(kind, shape, fraction, random):
    values = random.random(shape)
    if kind == "blobs":
        values = ndimage.gaussian_filter(values, max(shape) / 10)
    elif kind == "clumps":
        values *= np.exp(60 * ndimage.gaussian_filter(random.random(shape), 6))
    elif kind == "corner":
        values = np.add.outer(*map(np.arange, shape)) + values
    ranks = values.ravel().argsort().argsort().reshape(shape)
    return ranks >= max(1, round((1 - fraction) * values.size))


def error_of(impute, image, removed):
    return np.abs(impute(image[None], removed[None], noise=0)[0] - direct_solve(image, removed)).max()


KINDS = ["scattered", "blobs", "clumps", "corner"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(32, 32), (17, 31), (97, 64), (131, 150)])
def test_matches_a_direct_solve(impute, kind, shape):
    random = np.random.default_rng(0)
    patches = ndimage.gaussian_filter(random.standard_normal(shape), 9) > 0
    image = np.stack([patches, random.random(shape), np.indices(shape)[1] / shape[1]]).astype(np.float32)
    for fraction in (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99):
        assert error_of(impute, image, mask_of(kind, shape, fraction, random)) < 1e-3


@given(st.integers(1, 48), st.integers(1, 48), st.sampled_from(KINDS), st.floats(0, 1), st.integers(0, 999))
def test_any_size_and_mask(impute, height, width, kind, fraction, seed):
    image = random_images(1, 2, (height, width), seed)[0].round()
    assert error_of(impute, image, mask_of(kind, (height, width), fraction, np.random.default_rng(seed))) < 1e-3


def test_matches_a_direct_solve_on_real_photos(impute, real_data):
    photos, random = regard.open_images(real_data / "imagenet"), np.random.default_rng(0)
    for at, (kind, fraction) in enumerate([("blobs", 0.5), ("blobs", 0.99), ("scattered", 0.9), ("clumps", 0.7)]):
        image = photos.load(9 * at, InputSpec(Framing((224, 224), 224))).pixels
        assert error_of(impute, image, mask_of(kind, (224, 224), fraction, random)) < 1e-3


def test_narrow_two_tone_images_with_little_kept(impute):
    """Where the solver's estimate of its own error is at its worst."""
    random = np.random.default_rng(0)
    for _ in range(400):
        shape = tuple(random.permutation([random.integers(8, 18), random.integers(30, 160)]))
        image = ndimage.gaussian_filter(random.standard_normal((3, *shape)), (0, 6, 6)) > 0
        assert (
            error_of(impute, image.astype(np.float32), mask_of(random.choice(["blobs", "corner"]), shape, 0.9, random))
            < 1e-3
        )


@pytest.mark.parametrize("shape", [(1, 21), (48, 1), (2, 130), (40, 3)])
def test_images_a_few_pixels_across(impute, shape):
    random, images = np.random.default_rng(0), random_images(40, 2, shape).round()
    removed = np.stack([mask_of(kind, shape, random.uniform(0.6, 1), random) for kind in KINDS * 10])
    exact = [direct_solve(image, mask) for image, mask in zip(images, removed, strict=True)]
    assert np.abs(impute(images, removed, noise=0) - exact).max() < 1e-3


def test_two_known_pixels_far_apart(impute):
    image, removed = np.zeros((1, 101, 200), np.float32), np.ones((101, 200), bool)
    image[0, -1, -1], removed[0, 0], removed[-1, -1] = 1, False, False
    assert error_of(impute, image, removed) < 1e-3


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize(
    ("dtype", "white", "allowed"),
    [("float16", 1, 2e-3), ("float32", 1, 1e-3), ("float64", 1, 1e-3), ("uint8", 255, 0.76)],
)
def test_other_sizes_channels_and_dtypes(impute, channels, dtype, white, allowed):
    for shape in ((24, 24), (17, 31)):
        images = (random_images(2, channels, shape).astype(float) * white).astype(dtype)
        removed = np.random.default_rng(0).random((2, *shape)) < 0.6
        filled = impute(images, removed, noise=0)
        assert filled.dtype == dtype
        assert np.abs(filled[1] - direct_solve(images[1], removed[1])).max() < allowed
        assert np.array_equal(filled[1][:, ~removed[1]], images[1][:, ~removed[1]])


def test_a_tensor_comes_back_as_a_tensor_and_the_input_is_untouched():
    images = torch.from_numpy(random_images()).contiguous(memory_format=torch.channels_last)
    before, removed = images.clone(), torch.eye(16, dtype=torch.bool)
    assert torch.equal(regard.impute(images, removed), torch.from_numpy(regard.impute(images.numpy(), removed.numpy())))
    assert torch.equal(images, before)


@pytest.mark.parametrize("imputer", ["linear", "mean"])
def test_removing_everything_reveals_nothing(impute, imputer):
    assert (impute(random_images(), np.ones((16, 16), bool), imputer=imputer) == 0.5).all()


def test_removed_pixels_have_no_effect_even_if_nan(impute):
    images, removed = random_images(), np.random.default_rng(0).random((6, 16, 16)) < 0.5
    assert np.array_equal(impute(images, removed), impute(np.where(removed[:, None], np.nan, images), removed))


@pytest.mark.parametrize("scale", [1, 255, 1e-4])
def test_noise_is_white_gaussian_and_a_share_of_the_range(impute, scale):
    images, removed = (
        random_images(2, 3, (128, 128)) * np.float32(scale),
        np.random.default_rng(0).random((128, 128)) < 0.8,
    )
    noise = (impute(images, removed) - impute(images, removed, noise=0)) / (0.01 * scale)
    assert not noise[:, :, ~removed].any()
    drawn = noise[:, :, removed]
    assert (drawn.mean(), drawn.std(), (drawn**4).mean()) == pytest.approx((0, 1, 3), abs=0.01, rel=0.04)
    for axis in range(4):
        assert abs((noise * np.roll(noise, 1, axis)).mean()) < 0.02


def test_noise_depends_on_seed_and_image_not_on_order(impute):
    images, removed = random_images(9, 3, (64, 64)), np.random.default_rng(0).random((9, 64, 64)) < 0.5
    together = impute(images, removed, seed=3)
    rounding = 0 if impute is regard.impute else 1e-6  # torch may add in another order in another batch
    assert np.abs(together[::-1] - impute(images[::-1], removed[::-1], seed=3)).max() <= rounding
    assert np.abs(together[4:5] - impute(images[4:5], removed[4:5], seed=3)).max() <= rounding
    assert not np.array_equal(together, impute(images, removed, seed=4))


def test_each_image_stops_by_its_own_rule(impute):
    """Going on until the hardest mask has converged would move the others by far more than rounding."""
    random, images = np.random.default_rng(0), random_images(12, shape=(50, 61)).round()
    removed = np.stack([mask_of(kind, (50, 61), fraction, random) for kind in KINDS for fraction in (0, 0.3, 0.95)])
    alone = np.concatenate([impute(image[None], mask) for image, mask in zip(images, removed, strict=True)])
    assert np.abs(impute(images, removed) - alone).max() < 3e-6


def test_fixed_fills_and_a_users_imputer(impute):
    images, removed = random_images(), np.eye(16, dtype=bool)
    for imputer, expected in [
        ("zero", 0),
        (0.25, 0.25),
        ("mean", images.mean(axis=(2, 3), keepdims=True)),
        (lambda images, removed: 1 - images, 1 - images),
    ]:
        np.testing.assert_allclose(impute(images, removed, imputer=imputer), np.where(removed, expected, images), 1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"removed": np.eye(16)}, "True where a pixel is removed"),
        ({"removed": np.ones((5, 16, 16), bool)}, r"\(6, 16, 16\)"),
        ({"images": random_images()[0]}, "image\\[None\\]"),
        ({"images": random_images() * np.array([1, 1, np.nan, 1, 1, 1])[:, None, None, None]}, "Image 2 has NaN"),
        ({"noise": -1}, "share of the pixel range"),
        ({"imputer": "lineer"}, "Did you mean 'linear'"),
        ({"imputer": lambda images, removed: images[0]}, "must return"),
    ],
)
def test_bad_input(impute, change, message):
    with pytest.raises(regard.RegardError, match=message):
        impute(**{"images": random_images(), "removed": np.eye(16, dtype=bool)} | change)
