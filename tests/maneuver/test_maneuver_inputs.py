import os
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from regard import RegardError
from regard.data.video import open_video
from regard.data.video_writer import writing_video
from regard.driving.maneuver import predicting
from regard.driving.maneuver.clips import Clip, ClipSet, open_clips
from regard.driving.maneuver.design import PRESETS
from regard.driving.maneuver.flow_files import FlowFiles
from regard.driving.maneuver.folds import read_folds, split_clips
from regard.driving.maneuver.network import Anticipator
from regard.driving.maneuver.watching import watch

CLIP = "20141019_091035_1106_1256"


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def test_brain4cars_opens_in_its_publishers_layout(tmp_path):
    root = tmp_path / "brain4cars_data"
    cabin = touch(root / f"face_camera/lchange/{CLIP}/video_{CLIP}.avi")
    road = touch(root / f"road_camera/lchange/{CLIP}.avi")
    for name in (
        f"face_camera/lchange/{CLIP}/params_{CLIP}.mat",
        "face_camera/.DS_Store",
        "road_camera/lturn/Thumbs.db",
    ):
        touch(root / name)
    frames = touch(root / "face_camera/end_action/20141019_091035_1_150/image-0001.png").parent
    found = open_clips(tmp_path)
    assert found.clips == [
        Clip("end_action/20141019_091035_1_150", 0, CLIP[:15], {"cabin": frames}),
        Clip(f"lchange/{CLIP}", 1, CLIP[:15], {"cabin": cabin, "road": road}),
    ]
    assert (found.fps, found.crop[0]) == ({"cabin": 25, "road": 30}, 400 / 1920)


def test_a_table_of_clips_opens_as_a_spreadsheet_saved_it(tmp_path):
    cabin, road = touch(tmp_path / "vidéos/a.mp4"), touch(tmp_path / "vidéos/b.mp4")
    text = "\ufeffMy drives;;;\r\n\r\nManoeuvre ;CABIN;Road;Recording\r\n"
    text += "Left lane change;Vidéos\\a.mp4;vidéos/b.mp4;Mon\r\n;;;\r\n"
    (tmp_path / "clips.csv").write_text(text, encoding="utf-8")
    assert open_clips(tmp_path / "clips.csv").clips == [Clip("vidéos/a.mp4", 1, "Mon", {"cabin": cabin, "road": road})]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("maneuver,cabin\nu-turn,a.mp4", "Line 2 .* 'u-turn'. Use straight"),
        ("maneuver,cabin\nlturn,a.mp4\nrturn,a.mp4", "Line 3 .* repeats"),
        ("maneuver,cabin,recording\nlturn,a.mp4,", "Line 2 .* no recording"),
        ("maneuver,video\nlturn,a.mp4", "holds no clips"),
    ],
)
def test_a_wrong_table_is_explained(tmp_path, text, complaint):
    (tmp_path / "clips.csv").write_text(text)
    with pytest.raises(RegardError, match=complaint):
        open_clips(tmp_path / "clips.csv")


def test_an_empty_dataset_is_refused(tmp_path):
    (tmp_path / "face_camera/lturn").mkdir(parents=True)
    with pytest.raises(RegardError, match="holds no clips"):
        open_clips(tmp_path)


@pytest.fixture
def clips():
    return pd.DataFrame(
        {"clip": [f"lturn/{n}" for n in range(60)], "label": np.arange(60) % 5, "recording": np.arange(60) // 3}
    )


def test_default_folds_keep_recordings_together(clips):
    splits = split_clips(clips, 5, seed=0)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(60))
    for split in splits:
        assert sum(clips["recording"][rows].nunique() for rows in split) == 20
    assert all(np.array_equal(a.test, b.test) for a, b in zip(splits, split_clips(clips, 5, seed=1), strict=True))


