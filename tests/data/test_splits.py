from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold
from toys import random_images, save_photos

import regard
from regard.data.splits import deal_folds, split_images, with_saved_splits


def split(labels, folds=None, seed=0, **columns):
    images = replace(regard.open_images(random_images(len(labels), shape=(2, 2))), **columns)
    return split_images(images, np.array(labels), range(len(labels)), folds=folds, seed=seed)


@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:The number of unique classes")
@given(st.lists(st.integers(0, 9), max_size=60), st.integers(2, 7), st.integers(0, 2**31 - 1))
def test_stratified_folds_are_those_of_scikit_learn(others, count, seed):
    labels = np.array(others + [3] * count)
    rows = np.arange(len(labels))
    expected = StratifiedKFold(count, shuffle=True, random_state=seed).split(rows, labels)
    found = deal_folds(rows, labels, None, count, seed)
    assert [held.tolist() for held in found] == [held.tolist() for _, held in expected]


@given(st.integers(2, 5), st.booleans(), st.integers(0, 99))
def test_folds_test_each_image_once_and_keep_groups_together(folds, grouped, seed):
    groups = np.random.default_rng(seed).integers(0, 30, 90)
    labels, groups = groups % 3, groups if grouped else np.arange(90)
    splits = split(labels, folds, seed, groups=groups.astype(str).tolist() if grouped else None)
    assert sorted(np.concatenate([each.test for each in splits])) == list(range(90))
    for each in splits:
        assert sorted(np.concatenate(each)) == list(range(90)) and set(labels[each.train]) == set(labels)
        assert sum(len(set(groups[part])) for part in each) == len(set(groups))


def test_splits_are_stratified_and_only_validation_follows_the_seed():
    labels = np.repeat([0, 1], [75, 25])
    (first,), (second,) = split(labels), split(labels, seed=1)
    assert [np.bincount(labels[part]).tolist() for part in first] == [[48, 16], [12, 4], [15, 5]]
    assert np.array_equal(first.test, second.test) and not np.array_equal(first.val, second.val)


def test_named_splits_are_kept_unless_they_cut_a_group():
    names = ["train"] * 10 + ["test"] * 2
    (found,) = split([0, 1] * 6, splits=names)
    assert found.test.tolist() == [10, 11] and len(found.val) == 2
    with pytest.raises(regard.RegardError, match="More than one split has images of the group 'a'"):
        split([0, 1] * 6, splits=names, groups=list("abcdefghijka"))


def test_saved_splits_that_name_a_missing_image_are_dropped_aloud(tmp_path):
    images = regard.open_images([tmp_path / f"{name}.png" for name in "abc"])
    (tmp_path / "splits.csv").write_text("image,split\na.png,train\nb.png,val\nc.png,test\n")
    assert with_saved_splits(images, tmp_path).splits == ["train", "val", "test"]
    with pytest.warns(UserWarning, match="lacks 'c.png'"):
        assert with_saved_splits(images.subset([0, 1]), tmp_path).splits is None


def test_cxr_eye_layout(tmp_path):
    rows = [f'd{n},files/p10/p{n // 2}/s{n}/d{n}.dcm,{n // 2},"cough,\nfever",{n % 2},{1 - n % 2},0' for n in range(4)]
    header = "dicom_id,path,patient_id,cxr_exam_indication,Normal,CHF,pneumonia"
    (tmp_path / "master_sheet.csv").write_text("\n".join([header, *rows]))
    with pytest.raises(regard.RegardError, match="MIMIC-CXR-JPG"):
        regard.open_images(tmp_path)
    images = regard.open_images(save_photos(tmp_path, [f"files/p10/p{n // 2}/s{n}/d{n}.jpg" for n in range(4)]))
    assert (images.labels, images.groups, images.find("d2")) == (["CHF", "Normal"] * 2, list("0011"), 2)
