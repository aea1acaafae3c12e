"""How fast the light model follows a drive, how it compares with the paper's, and its memory over an hour.

python benchmarks/maneuver_speed.py MODEL [--hour]. MODEL is any fit of both streams; its weights do not matter.
"""

import argparse
import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import av
import torch
from harness import best_time, data_folder, print_machine, print_rows, run_measured

import regard
from regard.data.video import open_video
from regard.data.video_writer import writing_video
from regard.driving.maneuver.design import PRESETS
from regard.driving.maneuver.follower import Follower
from regard.driving.maneuver.network import Anticipator
from regard.driving.maneuver.senses import frames_at

BRAIN4CARS = {"cabin": ((1088, 1920), 25), "road": ((480, 720), 30)}
SMALL = {"cabin": ((180, 320), 10), "road": ((180, 320), 10)}


def drive(folder, cameras, seconds):
    """The motorway clip at each camera's size and rate, repeated without encoding it again."""
    paths = {}
    for name, (size, fps) in cameras.items():
        once, paths[name] = folder / f"{name}-once.mp4", folder / f"{name}-{seconds}.mp4"
        with writing_video(once, fps) as add:
            for frame in open_video(data_folder("driving/motorway.mp4")).at((n / fps for n in range(6 * fps)), size):
                add(frame.pixels)
        with av.open(str(paths[name]), "w") as long:
            for start in range(0, seconds, 6):
                with av.open(str(once)) as short:
                    stream = long.streams[0] if start else long.add_stream_from_template(short.streams[0])
                    for packet in filter(lambda packet: packet.size, short.demux()):
                        shift = int(start / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        long.mux(packet)
    return paths


def real_time(model, folder):
    rows = []
    for seconds in (12, 120):
        paths = drive(folder, BRAIN4CARS, seconds)
        follow = partial(regard.follow_maneuvers, model, folder / "run", **paths, overwrite=True)
        timed = [best_time(partial(follow, video=video), 2 if seconds < 60 else 1) for video in (False, True)]
        words = ["drive", "maneuver", "run", model, "--cabin", paths["cabin"], "--road", paths["road"]]
        command = run_measured([sys.executable, "-m", "regard", *words, "-o", folder / "run", "--overwrite"])[0]
        rows.append((seconds, *(seconds / each for each in (*timed, command["seconds"]))))
    headings = ["Seconds of video", "Python, table alone", "Python, with video", "Command line, with video"]
    print_rows("Times as fast as real time", headings, rows)
    return paths


def one_prediction(paths):
    seconds = {}
    for name, preset in PRESETS.items():
        follower = Follower(Anticipator(preset.design), BRAIN4CARS["road"][1])
        times = [step / preset.design.rate for step in range(30)]
        steps = zip(*(list(frames_at(open_video(path), times)) for path in paths.values()), strict=True)
        frames = (dict(zip(paths, step, strict=True)) for step in steps)
        seconds[name] = best_time(lambda: follower.step(next(frames)), 30 if name == "light" else 3)  # noqa: B023
    rows = [(name, 1000 * each, each / seconds["light"]) for name, each in seconds.items()]
    print_rows("One prediction from decoded frames, flow included", ["Preset", "ms", "Times the light's"], rows)


def memory(model, folder):
    rows, minute = [], 60 * PRESETS["light"].design.rate

    def note(done, total):
        if done in (minute, 6 * minute, 30 * minute, total):
            rows.append((done // minute, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10))

    regard.follow_maneuvers(model, folder / "run", **drive(folder, SMALL, 3600), progress=note)
    print_rows("Peak memory, with the annotated video", ["Minutes followed", "MB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--hour", action="store_true", help="measure the memory instead (Linux)")
    args = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        if args.hour:
            memory(args.model, Path(scratch))
        else:
            one_prediction(real_time(args.model, Path(scratch)))
