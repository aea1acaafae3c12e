"""Short follow-ups to the tour's stops. Each uses what its stop left in the folder."""

from pathlib import Path

import pandas as pd
from PIL import Image

import regard
from regard.data.results import REPORT_FILE
from regard.data.seeds import stream
from regard.data.tables import write_table
from regard.workflows.demo_stops import PLAIN, SHAPES, Seen, Site

_SAMPLE_MS, _PX_PER_DEGREE, _TREMOR_PX, _SAMPLED_IMAGES = 4, 8, 0.05, 8


def _stills(video: Path, times: list[float]) -> list[Path]:
    from regard.data.video import open_video

    files = [video.parent.with_name(f"{video.parent.name}-{time:g}s.png") for time in times]
    for file, frame in zip(files, open_video(video).at(times), strict=True):
        Image.fromarray(frame.pixels).save(file)
    return files


def fixations(site: Site) -> Seen:
    from regard.workflows.gaze import save_fixations

    true = pd.read_csv(site.gaze)
    true = true[true["image"].isin(true["image"].unique()[:_SAMPLED_IMAGES])]
    samples = true.loc[true.index.repeat(true["duration_ms"] // _SAMPLE_MS), ["image", "viewer", "x", "y"]]
    samples[["x", "y"]] += stream(0, "tremor").normal(0, _TREMOR_PX, (len(samples), 2))
    samples["time_ms"] = _SAMPLE_MS * samples.groupby(["image", "viewer"]).cumcount().to_numpy()
    write_table(samples, raw := site / "simulated-samples.csv")
    out = site / "simulated-fixations.csv"
    found = save_fixations(raw, out, images=site / SHAPES, px_per_degree=_PX_PER_DEGREE, overwrite=True)
    source = f"{len(samples):,} raw samples of a simulated eye tracker, made from {len(true)} fixations"
    return Seen([f"I-VT finds {len(found)} fixations in {source}."], out)


def gaze_model(site: Site) -> Seen:
    info = site.run(regard.fit_gaze, site / SHAPES, site.gaze, out="gaze-model", size=128, **site.network)
    site.run(regard.predict_gaze, site / "gaze-model", site.shown_images(), out="predicted-gaze")
    finding = (
        f"A fitted gaze model's maps correlate {info['cc']:.2f} with the simulated gaze on test images, and the mean "
        f"map {info['baseline']['cc']:.2f}. These are its predictions for the images above."
    )
    return Seen([finding], site / "predicted-gaze", sorted((site / "predicted-gaze").rglob("*.png")))


def gain(site: Site) -> Seen:
    trained = site.run(regard.fit_gain, site / SHAPES, out="gain", size=32, epochs=3)
    learned, linear, mean = (row["error"] for row in trained.info["errors"])
    finding = (
        f"A learned fill (GAIN), trained for only three epochs, has a squared error of {learned:.4f} on removed "
        f"pixels of test images. The linear fill has {linear:.4f}, and the mean color {mean:.4f}."
    )
    return Seen([finding], site / "gain" / "errors.csv")


def lesson(site: Site) -> Seen:
    site.run(regard.find_concepts, site / PLAIN, site / SHAPES, out="concepts", concepts=8)
    teacher = regard.load_teacher(site / "concepts")
    kept, mistaken = teacher.classes[:2]
    labels = {image: teacher.model_label(image) for image in teacher.questions({}, 20)}
    answers = pd.DataFrame({"participant": "simulated", "image": list(labels), "label": list(labels.values())})
    answers["label"] = answers["label"].replace(mistaken, kept)
    person = site.run(regard.write_lessons, site / "concepts", answers, out="lesson").iloc[0]
    finding = (
        f"A simulated person who takes {mistaken} for {kept} agrees with the model on {person['agreement']:.0%} of "
        f"{person['answers']} questions, and gets a lesson of their own."
    )
    return Seen([finding], site / "lesson" / person["lesson"])


def reader_prediction(site: Site) -> Seen:
    maps = {name: site / "simulated-readers" / f"{name}.npz" for name in ("sharper", "noise")}
    first, *_ = site.run(regard.predict_reader, site / "reader", maps, out="reader-prediction").findings
    finding = f"For two sets of maps that the simulated people never saw: {first}"
    return Seen([finding], site / "reader-prediction" / REPORT_FILE)


def attention_video(site: Site) -> Seen:
    from regard.workflows.attend_run import VIDEO_FILE
    from regard.workflows.demo_streets import color_detector, write_streets

    frames, _ = write_streets(site / "new-streets", 10, seed=1)
    info = site.run(regard.run_attention, site / "attend", frames, out="attend-run", fps=1, detector=color_detector())
    video = site / "attend-run" / VIDEO_FILE
    return Seen([f"The model on new simulated streets. {info['findings'][0]}"], video, _stills(video, [0, 1, 2, 3]))


def maneuver_video(site: Site) -> Seen:
    from regard.workflows.maneuver_run import VIDEO_FILE

    drives = site.run(regard.write_drives, out="new-simulated-drives", per_class=1, seed=1)
    cameras = {name: drives / name / "left_turn" / "0000.mp4" for name in ("cabin", "road")}
    table = site.run(regard.follow_maneuvers, site / "maneuver", out="maneuver-run", **cameras)
    last = table.iloc[-1]
    finding = (
        f"On a new simulated drive that ends in a left turn, the model's last step gives that turn "
        f"{last['left_turn']:.0%}. It answers straight until a maneuver passes its threshold, and its last answer "
        f"is {last['predicted'].replace('_', ' ')}."
    )
    video = site / "maneuver-run" / VIDEO_FILE
    return Seen([finding], video, _stills(video, [1, 2, 3, 4.8]))
