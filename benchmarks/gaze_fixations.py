"""I-VT against a human coder on the Lund recordings, and against pymovements for speed."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pymovements as pm
from harness import best_time, data_folder, print_machine

from regard.gaze import IVT, read_fixations

SCREEN = {"screen_px": (1024, 768), "screen_mm": (380, 300), "distance_mm": 670}
CHOSEN_ON = ("TL20", "UH27", "UL31")  # the recordings on which settle_ms was chosen
HOUR = 3_600_000


def kappa(first, second):
    chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return ((first == second).mean() - chance) / (1 - chance)


def in_fixation(samples, start, duration):
    time = samples["time_ms"].to_numpy()[:, None]
    return ((time >= np.asarray(start)) & (time < np.asarray(start + duration) - 1e-6)).any(axis=1)


def ours(samples, ivt=None):
    table = read_fixations(samples, ivt=ivt, **SCREEN).table
    return in_fixation(samples, table["start_ms"], table["duration_ms"])


def peer_fixations(samples):
    """Onsets and offsets only. Asking pymovements for the fixations' positions too makes it far slower."""
    screen = pm.Experiment(1024, 768, 38, 30, 67, origin="upper left", sampling_rate=1000)
    gaze = pm.gaze.from_pandas(samples, screen, time_column="time_ms", time_unit="ms", pixel_columns=["x", "y"])
    gaze.pix2deg()
    gaze.pos2vel("smooth")
    gaze.detect("ivt", velocity_threshold=30, minimum_duration=60)
    return gaze.events


def agreement(recordings):
    coded = {name: samples["label_mn"].to_numpy() == 1 for name, samples in recordings.items()}
    labels = {
        "defaults": {name: ours(samples) for name, samples in recordings.items()},
        "settle_ms=0": {name: ours(samples, IVT(settle_ms=0)) for name, samples in recordings.items()},
        "coder RA": {name: samples["label_ra"].to_numpy() == 1 for name, samples in recordings.items()},
    }
    sets = {"all": list(coded), "chosen on": CHOSEN_ON, "held out": [name for name in coded if name not in CHOSEN_ON]}
    table = {
        title: {
            who: kappa(*(np.concatenate([each[name] for name in names]) for each in (marks, coded)))
            for who, marks in labels.items()
        }
        for title, names in (sets | {name: [name] for name in coded}).items()
    }
    print("Cohen's kappa against coder MN, over samples", pd.DataFrame(table).T.round(3), sep="\n")


def simulated_hours(recordings, hours):
    """The recordings end to end, interpolated to 1000 Hz and repeated."""
    samples = pd.concat(recordings.values())
    samples = samples[(samples["x"] != 0) | (samples["y"] != 0)]
    grid = np.arange(0, len(samples), 0.5)
    count = round(HOUR * hours)
    tracks = {axis: np.resize(np.interp(grid, np.arange(len(samples)), samples[axis]), count) for axis in "xy"}
    return pd.DataFrame({"time_ms": np.arange(count), **tracks}).round(2)


def speed(recordings):
    hour = simulated_hours(recordings, 1)
    peer = best_time(lambda: peer_fixations(hour))
    own = best_time(lambda: read_fixations(hour, **SCREEN))
    print(f"An hour at 1000 Hz, in memory: regard {own:.2f} s, pymovements {peer:.2f} s, {peer / own:.1f}x")
    with tempfile.TemporaryDirectory() as folder:
        hour.to_csv(Path(folder, "hour.csv"), index=False)
        print(f"  from a CSV file: {best_time(lambda: read_fixations(Path(folder, 'hour.csv'), **SCREEN), 2):.2f} s")
    for hours in (1, 10):
        samples = simulated_hours(recordings, hours)
        tracemalloc.start()
        seconds = best_time(lambda samples=samples: read_fixations(samples, **SCREEN), 1)
        print(f"  regard on {hours} h: {seconds:.1f} s, peak {tracemalloc.get_traced_memory()[1] / 2**30:.2f} GiB")
        tracemalloc.stop()


if __name__ == "__main__":
    print_machine()
    lund = {file.name[:4]: pd.read_csv(file) for file in sorted(data_folder("lund2013").glob("*.csv"))}
    agreement(lund)
    speed(lund)
