import json
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import street
import torch
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import regard
from regard.cli.drive_attend import app
from regard.data.video import open_video
from regard.driving.attend.cache import FrameCache
from regard.driving.attend.clips import open_footage
from regard.driving.attend.fitting import Examples
from regard.driving.attend.looking import Looker
from regard.errors import RegardError

TRIALS = 2  # passes that compare the detector's fast copy with the plain one


@pytest.fixture
def options(fitted):
    return {"detector": street.detector(), "cache": fitted / "cache", "gallery": False}


@pytest.fixture(scope="module")
def model(fitted):
    return regard.load_attention(fitted / "model", detector=street.detector())


def result(folder):
    return json.loads((folder / "result.json").read_text())


def test_the_head_learns_which_squares_are_looked_at(fitted):
    info, objects = result(fitted / "model"), pd.read_csv(fitted / "model" / "objects.csv")
    assert info["cc"] > 0.8 > 0.4 > info["baseline"]["cc"] and info["kl"] < info["baseline"]["kl"]
    assert info["auc"] == 1 and info["f1"] > 0.9
    assert info["baseline"]["auc"] == pytest.approx(roc_auc_score(objects["attended"], objects["baseline_score"]))
    assert objects["attended"].equals(objects["class"] == "red") and len(objects) == 3 * info["images"]["test"]
    assert info["center"]["objects"] + info["periphery"]["objects"] == len(objects)
    assert info["cost"]["detector"] == {"parameters": 12 + 8, "flops": 2 * 12 * 16 * 32}
    assert "beats the mean map" in (fitted / "model" / "report.html").read_text()
    assert not any(str(fitted).encode() in file.read_bytes() for file in (fitted / "model").iterdir())


def test_kl_and_cc_are_the_papers(fitted, model):
    cache = FrameCache(fitted / "cache", model.looker)
    frames = Examples(cache, cache.fill(open_footage(fitted / "photos", fitted / "gaze"))[0])
    scores = frames.score(model.head, np.array([0]), 0.5).frames.iloc[0]
    predicted, truth = frames.maps(model.head, 0)
    for prefix, values in {"": predicted, "baseline_": model.head.mean_map.numpy()}.items():
        p, g = values / values.sum(), truth / truth.sum()
        assert scores[f"{prefix}kl"] == pytest.approx((g * np.log(1e-7 + g / (p + 1e-7))).sum(), abs=3e-3)
        assert scores[f"{prefix}cc"] == pytest.approx(np.corrcoef(p.ravel(), g.ravel())[0, 1])


def test_test_frames_choose_nothing(fitted, options, tmp_path):
    gaze, splits = shutil.copytree(fitted / "gaze", tmp_path / "gaze"), pd.read_csv(fitted / "model" / "splits.csv")
    for name in splits.loc[splits["split"] == "test", "image"]:
        street.save(street.scene(999)[1], gaze / name)
    info = regard.fit_attention(fitted / "photos", gaze, tmp_path / "out", epochs=8, **options)
    first = result(fitted / "model")
    assert (info["model"], info["validation"]) == (first["model"], first["validation"]) and info["cc"] < first["cc"]
    assert len({(path / "model.safetensors").read_bytes() for path in (fitted / "model", tmp_path / "out")}) == 1