def test_too_few_maneuvers_or_recordings_are_counted(clips):
    with pytest.raises(RegardError, match="have 20 of left_turn"):
        split_clips(clips.assign(label=2), 5, seed=0)
    with pytest.raises(RegardError, match="20 recordings are too few for 21 folds"):
        split_clips(clips, 21, seed=0)


@pytest.mark.parametrize(
    "line", ["lturn/{}/,lturn,126,{}", "LTurn\\{}\\ ; lturn;126;{} ;", '"C:\\data\\lturn\\{}"\tlturn\t9\t{}']
)
def test_published_folds_load_however_they_were_saved(tmp_path, clips, line):
    rows = [line.format(n, "Validation" if n % 4 == 0 else "training") for n in range(60)]
    (tmp_path / "Fold0.csv").write_text("\ufeffFold 0\r\n\r\n" + "\r\n".join(rows), encoding="utf-8")
    (split,) = split_clips(clips, read_folds(tmp_path), seed=0)
    assert list(split.test) == list(range(0, 60, 4))
    assert len(split.train) + len(split.val) == 45
    with pytest.raises(RegardError, match="belong together"):
        split_clips(clips.assign(clip="rturn/1"), read_folds(tmp_path), seed=0)


@pytest.mark.skipif("REGARD_DATA" not in os.environ, reason="REGARD_DATA does not name the real data")
def test_the_real_published_fold_shares_recordings():
    (fold,) = read_folds(Path(os.environ["REGARD_DATA"]) / "brain4cars/folds")
    recordings = {
        tested: [name.split("/")[1][:15] for name in fold if fold[name] == tested] for tested in (True, False)
    }
    assert (len(recordings[True]), np.isin(recordings[True], recordings[False]).sum()) == (118, 63)


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return Anticipator(PRESETS["light"].design)


def rewritten(source, target, change):
    frames = change([frame.pixels for frame in open_video(source).frames()])
    target.mkdir()
    for number, pixels in enumerate(frames, 1):
        Image.fromarray(pixels).save(target / f"{number}.png", compress_level=1)
    return target


def watched(network, drives, tmp_path, **changes):
    """Copies of one clip, each with a change to its cabin's frames and one to its road's."""
    clips = [
        Clip(name, 0, None, {
            stream: rewritten(drives / stream / "left_turn/0000.mp4", tmp_path / f"{name}-{stream}", change)
            for stream, change in zip(("cabin", "road"), pair, strict=True)
        })
        for name, pair in changes.items()
    ]  # fmt: skip
    return watch(ClipSet("copies", tmp_path, clips), network, {"cabin": 10, "road": 10})


def test_no_prediction_uses_a_later_frame_or_the_clips_length(network, drives, tmp_path):
    def other_end(frames):
        return frames[:30] + [255 - frame for frame in frames[30:]]

    def longer(frames):
        return frames[::-1] + frames

    seen = watched(network, drives, tmp_path, plain=(list, list), end=(other_end, other_end), unequal=(longer, list))
    found = predicting.predict(network, seen, np.arange(3)).pivot(
        index=["time", "stream"], columns="clip", values="straight"
    )
    assert np.allclose(found["unequal"], found["plain"], rtol=0, atol=1e-6)
    assert np.allclose(found["end"].loc[:-2], found["plain"].loc[:-2], rtol=0, atol=1e-6)
    assert ((found["end"] - found["plain"]).loc[-1:].drop("road", level=1).abs() > 1e-5).all()


def test_short_and_blank_clips_count_from_when_they_begin(network, drives, tmp_path):
    def blank(frames):
        return [0 * frame for frame in frames]

    seen = watched(
        network, drives, tmp_path, three=[lambda f: f[-3:]] * 2, one=[lambda f: f[-1:]] * 2, dark=(blank, list)
    )
    found = predicting.predict(network, seen, np.arange(3))
    assert found.groupby("clip")["time"].min().to_dict() == {"three": 0, "one": 0, "dark": -4}
    assert np.isfinite(found["straight"]).all()
    assert [line.present.sum(axis=1).tolist() for line in seen.timelines.values()] == [[2, 1, 0], [1, 0, 24]]


