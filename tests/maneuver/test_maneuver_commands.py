import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import timm
from typer.testing import CliRunner

import regard
from regard import RegardError
from regard.cli import app
from regard.data.video import open_video
from regard.data.video_writer import writing_video
from regard.driving.maneuver.design import PRESETS
from regard.driving.maneuver.labels import MANEUVERS


def command(*words):
    result = CliRunner().invoke(app, ["drive", "maneuver", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_fusion_beats_both_streams_where_each_holds_half_of_the_answer(fitted):
    accuracy = {stream: fitted.at(0, stream)["accuracy"] for stream in ("cabin", "road", "both")}
    assert accuracy["both"] >= 0.9
    assert 0.4 <= min(accuracy.values()) <= max(accuracy["cabin"], accuracy["road"]) <= 0.75
    assert fitted.at(-4)["accuracy"] <= 0.4  # nothing has happened yet
    assert "40 simulated clips" in fitted.findings[0]


def test_the_flow_predictor_beats_repeating_the_last_flow(fitted):
    errors = fitted.flow.groupby("predictor")[["mse", "ssim", "psnr"]].mean()
    assert (np.sign(errors.loc["predicted"] - errors.loc["last flow"]) == [-1, 1, 1]).all()


def test_a_fitted_folder_is_whole_and_portable(fitted, drives):
    info = json.loads((fitted.folder / "result.json").read_text())
    assert info["accuracy"] == fitted.at()["accuracy"]
    assert {path.name for path in fitted.folder.glob("[!.]*")} == {"result.json", *info["files"]}
    assert not any(str(drives.parent).encode() in path.read_bytes() for path in fitted.folder.glob("[!.]*"))
    with pytest.raises(RegardError, match="--overwrite"):
        regard.fit_maneuvers(drives, fitted.folder)


def test_evaluating_leaves_out_what_the_model_was_fitted_on(fitted, drives, tmp_path):
    for clip in drives.glob("*/*/000[0789].mp4"):
        (tmp_path / "few" / clip.parent.relative_to(drives)).mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, tmp_path / "few" / clip.relative_to(drives))
    assert "10 clips are left out" in command("evaluate", fitted.folder, tmp_path / "few", "-o", tmp_path / "scores")
    both = pd.read_csv(tmp_path / "scores/predictions.csv").merge(fitted.predictions, on=["clip", "stream", "time"])
    both = both[both["stream"] != "majority"]
    assert len(both) == 10 * 3 * 5
    assert np.allclose(both["left_turn_x"], both["left_turn_y"], atol=1e-5)

    regard.write_drives(tmp_path / "other", per_class=1, seed=1)
    shutil.rmtree(tmp_path / "other/road")
    other = regard.evaluate_maneuvers(fitted.folder, tmp_path / "other", tmp_path / "other-scores")
    assert (other.streams, other.at()["clips"]) == (["cabin"], 5)

    recordings = {"straight": "straight/0000", "left_turn": "a new drive"}
    rows = [f"straight,other/cabin/{name}/0000.mp4,{recording}" for name, recording in recordings.items()]
    (tmp_path / "named.csv").write_text("\n".join(["maneuver,cabin,recording", *rows]))
    named = regard.evaluate_maneuvers(fitted.folder, tmp_path / "named.csv", tmp_path / "named-scores")
    assert set(named.predictions["recording"]) == {"a new drive"}


@pytest.fixture
def pair(drives):
    return {stream: drives / stream / "right_turn/0009.mp4" for stream in ("cabin", "road")}


def test_run_gives_the_probabilities_of_the_test_and_a_video(fitted, pair, tmp_path):
    said = command("run", fitted.folder, "--cabin", pair["cabin"], "--road", pair["road"], "-o", tmp_path / "run")
    assert "fitted on simulated clips" in said
    table, video = pd.read_csv(tmp_path / "run/probabilities.csv"), open_video(tmp_path / "run/annotated.mp4")
    assert list(table["time"]) == pytest.approx(np.arange(25) / 5)
    assert table.iloc[0, 1:].isna().all()  # there is no flow yet
    assert (video.fps, len(list(video.frames())), table["predicted"].iloc[-1]) == (10, 50, "right_turn")

    # A clip's steps count back from its last frame, which is a tenth of a second after a step of `run`.
    for stream, path in pair.items():
        with writing_video(tmp_path / f"cut/{stream}/right_turn/cut.mp4", 10) as add:
            for frame in list(open_video(path).frames())[:49]:
                add(frame.pixels)
    cut = {stream: tmp_path / f"cut/{stream}/right_turn/cut.mp4" for stream in pair}
    followed = regard.follow_maneuvers(fitted.folder, tmp_path / "again", **cut, video=False).iloc[4::5]
    scored = regard.evaluate_maneuvers(fitted.folder, tmp_path / "cut", tmp_path / "scores").predictions
    assert np.allclose(followed[list(MANEUVERS)], scored.query("stream == 'both'")[list(MANEUVERS)], atol=1e-4)


def test_run_names_what_is_wrong_with_a_video_and_keeps_the_old_result(fitted, pair, tmp_path):
    def follow(**options):
        return regard.follow_maneuvers(fitted.folder, tmp_path / "run", video=False, overwrite=True, **pair | options)

    with writing_video(tmp_path / "late.mkv", 10) as add:
        for frame in list(open_video(pair["road"]).frames())[20:]:
            add(frame.pixels)
    assert list(follow(road=tmp_path / "late.mkv", offset=2)["time"]) == pytest.approx(2 + np.arange(15) / 5)
    assert len(follow(road=None)) == 25
    kept = (tmp_path / "run/probabilities.csv").read_bytes()
    whole = (tmp_path / "late.mkv").read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    for options, complaint in (
        ({"road": tmp_path / "late.mkv"}, r"late\.mkv 3\.0 s.*--offset"),
        ({"road": tmp_path / "cut.mkv", "offset": 0}, r"cut\.mkv is cut off"),
        ({"cabin": tmp_path / "gone.mp4"}, r"no video .*gone\.mp4"),
        ({"road": pair["cabin"]}, "both name"),
        ({"offset": 9}, "share no time"),
        ({"cabin": None, "road": None}, "--cabin"),
        ({"crop": [400, 100, 1520, 988]}, "shares of the frame"),
    ):
        with pytest.raises(RegardError, match=complaint):
            follow(**options)
    assert (tmp_path / "run/probabilities.csv").read_bytes() == kept


@pytest.fixture
def few(drives, tmp_path):
    clips = [clip for name in ("left_turn", "straight") for clip in sorted(drives.glob(f"cabin/{name}/*"))[:5]]
    rows = [(clip.parent.name, clip, drives / "road" / clip.parent.name / clip.name) for clip in clips]
    pd.DataFrame(rows, columns=["maneuver", "cabin", "road"]).to_csv(tmp_path / "few.csv")
    return tmp_path / "few.csv"


def test_a_stopped_fit_continues_to_the_same_result(few, tmp_path):
    def stop(stage, done, total):
        if stage == "Fold 2 of 2: cabin" and done == 2:
            raise KeyboardInterrupt

    options = {"streams": "cabin", "folds": 2, "epochs": 3, "pretrained": False, "flip": True}
    with pytest.raises(KeyboardInterrupt):
        regard.fit_maneuvers(few, tmp_path / "stopped", **options, progress=stop)
    assert not (tmp_path / "stopped/result.json").exists()
    continued = regard.fit_maneuvers(few, tmp_path / "stopped", **options)
    words = ("--streams", "Cabin", "--folds", 2, "--epochs", 3, "--no-pretrained", "--flip")
    assert "the cabin stream is right" in command("fit", few, "-o", tmp_path / "whole", *words)
    assert np.allclose(continued.predictions["straight"], pd.read_csv(tmp_path / "whole/predictions.csv")["straight"])


def test_the_paper_preset_trains_and_runs_at_a_small_size(few, pair, tmp_path, monkeypatch):
    paper = PRESETS["paper"]
    small = {"cabin_size": (16, 16), "flow_measured_at": (48, 80), "flow_size": (9, 12), "decoder": (8,), "hidden": 8}
    monkeypatch.setitem(PRESETS, "paper", replace(paper, design=replace(paper.design, encoder=(4, 4), **small)))
    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, channels=(8,) * 4))
    options = {"preset": "paper", "model": "resnet18", "folds": 2, "epochs": 1, "pretrained": False}
    result = regard.fit_maneuvers(few, tmp_path / "model", **options)
    assert (result.info["design"]["cabin_network"], result.info["settings"]["flip"]) == ("inflated", True)
    table = regard.follow_maneuvers(tmp_path / "model", tmp_path / "run", **pair, offset=4)
    assert table[list(MANEUVERS)].sum(axis=1).tolist() == pytest.approx([0, 1, 1, 1, 1, 1], abs=1e-5)


def test_the_road_stream_learns_from_precomputed_flow(tmp_path):
    random = np.random.default_rng(0)
    for maneuver, sideways in (("lturn", 1), ("rturn", -1)):
        (tmp_path / "flow/road" / maneuver).mkdir(parents=True)
        for number in range(8):
            np.save(tmp_path / f"flow/road/{maneuver}/{number}.npy", random.normal((sideways, 0), 1, (24, 12, 20, 2)))
    with pytest.raises(RegardError, match="--flow precomputed"):
        regard.fit_maneuvers(tmp_path / "flow", tmp_path / "model", folds=2)
    options = {"flow": "precomputed", "fps": 5, "folds": 2, "epochs": 25, "flip": True}
    assert regard.fit_maneuvers(tmp_path / "flow", tmp_path / "model", **options).at()["accuracy"] == 1
    table = regard.follow_maneuvers(
        tmp_path / "model", tmp_path / "run", road=tmp_path / "flow/road/rturn/0.npy", fps=5
    )
    assert table["right_turn"].iloc[-1] > table["left_turn"].iloc[-1]
