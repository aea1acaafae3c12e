from itertools import product

import numpy as np
import pandas as pd
import pytest

from regard.gaze import discriminative_parts
from regard.workflows.gaze import analyze_parts


def test_discriminative_part_matches_counting_every_pair_of_images():
    random, parts = np.random.default_rng(0), np.repeat(["head", "wing", "leg"], 4)
    for _ in range(10):
        marks = {name: random.random((7, 12)) < random.random(12) for name in "ab"}
        differing = pd.Series(sum(first != second for first, second in product(*marks.values()))).groupby(parts).sum()
        attributes = pd.concat(
            pd.DataFrame({"class": name, "part": parts, "attribute": range(12), "share": rows.mean(axis=0)})
            for name, rows in marks.items()
        )
        assert differing[discriminative_parts(attributes, [("a", "b")])["part"][0]] == differing.max()


def test_parts_command(tmp_path, gaze_command):
    files = {
        "gaze": "image,x,y,duration_ms\na.jpg,12,9,300\na.jpg,88,50,100\nb.jpg,50,52,100\nb.jpg,80,50,150\n",
        "parts": "image,class,part,x,y,visible\n"
        "a,crow,head,10,10,1\na,crow,wing,90,50,1\nb,rook,head,40,40,1\nb,rook,wing,90,50,1\nb,rook,leg,50,52,0\n",
        "attributes": "class,part,attribute,share\n"
        "crow,head,grey,0\nrook,head,grey,0.9\ncrow,wing,dark,1\nrook,wing,dark,1\n",
        "pairs": "first,second\ncrow,rook\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    options = [f"--{name}={tmp_path / name}.csv" for name in list(files)[1:]]
    status, printed = gaze_command("parts", tmp_path / "gaze.csv", *options, "-o", tmp_path / "out")
    assert status == 0, printed
    dwell = pd.read_csv(tmp_path / "out/dwell.csv")
    assert dwell[["part", "share"]].to_numpy().tolist() == [
        ["head", 0.75],
        ["wing", 0.25],
        ["head", 0.4],
        ["wing", 0.6],
    ]
    assert pd.read_csv(tmp_path / "out/hits.csv")["hit_rate"].tolist() == [0.5, 1, 1, 1]


def test_real_cub_parts(real_data, tmp_path):
    (tmp_path / "pairs.csv").write_text("first,second\n5,6\n009.Brewer_Blackbird,11\n")
    result = analyze_parts(real_data / "cub/gha/Fixation_run2.txt", real_data / "cub", pairs=tmp_path / "pairs.csv")
    assert set(result.shares["part"]) == {"head", "beak", "breast", "belly", "back", "wing", "leg", "tail"}
    assert (result.shares["part"][0], result.shares["share"].sum()) == ("head", pytest.approx(1))
    assert len(result.targets) == 4 and result.hits["hit_rate"].is_monotonic_increasing
