import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from toys import PatchReader, patch_images, patch_maps, random_images, random_maps, small_cnn

import regard
from regard.faithfulness.ranking import removal_masks


def probabilities(maps, images=None, **options):
    images = random_images() if images is None else images
    return regard.road(small_cnn(), images, {"m": maps}, controls=False, **options).scores["probability"].to_numpy()


def masks_seen(images, maps, **options):
    seen = []

    def spy(batch, removed):
        seen.extend(removed)
        return batch

    regard.road(small_cnn(), images, maps, controls=False, imputer=spy, **options)
    return np.array(seen)


def test_scores_match_a_plain_loop():
    model, images, maps = small_cnn(), random_images(), random_maps()
    result = regard.road(model, images, {"m": maps}, fractions=(0.25, 0.6), controls=False, noise=0)
    assert list(result.scores.columns) == ["method", "image", "order", "fraction", "probability", "correct"]
    for row in result.scores.itertuples():
        n = int(row.image)
        ranked = np.argsort(maps[n].ravel() * (-1 if row.order == "morf" else 1))
        removed = np.isin(np.arange(256), ranked[: int(row.fraction * 256)]).reshape(16, 16)
        with torch.no_grad():
            predicted = model(torch.from_numpy(images[n : n + 1])).argmax()
            after = model(torch.from_numpy(regard.impute(images[n : n + 1], removed, noise=0))).softmax(dim=1)[0]
        assert (row.probability, row.correct) == (
            pytest.approx(after[predicted].item(), abs=1e-5),
            after.argmax() == predicted,
        )
    by_image = result.scores.groupby(["image", "order"])["probability"].mean().unstack()
    gaps = by_image["lerf"] - by_image["morf"]
    expected = [gaps.mean(), *stats.ttest_1samp(gaps, 0).confidence_interval()]
    assert result.summary.loc["m", ["gap", "low", "high"]].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("batch_size", [4, 16])
def test_every_batch_counts(batch_size):
    labels = [1] * 4 + [0] * 12
    result = regard.road(PatchReader(), patch_images(16), patch_maps(16), labels, [0], batch_size=batch_size)
    assert result.scores["correct"].mean() == 0.25
    assert result.by_outcome.query("method == 'map'").set_index("prediction")["images"].to_dict() == {
        "right": 4,
        "wrong": 12,
    }


def test_ties_break_at_random_with_an_exact_count():
    maps = np.where(np.arange(400).reshape(1, 20, 20) < 240, 0, random_maps(1, (20, 20)) + 1)
    images = random_images(1, shape=(20, 20))
    morf, lerf = masks_seen(images, maps, fractions=[0.3])
    assert morf.sum() == lerf.sum() == 120
    assert not morf[:12].any() and not lerf[12:].any()
    assert 45 < lerf[:6].sum() < 75  # raster order would take all of these, or none
    assert np.array_equal(lerf, masks_seen(images, maps, fractions=[0.3])[1])
    assert not np.array_equal(lerf, masks_seen(images, maps, fractions=[0.3], seed=1)[1])


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 100), st.sampled_from(["f4", "f8"]), st.integers(0, 99))
def test_masks_are_exact_and_follow_the_ranking(height, width, percent, dtype, seed):
    random = np.random.default_rng(seed)
    values = (random.integers(-3, 4, (height, width)) * 10.0 ** random.integers(-30, 30)).astype(dtype)
    morf, lerf = removal_masks(
        values, [("morf", percent / 100), ("lerf", percent / 100)], random.permutation(values.size)
    )
    assert morf.sum() == lerf.sum() == percent * values.size // 100
    assert values[morf].min(initial=np.inf) >= values[~morf].max(initial=-np.inf)
    assert values[lerf].max(initial=-np.inf) <= values[~lerf].min(initial=np.inf)


@pytest.mark.parametrize("shape", [(16, 16), (4, 4)])
def test_a_maps_scale_does_not_matter(shape):
    maps = random_maps(shape=shape)
    for scaled in (maps * np.float32(1e-10), maps.astype(float) * 1e-100, maps.astype(float) * 1e100):
        np.testing.assert_allclose(probabilities(scaled), probabilities(maps), atol=1e-6)


def test_maps_in_every_shape():
    maps = random_maps()
    signed = np.stack([maps + 3, -maps - 3, maps], axis=1).astype(float)
    for same in (
        maps[:, None],
        signed,
        signed.transpose(0, 2, 3, 1),
        torch.tensor(maps, requires_grad=True),
        list(maps),
    ):
        assert np.array_equal(probabilities(same), probabilities(maps))
    assert np.array_equal(probabilities(-maps, channels="abs"), probabilities(maps))


