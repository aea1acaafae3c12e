"""Comparisons of real audits and trainings of tiny models, checked against SciPy and statsmodels."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from toys import PatchReader, patch_images, patch_maps, random_maps, save_photos, small_cnn

import regard
from regard.workflows.compare_pairing import difference

NAMES = [f"{label}/{n}.png" for label in ("cat", "dog") for n in range(6)]
CLASSES = ["cat", "dog", "fox", "owl"]


def audit(images, out, weights=0, size=16, classes=CLASSES, **options):
    model = regard.Classifier(small_cnn(seed=weights), mean=0.5, std=0.2, size=size, classes=classes)
    return regard.audit(model, images, out, **{"methods": ["ixg"], "fractions": [0.5], "gallery": False} | options)


def manifest(photos, name, **columns):
    table = {"image": NAMES, "label": [each.split("/")[0] for each in NAMES]} | columns
    pd.DataFrame(table).to_csv(photos / name, index=False)
    return photos / name


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return save_photos(tmp_path_factory.mktemp("photos"), NAMES)


@pytest.fixture(scope="module")
def first(photos, tmp_path_factory):
    return audit(photos, tmp_path_factory.mktemp("audits") / "first")


@pytest.fixture(scope="module")
def trained(shapes, tmp_path_factory):
    tiny = {"model": "test_resnet", "pretrained": False, "freeze": True, "device": "cpu"}
    root = tmp_path_factory.mktemp("trained")
    return [regard.train(shapes, root / f"{size}px", size=size, epochs=size // 8, **tiny) for size in (32, 64)]


def test_audits_are_paired_by_id_as_in_scipys_paired_test(first, photos, tmp_path):
    second = audit(photos, tmp_path / "second", weights=1, size=12, seed=3, limit=9)
    result = regard.compare(first.folder, second.folder, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "comparisons.csv").set_index("a")
    assert set(table.index) == {"ixg", "random", "smooth-random", "center", "edges"}
    for method, row in table.iterrows():
        after = second.road.gaps[method]
        test = stats.ttest_rel(after, first.road.gaps[method][after.index])
        np.testing.assert_allclose(
            row[["low", "high", "p"]].astype(float), [*test.confidence_interval(), test.pvalue], rtol=1e-4, atol=1e-8
        )
        assert row["difference"] == pytest.approx(row["mean_b"] - row["mean_a"], abs=1e-8)
    np.testing.assert_allclose(table["p_holm"], multipletests(table["p"], method="holm")[1])

    written = (tmp_path / "out" / "result.json").read_text()
    info = json.loads(written)
    assert (info["status"], info["images"]) == ("partial", {"shared": 9, "a": 12, "b": 9})
    assert {"model.fingerprint", "model.framing", "settings.seed"} <= set(result.settings["setting"])
    assert "settings.noise" not in set(result.settings["setting"]) and str(tmp_path) not in written
    page = result.report.read_text()
    assert "This comparison is partial" in page and "The models differ" in page and "3 of its 12" in page
    with pytest.raises(regard.RegardError, match="--overwrite"):
        regard.compare(first.folder, second.folder, tmp_path / "out")


def test_a_true_map_beats_a_random_one_and_the_order_only_flips_the_sign(tmp_path):
    for name, maps in {"random": {"guess": random_maps(24, (20, 20))}, "true": {"patch": patch_maps()}}.items():
        regard.audit(PatchReader(), patch_images(), tmp_path / name, methods=[], maps=maps, gallery=False)
    folders = [tmp_path / "random", tmp_path / "true"]
    forward, back = regard.compare(*folders), regard.compare(*folders[::-1])
    assert forward.findings[0].endswith("the gap in true is larger than in random for patch against guess.")
    assert "smaller than in true for guess against patch" in back.findings[0]
    assert forward.comparisons.loc[0, "low"] == pytest.approx(-back.comparisons.loc[0, "high"])
    assert (forward.comparisons.query("control")["difference"] == 0).all()


def test_a_run_does_not_differ_from_itself(first):
    result = regard.compare(first.folder, first.folder)
    assert "first (B) cannot be told apart from first (A)" in result.findings[0]
    assert result.settings.empty and not result.notes and result.report is None


def test_groups_are_kept_together(first, photos, tmp_path):
    grouped = audit(manifest(photos, "grouped.csv", group=np.arange(12) // 3), tmp_path / "grouped", weights=1)
    row = regard.compare(first.folder, grouped.folder).comparisons.set_index("a").loc["ixg"]
    by_group = (grouped.road.gaps["ixg"] - first.road.gaps["ixg"]).groupby(grouped.road.images["group"]).mean()
    np.testing.assert_allclose([row.low, row.high], stats.ttest_1samp(by_group, 0).confidence_interval(), rtol=1e-4)
    other = audit(manifest(photos, "regrouped.csv", group=np.arange(12) % 3), tmp_path / "other")
    with pytest.raises(regard.RegardError, match="group the images differently"):
        regard.compare(grouped.folder, other.folder)


def test_trainings_are_paired_as_in_scipy(trained, tmp_path):
    result = regard.compare(*(each.folder for each in trained), tmp_path / "out")
    before, after = (each.predictions.set_index("image")["correct"].sort_index().astype(float) for each in trained)
    assert (before != after).any()
    row, test = result.comparisons.iloc[0], stats.ttest_rel(after, before)
    low, high = np.clip(test.confidence_interval(), -1, 1)
    exact = stats.binomtest(int((after > before).sum()), int((after != before).sum())).pvalue
    assert row.low <= low + 1e-9 and row.high >= high - 1e-9 and row.p == pytest.approx(max(test.pvalue, exact))
    assert [row.mean_a, row.mean_b] == [each.accuracy for each in trained]
    assert "settings.size" in set(result.settings["setting"]) and "had one seed" in result.report.read_text()
    assert result.images["checked"].all()


def test_a_training_that_lost_rows_is_refused(trained, tmp_path):
    cut = shutil.copytree(trained[0].folder, tmp_path / "cut")
    info = json.loads((cut / "result.json").read_text())
    (cut / "result.json").write_text(json.dumps(info | {"settings": info["settings"] | {"seeds": [0, 1]}}))
    with pytest.raises(regard.RegardError, match=r"cut.predictions\.csv lacks some"):
        regard.compare(trained[1].folder, cut)


@given(st.integers(0, 999), st.integers(2, 5), st.integers(2, 5))
def test_unmatched_seeds_give_welchs_interval_where_only_seeds_vary(seed, count, other_count):
    random = np.random.default_rng(seed)
    before, after = random.random(count), random.random(other_count)
    tables = [
        pd.DataFrame(np.tile(each[:, None], 7), np.arange(len(each)) + 9 * n) for n, each in enumerate([before, after])
    ]
    found, test = difference(*tables, None), stats.ttest_ind(after, before, equal_var=False)
    np.testing.assert_allclose(found[1:], [*test.confidence_interval(), test.pvalue], atol=1e-9)


def test_a_models_own_class_order_is_no_other_label(first, photos, tmp_path):
    reordered = audit(photos, tmp_path / "reordered", classes=CLASSES[::-1])
    assert len(regard.compare(first.folder, reordered.folder).images) == 12


def test_what_cannot_be_compared_is_refused(first, trained, photos, shapes, tmp_path):
    swapped = shutil.copytree(photos, tmp_path / "swapped")
    shutil.copy(swapped / "dog/5.png", swapped / "cat/0.png")
    relabelled = manifest(photos, "relabelled.csv", label=["dog"] * 7 + ["cat"] * 5)
    others = {
        "Give two audits, or two training runs": trained[0].folder,
        "`data shapes`": shapes,
        "no result.json": photos,
        "same --fractions": audit(photos, tmp_path / "a", fractions=[0.3], limit=2).folder,
        "share no image": audit(photos / "cat", tmp_path / "b", limit=2).folder,
        "'cat/0.png' are other files or pixels": audit(swapped, tmp_path / "c", size=12).folder,
        "have other labels": audit(relabelled, tmp_path / "d").folder,
    }
    for message, other in others.items():
        with pytest.raises(regard.RegardError, match=message):
            regard.compare(first.folder, other, tmp_path / "out")
        assert not (tmp_path / "out").exists()
    with pytest.raises(regard.RegardError, match="not of `compare`"):
        regard.compare(first.folder, first.folder, first.folder, overwrite=True)