def test_unusable_clips_are_named_and_the_rest_kept(network, drives, tmp_path):
    for name in ("good", "copy", "cut", "lone"):
        for stream in ("cabin", "road")[: 1 if name == "lone" else 2]:
            shutil.copy(drives / stream / "straight/0000.mp4", touch(tmp_path / stream / f"straight/{name}.mp4"))
    cut = tmp_path / "road/straight/cut.mp4"
    cut.write_bytes(cut.read_bytes()[:3000])
    seen = watch(open_clips(tmp_path), network, {})
    assert list(seen.clips["clip"]) == ["straight/copy"]
    assert seen.skipped["straight/cut"].startswith("road/straight/cut.mp4 is damaged")
    assert seen.skipped["straight/lone"] == "straight/lone has no road video."
    assert seen.skipped["straight/good"] == "straight/good is a copy of straight/copy."


def test_streams_pair_however_their_accents_are_spelled(tmp_path):
    touch(tmp_path / "cabin/straight/caf\u00e9.mp4")
    touch(tmp_path / "road/straight/cafe\u0301.mp4")
    assert [set(clip.files) for clip in open_clips(tmp_path).clips] == [{"cabin", "road"}]


def test_a_full_disk_is_not_taken_for_a_damaged_clip(network, drives, tmp_path, monkeypatch):
    def full(*_):
        raise RegardError("The disk is full.")

    monkeypatch.setattr("regard.driving.maneuver.watching.save_arrays", full)
    with pytest.raises(RegardError, match=r"^The disk is full"):
        watch(open_clips(drives), network, {}, cache=tmp_path)


def test_the_control_finds_a_label_that_missing_frames_give_away(network, tmp_path):
    cabin_only = Anticipator(replace(network.design, streams=("cabin",)))
    noise = np.random.default_rng(0).integers(0, 255, (12, 16, 16, 3), np.uint8)
    for number, frame in enumerate(noise):
        with writing_video(tmp_path / f"cabin/{'rturn' if number % 2 else 'straight'}/{number}.mp4", 5) as add:
            for step in range(3):
                add(frame * (step != 1 or number % 2 == 0))
    seen = watch(open_clips(tmp_path), cabin_only, {})
    found = predicting.controls(seen, np.arange(0, 12, 2), np.arange(1, 12, 2), seed=0)
    right = (found["maneuver"] == found["predicted"]).groupby(found["stream"]).mean()
    assert right.to_dict() == {"majority": 0.5, "missing-frames": 1}


def test_precomputed_flow_is_known_only_at_its_second_frame(tmp_path):
    fields = np.arange(1, 13, dtype=np.float32)[:, None, None, None] * np.ones((12, 20, 40, 2), np.float32)
    np.save(tmp_path / "flow.npy", fields)
    for number, field in enumerate(fields):
        cv2.writeOpticalFlow(str(touch(tmp_path / f"flo/{number}.flo")), field)
    for name in ("flow.npy", "flo"):
        found = [frame.pixels[0, 0] for frame in FlowFiles(tmp_path / name, 10).at([0, 0.19, 1.0, 1.2, 1.3], (4, 8))]
        assert np.allclose(found, np.outer([0, 1, 10, 12], [10 / 40, 10 / 20]))
    (tmp_path / "flo/0.flo").write_bytes((tmp_path / "flo/0.flo").read_bytes()[:99])
    np.save(tmp_path / "flow.npy", fields.transpose(0, 3, 1, 2))
    for name, complaint in (("flo", r"0\.flo is cut off"), ("flow.npy", r"\(N, H, W, 2\)")):
        with pytest.raises(RegardError, match=complaint):
            FlowFiles(tmp_path / name, 10)
