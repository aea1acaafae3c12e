"""Simulated gaze, and the command line run in this process."""

import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image


@pytest.fixture
def screen():
    return {"screen_px": (1024, 768), "screen_mm": (380, 300), "distance_mm": 670}


@pytest.fixture
def stops():
    return np.array([[200.0, 150.0], [700.0, 200.0], [512.5, 600.0]])


@pytest.fixture
def recording(stops):
    """Makes a simulated recording: 300 ms at each stop, with 40 ms saccades between. It ends during a fixation."""

    def make(rate=500):
        time = np.arange(0, 980, 1000 / rate)
        knots = [0, 300, 340, 640, 680, 980]
        x, y = (np.interp(time, knots, axis.repeat(2)) for axis in stops.T)
        noise = np.random.default_rng(0).normal(0, 0.3, (2, len(time)))
        return pd.DataFrame({"time_ms": time, "x": x + noise[0], "y": y + noise[1]}).round(2)

    return make


@pytest.fixture
def study(tmp_path):
    """A folder with images/ (12 photos of 120x80 px) and fixations.csv: four simulated viewers on each photo's spot."""
    random, rows = np.random.default_rng(0), []
    (tmp_path / "study" / "images").mkdir(parents=True)
    for number in range(12):
        Image.fromarray(random.integers(0, 255, (80, 120, 3), np.uint8)).save(tmp_path / f"study/images/p{number}.png")
        spot = random.uniform((30, 20), (90, 60))
        for viewer in "abcd":
            rows += [(f"p{number}.png", viewer, *random.normal(spot, 4), random.integers(100, 400)) for _ in range(5)]
    table = pd.DataFrame(rows, columns=["image", "viewer", "x", "y", "duration_ms"])
    table.round(1).to_csv(tmp_path / "study" / "fixations.csv", index=False)
    return tmp_path / "study"


@pytest.fixture
def gaze_command(monkeypatch, capsys):
    """Runs `regard gaze ...` and returns its exit status and all that it printed."""
    from regard.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["regard", "gaze", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run