def test_a_coarse_map_is_aligned_with_the_image():
    coarse = random_maps(1, (7, 7))
    enlarged = torch.nn.functional.interpolate(torch.from_numpy(coarse)[None], (224, 224), mode="bilinear")[
        0, 0
    ].numpy()
    morf, _ = masks_seen(random_images(1, shape=(224, 224)), coarse, fractions=[0.3])
    assert enlarged[morf].min() >= enlarged[~morf].max() - 1e-6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"maps": {"m": random_maps() * np.array([1, 1, 1, np.nan, 1, 1])[:, None, None]}}, "'m'.*image 3 holds NaN"),
        ({"maps": random_maps(5)}, "5 maps for 6 images"),
        ({"maps": regard.Maps(random_maps(7), ids=list("0123456"))}, "7 maps for 6 images"),
        ({"labels": [0, 1]}, "2 labels for 6 images"),
        ({"labels": [0, 1, 2, 3, 4, 0]}, "label 4 is not one of the model's outputs"),
        ({"fractions": (10, 50)}, "0.3 for 30%"),
        ({"maps": {"center": random_maps()}}, "name of a control"),
        ({"target": "label"}, "no labels"),
        ({"images": random_images(channels=2)}, "fails on an image shaped"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(regard.RegardError, match=message):
        regard.road(**{"model": small_cnn(), "images": random_images(), "maps": random_maps()} | change)


def test_the_true_map_wins_and_random_scores_about_zero():
    maps = {"true": patch_maps(), "reversed": -patch_maps(), "flat": np.ones((24, 20, 20))}
    result = regard.road(PatchReader(), patch_images(), maps)
    summary = result.summary
    assert summary.index[0] == "true" and summary.loc["true", "gap"] > 0.8 and summary.loc["reversed", "gap"] < -0.8
    assert abs(summary.loc["random", "gap"]) < 0.1 and abs(summary.loc["flat", "gap"]) < 0.1
    assert summary["beats_controls"].to_dict() == {name: name == "true" for name in summary.index}
    assert result.verdict.startswith("true beats every control")
    assert "reversed does worse than" in result.verdict
    assert result.notes == ["24 of the 24 flat maps are constant, and scored as a random order."]


def test_twins_cannot_be_told_apart():
    result = regard.road(PatchReader(), patch_images(), {"a": patch_maps(), "b": patch_maps()}, controls=False)
    assert "on 24 images it cannot be told apart from b" in result.verdict


def test_results_depend_on_neither_batching_nor_order():
    images, maps = random_images(9), random_maps(9).round()

    def table(order, batch_size):
        scores = regard.road(small_cnn(), images[order], maps[order], batch_size=batch_size).scores
        scores["image"] = order[scores["image"].astype(int)]
        return scores.sort_values(["method", "image", "order", "fraction"], ignore_index=True)

    pd.testing.assert_frame_equal(table(np.arange(9), 1), table(np.random.default_rng(0).permutation(9), 4), atol=1e-6)


@pytest.mark.parametrize("channels", [1, 5])
def test_other_sizes_channels_and_dtypes(channels):
    model = regard.Classifier(small_cnn(channels), mean=0.5, std=0.25)
    for shape in ((16, 16), (17, 31)):
        levels = (random_images(3, channels, shape) * 255).astype(np.uint8)
        found = [
            regard.road(model, images, random_maps(3, shape), controls=False, noise=0).scores["probability"]
            for images in (levels / np.float32(255), levels, levels / 255, (levels / 255).astype(np.float16))
        ]
        for other in found[1:]:
            np.testing.assert_allclose(other, found[0], atol=1e-3)


def test_a_bare_module_gets_arrays_as_given_with_noise_to_scale():
    seen = []

    class Spy(PatchReader):
        def forward(self, images):
            seen.append(images.numpy().copy())
            return super().forward(images)

    images = random_images(1, shape=(64, 64)) * 200 - 50
    for noise in (0, 0.01):
        regard.road(Spy(), images, random_maps(1, (64, 64)), fractions=[0.5], controls=False, noise=noise)
    assert np.array_equal(seen[0], images)
    difference = seen[-1] - seen[len(seen) // 2 - 1]
    assert difference[difference != 0].std() == pytest.approx(2, rel=0.05)


def test_maps_are_scored_on_the_class_that_they_explain():
    images = patch_images(4)
    other = regard.Maps(patch_maps(4), targets=[0] * 4)
    result = regard.road(PatchReader(), images, {"other": other})
    assert result.summary.loc["other", "gap"] < -0.8 and (result.maps["target"] == 0).all()
    mixed = regard.road(PatchReader(), images, {"other": other, "own": regard.Maps(patch_maps(4), targets=[1] * 4)})
    assert "explain different classes" in mixed.notes[0]


def test_the_paper_preset_pairs_morf_at_p_with_lerf_at_one_minus_p():
    maps = {name: random_maps(seed=seed) for seed, name in enumerate("abcd")}
    result = regard.road(small_cnn(), random_images(), maps, [0, 1, 2, 3, 0, 1], controls=False, preset="paper")
    fractions = [0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9]
    means = result.scores.groupby(["order", "fraction", "method"])["probability"].mean()
    expected = np.mean([stats.spearmanr(-means["morf", p], means["lerf", round(1 - p, 1)])[0] for p in fractions])
    assert result.consistency["probability"] == pytest.approx(expected)
    assert result.maps["target"].tolist() == [0, 1, 2, 3, 0, 1] * 4
    gap = np.mean([means["lerf", p, "a"] - means["morf", p, "a"] for p in fractions])
    assert result.summary.loc["a", "gap"] == pytest.approx(gap, abs=1e-6)


def test_repeated_images_in_groups_do_not_narrow_the_interval():
    images, maps = random_images(), random_maps()
    once = regard.road(small_cnn(), images, maps).summary
    repeated = regard.road(small_cnn(), images.repeat(5, 0), maps.repeat(5, 0), groups=np.arange(6).repeat(5)).summary
    pd.testing.assert_frame_equal(repeated[["gap", "low", "high"]], once[["gap", "low", "high"]], atol=1e-6)


def test_curves_start_at_the_whole_images_score():
    result = regard.road(PatchReader(), patch_images(3), patch_maps(3), [1, 1, 0])
    assert result.plot_curves("accuracy").axes[0].lines[0].get_ydata()[0] == pytest.approx(2 / 3)
    assert result.plot_curves().axes[0].lines[0].get_ydata()[0] == pytest.approx(result.images["confidence"].mean())


def test_a_notebook_shows_names_as_text():
    html = regard.road(small_cnn(), random_images(), {"<b>$x$": random_maps()})._repr_html_()
    assert "&lt;b&gt;$x$" in html and "<b>" not in html and "<img" in html