def test_the_cache_resumes_and_never_mixes(tmp_path):
    photos, gaze = street.write_photos(tmp_path, range(10))

    def passes(progress=None, gain=10.0):
        looker, before = Looker(street.detector(gain), torch.device("cpu")), street.SquareFinder.passes
        FrameCache(tmp_path / "cache", looker).fill(open_footage(photos, gaze), progress)
        return street.SquareFinder.passes - before

    def stop(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        passes(stop)
    assert [passes(), passes()] == [6 + TRIALS, 0]
    street.save(street.scene(99)[0], photos / "3.png")
    assert [passes(), passes(gain=5.0)] == [1 + TRIALS, 10 + TRIALS]


def test_evaluation_leaves_out_fitted_frames_and_takes_other_datasets(fitted, bdd_a, options, tmp_path):
    moved = shutil.copytree(fitted / "model", tmp_path / "moved")
    same = regard.evaluate_attention(moved, fitted / "photos", fitted / "gaze", tmp_path / "same", **options)
    assert all(same[key] == result(moved)[key] for key in ("kl", "cc", "auc", "f1", "baseline"))
    assert "fitted on 40 of the frames, so they were left out" in same["notes"][0]
    other = regard.evaluate_attention(moved, bdd_a, None, tmp_path / "other", **options)
    assert (other["images"]["test"], other["groups"]) == (18, 3) and other["cc"] > 0.8 and other["auc"] == 1


def test_evaluation_keeps_the_sigma_of_fitting(fitted, options, tmp_path):
    names = sorted(file.name for file in (fitted / "photos").rglob("*.png"))
    gaze = pd.DataFrame({"image": names, "x": 20 + np.arange(len(names)) % 9, "y": 15, "duration_ms": 200})
    fit = regard.fit_attention(fitted / "photos", gaze, tmp_path / "model", sigma_px=7, epochs=1, **options)

    def evaluate(out, **sigma):
        return regard.evaluate_attention(
            tmp_path / "model", fitted / "photos", gaze, tmp_path / out, **sigma, **options
        )

    assert evaluate("same")["kl"] == fit["kl"] != evaluate("other", sigma_px=3)["kl"]


def test_a_model_needs_its_own_detector(fitted, tmp_path):
    with pytest.raises(RegardError, match=r"squares, which it does not hold\. Pass --detector"):
        regard.load_attention(fitted / "model")
    with pytest.raises(RegardError, match="differs in its weights"):
        regard.load_attention(fitted / "model", detector=street.detector(3.0))


def test_grid_heads_fit_bdd_a_and_run_as_they_were_tested(bdd_a, options, tmp_path):
    grid = regard.fit_attention(bdd_a, None, tmp_path / "grid", head="grid", grid=(6, 8), **options)
    assert grid["images"] == {"name": "BDDA", "train": 36, "val": 12, "test": 18}
    assert grid["auc"] > 0.9 and grid["cc"] > grid["baseline"]["cc"] + 0.2
    lstm = regard.fit_attention(bdd_a, None, tmp_path / "lstm", head="grid-lstm", history=3, epochs=2, **options)
    products = 4 * 16 * 60 + 4 * 256 * (960 + 256)
    assert lstm["cost"]["head"]["flops"] == pytest.approx(2 * (3 * products + 256 * 256), rel=0.02)
    video = bdd_a / "test" / "camera_videos" / "200.mp4"
    regard.run_attention(tmp_path / "lstm", video, tmp_path / "run", rate=3, detector=street.detector())
    tested, ran = (pd.read_csv(tmp_path / name / "objects.csv") for name in ("lstm", "run"))
    np.testing.assert_allclose(ran["score"], tested.loc[tested["group"] == "test/200.mp4", "score"], atol=1e-4)


def moments(footage):
    return [moment for clip in footage.clips for moment in clip.read()]


def assert_gaze_is_on_red(footage, count):
    found = moments(footage)
    assert len(found) == count
    for moment in found:
        red = np.argwhere(moment.pixels[..., 0] > 150).mean(axis=0)
        np.testing.assert_allclose(np.argwhere(moment.gaze > 0.5).mean(axis=0), red, atol=1)


def test_publishers_layouts_pair_by_time(bdd_a, tmp_path):
    assert_gaze_is_on_red(open_footage(bdd_a).split("validation"), 12)
    assert_gaze_is_on_red(open_footage(bdd_a / "test", rate=1), 6)
    for ms in (0, 333, 667, 1000):
        pixels, gaze, _ = street.scene(ms)
        street.save(pixels, tmp_path / "frames" / "training" / "camera_images" / f"7_{ms:05}.jpg")
        if ms != 333:
            name = f"7_pure_hm_{ms:05}.jpg"
            street.save(street.letterboxed(gaze), tmp_path / "frames" / "training" / "gazemap_images" / name)
    assert_gaze_is_on_red(open_footage(tmp_path / "frames"), 3)
    assert [moment.time for moment in moments(open_footage(tmp_path / "frames"))] == [0, 0.667, 1]
    for run in (1, 37, 38):
        pixels, gaze, _ = zip(*(street.scene((run, step)) for step in range(3)), strict=True)
        for name, frames in {"garmin": pixels, "saliency": gaze}.items():
            street.write_clip(tmp_path / "dreyeve" / f"{run:02}" / f"video_{name}.avi", frames, 24)
    assert [clip.split for clip in open_footage(tmp_path / "dreyeve").clips] == ["train", "train", "test"]
    assert_gaze_is_on_red(open_footage(tmp_path / "dreyeve"), 9)


def test_a_gaze_video_in_color_is_refused(fitted, options, tmp_path):
    street.write_bdd_a(tmp_path / "BDDA", {"test": 1})
    scene = tmp_path / "BDDA/test/camera_videos/0.mp4"
    with pytest.raises(RegardError, match="is in color"):
        regard.evaluate_attention(fitted / "model", scene, scene, tmp_path / "out", **options)


def test_damaged_videos_are_named_and_blank_maps_dropped(fitted, options, tmp_path):
    root = street.write_bdd_a(tmp_path / "BDDA", {"test": 7}) / "test"
    gaze, cut = root / "gazemap_videos", root / "camera_videos" / "1.mp4"
    (gaze / "0_pure_hm.mp4").unlink()
    cut.with_stem("6").unlink()
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    street.write_clip(gaze / "2_pure_hm.mp4", [street.scene(0)[1]] * 2, 9)
    street.write_clip(gaze / "3_pure_hm.mp4", [street.scene((3, step))[1] * (step < 2) for step in range(6)], 9)
    info = regard.evaluate_attention(fitted / "model", root.parent, None, tmp_path / "out", **options)
    assert (
        list(info["skipped"]) == [f"test/{number}.mp4" for number in (0, 1, 2, 6)] and info["images"]["test"] == 2 + 12
    )
    missing, truncated, unequal, lone = info["skipped"].values()
    assert "test/camera_videos/6.mp4" in lone
    assert "0_pure_hm.mp4" in missing and "1.mp4 is damaged" in truncated and "2_pure_hm.mp4 0.7 s" in unequal
    assert str(tmp_path) not in json.dumps(info)
    with pytest.raises(RegardError, match=r"No frame of 1\.mp4 can be used"):
        regard.evaluate_attention(fitted / "model", cut, gaze / "1_pure_hm.mp4", tmp_path / "none", **options)


def test_run_on_a_video_its_frames_and_photos(model, tmp_path):
    scenes = [street.scene(500 + at) for at in range(11)]
    street.write_clip(tmp_path / "drive.mp4", [pixels for pixels, *_ in scenes], 3)
    for at, (pixels, *_) in enumerate(scenes):
        street.save(pixels, tmp_path / "frames" / f"{at}.png")
    for name, source, fps in [("video", "drive.mp4", None), ("sequence", "frames", 3), ("photos", "frames", None)]:
        info = regard.run_attention(model, tmp_path / source, tmp_path / name, fps=fps)
        table, video = pd.read_csv(tmp_path / name / "objects.csv"), open_video(tmp_path / name / "annotated.mp4")
        assert (info["frames"], info["objects"], len(table), len(list(video.frames()))) == (11, 33, 33, 11)
        attended = table[table["attended"]]
        np.testing.assert_allclose(attended[["left", "top"]], [corner for *_, corner in scenes], atol=2)
        if name == "photos":
            assert list(attended["image"]) == [f"{at}.png" for at in range(11)]
        else:
            np.testing.assert_allclose(attended["time"], np.arange(11) / 3, atol=1e-3)
        left, top = scenes[0][2]
        assert next(video.frames()).pixels[top + street.SIDE - 1, left + street.SIDE // 2, 1] > 120  # a green box


def test_run_on_odd_photos_and_broken_videos(model, tmp_path):
    street.save(np.zeros((31, 45), np.uint8), tmp_path / "photos" / "=empty.png")
    street.save(np.rot90(street.scene(1)[0]).copy(), tmp_path / "photos" / "=tall.png")
    (tmp_path / "photos" / "broken.jpg").write_text("no")
    info = regard.run_attention(model, tmp_path / "photos", tmp_path / "out", threshold=1)
    assert (info["frames"], info["objects"], info["attended"], list(info["skipped"])) == (2, 3, 0, ["broken.jpg"])
    assert set(pd.read_csv(tmp_path / "out" / "objects.csv")["image"]) == {"'=tall.png"}
    street.write_clip(cut := tmp_path / "cut.avi", [street.scene(at)[0] for at in range(12)], 3)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    for source, message in [(cut, r"cut\.avi is .*cut off"), (tmp_path / "none.mp4", r"no video .*none\.mp4")]:
        with pytest.raises(RegardError, match=message):
            regard.run_attention(model, source, tmp_path / "out", overwrite=True)
    assert result(tmp_path / "out") == info
    assert {file.name for file in (tmp_path / "out").iterdir()} - {".lock"} == {
        "annotated.mp4",
        "objects.csv",
        "result.json",
    }


def test_memory_stays_flat(model, tmp_path):
    peaks = []
    for count in (70, 280):
        street.write_clip(tmp_path / f"{count}.mp4", [street.scene(0)[0]] * count, 3)
        tracemalloc.start()
        regard.run_attention(model, tmp_path / f"{count}.mp4", tmp_path / str(count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 210 * 128 * 72 * 3 / 4
    assert pd.read_csv(tmp_path / "280" / "objects.csv")["frame"].tolist() == list(np.arange(280).repeat(3))


def test_commands_with_a_users_detector(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (tmp_path / "mine.py").write_text("from street import detector as build")
    data = [str(fitted / "photos"), "--gaze", str(fitted / "gaze")]

    def command(*arguments):
        done = CliRunner().invoke(app, [*arguments, "--detector", "mine.py:build"], catch_exceptions=False)
        assert done.exit_code == 0
        return done.output

    grid = ["--head", "grid", "--grid", "8x4", "--epochs", "2"]
    printed = command("fit", *data, *grid, "--confidence", "0.95", "--no-images", "-o", "model")
    assert "Mean map" in printed and "no threshold follows" in printed and "there is no AUC" in printed
    assert result(tmp_path / "model")["model"]["head"]["grid"] == [4, 8] and (tmp_path / "home" / "regard").is_dir()
    assert "image/jpeg" not in (tmp_path / "model" / "report.html").read_text()
    assert "left out" in command("evaluate", "model", *data, "-o", "scores")
    assert "Frames: 1. Detected objects: 0," in command("run", "model", str(fitted / "photos" / "1.png"), "-o", "run")
    with pytest.raises(RegardError, match="--overwrite"):
        command("fit", *data, "-o", "model")
    with pytest.raises(RegardError, match="Pass --gaze"):
        command("fit", data[0], "-o", "other")
