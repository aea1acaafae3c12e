"""A full disk or a kill, at any point of writing, loses neither the earlier result nor the finished work."""

import errno
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scaling import launched
from toys import random_images, random_maps

import regard
from regard.data.results import ResultFolder, read_result
from regard.data.staging import staged

IMAGES = random_images(5)


def audit(shapes, out, **options):
    regard.audit(launched.model(), IMAGES, out, methods="ixg", gallery=False, fractions=[0.5], **options)


def explain(shapes, out, **options):
    regard.save_explanations(launched.model(), IMAGES, out, methods="ixg", **options)


def train(shapes, out, **options):
    regard.train(shapes, out, freeze=True, size=32, epochs=1, **launched.TINY, **options)


def retrain(shapes, out, **options):
    options |= {"retraining": "none", "fractions": [0.5], "controls": False, "announce": str}
    regard.retrain(shapes, out, methods="ixg", size=16, epochs=1, imputer="mean", **options)


def leakage(shapes, out, **options):
    regard.leakage(shapes, out, maps={"m": random_maps(40)}, size=16, epochs=1, fractions=[0.5], imputer=[], **options)


def concepts(shapes, out, **options):
    regard.find_concepts(launched.model(), shapes, out, concepts=4, **options)


def reader(shapes, out, seed=0, **options):
    trial = {"prior": [0.5], "similarity": [0.8], "foil_similarity": [0.3], "response": [0.8 - seed / 10]}
    regard.fit_reader(pd.DataFrame(trial), out, **options)


def visible(folder):
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {name: (folder / name).read_bytes() for name in names if not name.parts[0].startswith(".")}


def overwrite_on_a_full_disk(command, shapes, out, monkeypatch):
    """Returns the files of the result that was to be replaced."""
    command(shapes, out)
    before, write_text = visible(out), Path.write_text

    def no_room_for_the_last_file(path, *content, **options):
        if path.name.endswith("result.json"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_text(path, *content, **options)

    with monkeypatch.context() as patch, pytest.raises(regard.RegardError, match="disk space"):
        patch.setattr(Path, "write_text", no_room_for_the_last_file)
        command(shapes, out, seed=1, overwrite=True)
    return before


@pytest.mark.parametrize("command", [concepts, reader])
def test_an_overwrite_that_fills_the_disk_keeps_the_old_result(shapes, tmp_path, monkeypatch, command):
    assert overwrite_on_a_full_disk(command, shapes, tmp_path, monkeypatch) == visible(tmp_path)


@pytest.mark.parametrize("command", [audit, explain, train, retrain, leakage])
def test_an_overwrite_that_fills_the_disk_keeps_the_old_result_and_the_new_work(shapes, tmp_path, monkeypatch, command):
    before = overwrite_on_a_full_disk(command, shapes, tmp_path, monkeypatch)
    assert visible(tmp_path) == before

    steps = []
    command(shapes, tmp_path, seed=1, overwrite=True, progress=lambda *call: steps.append(call))
    assert [call for call in steps if call != (5, 5) and "Reading" not in str(call[0])] == []
    assert read_result(tmp_path)["seed"] == 1 and visible(tmp_path).keys() == before.keys()


def write(path, text, overwrite=True):
    folder = ResultFolder(path, "test")
    folder.claim(overwrite=overwrite, names=["a", "b"])
    with staged(folder) as draft:
        for name in "ab":
            draft.file(name).write_text(text)
        draft.finish(text=text)


@pytest.mark.parametrize("last", ["a", "b", "result.json"])
def test_a_swap_that_is_cut_short_passes_for_no_result_and_can_be_repeated(tmp_path, monkeypatch, last):
    write(tmp_path, "old")
    replace = Path.replace

    def stop_at_the_last(path, target):
        if target == tmp_path / last:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop_at_the_last)
        write(tmp_path, "new")
    assert not (tmp_path / "result.json").exists()
    write(tmp_path, "new", overwrite=False)
    assert {path.name for path in tmp_path.iterdir()} - {".lock"} == {"a", "b", "result.json"}
    assert {(tmp_path / name).read_text() for name in "ab"} == {"new"}


def test_explaining_continues_after_a_crash_unless_the_method_has_changed(tmp_path):
    def explained(out, factors, **options):
        methods = {"own": lambda images, targets: images * next(iter(factors))}
        regard.save_explanations(launched.model(), IMAGES, tmp_path / out, methods=methods, batch_size=2, **options)
        return np.load(tmp_path / out / "own.npz")["maps"]

    def crash(done, total):
        if done == 4:
            raise MemoryError

    for out in ("same", "changed"):
        with pytest.raises(MemoryError):
            explained(out, [1], progress=crash)
    steps = []
    np.testing.assert_allclose(explained("same", [1], progress=lambda *call: steps.append(call)), explained("new", [1]))
    assert steps == [(4, 5), (5, 5)]
    with pytest.raises(regard.RegardError, match=r"other results than in the earlier run|differs in: code"):
        explained("changed", [-1])
    np.testing.assert_allclose(explained("changed", [-1], overwrite=True), -explained("same", [1], overwrite=True))
