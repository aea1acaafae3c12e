"""The light cabin stream on videos drawn from Brain4Cars' real face landmarks, beside its controls.

python benchmarks/maneuver_faces.py WORK [--cluttered]. A stopped run continues.
"""

import argparse
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from harness import data_folder, print_rows
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import regard
from regard.data.video import open_video
from regard.data.video_writer import writing_video
from regard.driving.maneuver.labels import MANEUVERS, label_of
from regard.stats.intervals import estimate_accuracy

SIZE, FPS, SPAN = (272, 480), 30, 145  # a quarter of the camera's size; the frames that the model's window spans
LINES = [(0, 17), (17, 22), (22, 27), (27, 31), (31, 36)]
LOOPS = [(36, 42), (42, 48), (48, 60)]
DESIGN_FOLDS = (0, 1, 2)  # the light model was designed on these folds' recordings alone


def face(landmarks, ground):
    """A frame without tracking is blank."""
    if landmarks[0, 0] == landmarks[0, 1] == -1:
        return np.zeros(SIZE, np.uint8)
    frame, points = ground.copy(), landmarks.astype(np.int32) * 4  # in sixteenths of our pixels
    cv2.fillConvexPoly(frame, cv2.convexHull(points), 110, cv2.LINE_AA, 4)
    for closed, parts in ((False, LINES), (True, LOOPS)):
        cv2.polylines(frame, [points[start:stop] for start, stop in parts], closed, 255, 2, cv2.LINE_AA, 4)
    return frame


def draw(clips, tracks, root, cluttered):
    grounds = [np.zeros(SIZE, np.uint8)]
    if cluttered:
        grounds = [
            cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)
            for frame in open_video(data_folder("driving/motorway.mp4")).frames(None, SIZE)
        ]
    for number, clip in enumerate(clips.itertuples()):
        path = root / "face_camera" / clip.maneuver / clip.clip / f"video_{clip.clip}.avi"
        if not path.exists():
            start = np.random.default_rng(number).integers(max(1, len(grounds) - clip.n_frames))
            with writing_video(path, FPS) as add:
                for at, landmarks in enumerate(islice(tracks[clip.offset :], clip.n_frames)):
                    add(face(landmarks, grounds[(start + at) % len(grounds)]))


def forest_inputs(clips, tracks, angles):
    """What each random forest sees, from the last 145 frames, of which missing ones repeat their neighbor."""
    frames = clips["n_frames"].to_numpy()[:, None] + np.arange(-SPAN, 0)
    rows = clips["offset"].to_numpy()[:, None] + frames.clip(0)
    present = (frames >= 0) & (tracks[rows, 0] != -1).any(axis=2)
    held = np.maximum.accumulate(np.where(present, np.arange(SPAN), present.argmax(axis=1)[:, None]), axis=1)
    pose = np.nan_to_num(angles[np.take_along_axis(rows, held, axis=1)].astype(float))[:, ::6]
    moved = pose - np.median(pose, axis=1, keepdims=True)
    extremes = [find(span, axis=1) for span in (moved, moved[:, -10:]) for find in (np.min, np.max)]
    return present.all(axis=1), {
        "Random forest on head angles": np.hstack([pose.reshape(len(pose), -1), *extremes, pose.std(1), pose.mean(1)]),
        "Random forest on the clip's length": clips[["n_frames"]],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cluttered", action="store_true", help="draw the faces over a moving motorway video")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    data, ground = data_folder("brain4cars"), "cluttered" if args.cluttered else "plain"
    clips, arrays = pd.read_csv(data / "clips.csv"), dict(np.load(data / "face_tracks.npz"))
    draw(clips, arrays["landmarks"], args.work / ground, args.cluttered)
    out = args.work / f"fitted-{ground}-{args.seed}"
    if not (out / "result.json").exists():
        regard.fit_maneuvers(args.work / ground, out, seed=args.seed)
    summary = pd.read_csv(out / "summary.csv").query("stream == 'cabin' or time == 0")
    print_rows("Five grouped folds", summary.columns, summary.round(3).astype(str).to_numpy())

    last = pd.read_csv(out / "predictions.csv").query("stream == 'cabin' and time == 0").set_index("clip")
    last = last.loc[clips["maneuver"] + "/" + clips["clip"]]
    truth, right = [MANEUVERS[label_of(name, "")] for name in clips["maneuver"]], last["maneuver"] == last["predicted"]
    whole, inputs = forest_inputs(clips, arrays["landmarks"], arrays["euler"])
    unseen = ~last["fold"].isin(DESIGN_FOLDS).to_numpy()
    cases = {
        "Cabin stream, folds not seen in its design": (right, unseen),
        "Cabin stream, clips with no missing frame": (right, whole),
        "Always straight, on those clips": (last["maneuver"] == "straight", whole),
    }
    for name, values in inputs.items():
        guesses = cross_val_predict(
            RandomForestClassifier(300, random_state=0), values, truth, cv=PredefinedSplit(last["fold"])
        )
        cases[name] = (last["maneuver"] == guesses, np.ones(len(last), bool))
        cases[f"{name}, folds not seen in the design"] = (cases[name][0], unseen)
    recordings = last["recording"].to_numpy()
    rows = [
        (name, kept.sum(), *(f"{value:.3f}" for value in estimate_accuracy([correct[kept]], recordings[kept])[:3]))
        for name, (correct, kept) in cases.items()
    ]
    print_rows("As the maneuver begins", ["", "clips", "accuracy", "low", "high"], rows)


if __name__ == "__main__":
    main()
