"""Input past a limit is refused from its size or header. The large files here are sparse, or only claim to be large."""

import io
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.lib import format as npy
from study import kit

from regard.data import spreadsheets, text_files, video
from regard.data.labels import read_class_names
from regard.data.layouts import open_images
from regard.data.map_files import load_maps
from regard.data.video_writer import writing_video
from regard.errors import RegardError
from regard.gaze import open_gaze, read_fixations
from regard.reader.opening import open_study
from regard.study.analysis.tables import Columns, read_trial_table
from regard.study.design_file import read_design
from regard.study.stimuli import read_stimuli
from regard.study.yaml_file import read_yaml


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def text(path, content):
    path.write_text(content)
    return path


def header(*shape):
    buffer = io.BytesIO()
    npy.write_array_header_1_0(buffer, {"descr": "|u1", "fortran_order": False, "shape": shape})
    return buffer.getvalue()


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def claimed_photo(path, side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">2I5B", side, side, 8, 0, 0, 0, 0)) + chunk(b"IDAT")
    )
    return path


def ragged_maps(path, shape):
    ids = io.BytesIO()
    np.save(ids, ["a"])
    return archive(path, {"ids.npy": ids.getvalue(), "maps/0.npy": header(*shape)})


def stray_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD5000"] = "path", "oops"
    book.save(path)
    return path


def map_folder(folder, *shape):
    sparse(folder / "a.npy", 128 + int(np.prod(shape)), header(*shape))
    return folder


LAUGHS = "a0: &a0 [ha, ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}*a{n}]\n" for n in range(12))
CHAIN = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(30))
CASES = {
    "120 megapixels": lambda at: open_images(claimed_photo(at / "a.png", 11_000)).load(0),
    "4,096 MiB": lambda at: open_images(sparse(at / "a.csv", 4 * 2**30 + 1)),
    "64 MiB": lambda at: read_class_names(sparse(at / "a.txt", 64 * 2**20 + 1)),
    "100 MiB": lambda at: open_images(sparse(at / "a.xlsx", 100 * 2**20 + 1)),
    "XFD5000.*50,000,000 cells": lambda at: open_images(stray_cell(at / "a.xlsx")),
    "20,000 columns": lambda at: open_images(text(at / "a.csv", "path" + ",c" * 20_000)),
    "128 GiB": lambda at: open_images(archive(at / "a.npz", {"images.npy": header(2**20, 1024, 1024)})),
    "a.npy .*360,000,000 values": lambda at: load_maps(sparse(at / "a.npy", 2**30, header(1, 20_000, 20_000))),
    "a.npz .*360,000,000 values": lambda at: load_maps(archive(at / "a.npz", {"maps.npy": header(1, 20_000, 20_000)})),
    "b.npz .*360,000,000 values": lambda at: load_maps(ragged_maps(at / "b.npz", (20_000, 20_000)))[0],
    "4 GiB at once": lambda at: load_maps(map_folder(at, 5000, 1024, 1024))[0],
    "256 KiB": lambda at: read_design(sparse(at / "a.yaml", 256 * 2**10 + 1)),
    "Line 1 .*20 levels": lambda at: read_design(text(at / "a.yaml", "a: " + "[" * 20 + "]" * 20)),
    "Line 2 .*20 levels": lambda at: read_design(text(at / "a.yaml", "title: T\npages: &own [*own]")),
    "Line 20 .*20 levels": lambda at: read_design(text(at / "a.yaml", CHAIN)),
    "aliases that expand": lambda at: read_design(text(at / "a.yaml", LAUGHS)),
}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("message", CASES)
def test_a_limit_is_named_before_memory_is_spent(message, tmp_path):
    tracemalloc.start()
    try:
        with pytest.raises(RegardError, match=message):
            CASES[message](tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 32 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_before_they_are_parsed(end, tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_LINES", 4)
    lines = ["x,y,duration_ms", "5,5,90", "6,6,90", "7,7,90"]
    (tmp_path / "a.csv").write_text(end.join([*lines, ""]), newline="")
    assert len(read_fixations(tmp_path / "a.csv")) == 3
    (tmp_path / "a.csv").write_text(end.join([*lines, "no number,5,90", ""]), newline="")
    with pytest.raises(RegardError, match="limit of 4 lines"):
        read_fixations(tmp_path / "a.csv")


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(RegardError, match="unpacks to over the limit"):
        open_images(archive(tmp_path / "a.xlsx", {"xl/sharedStrings.xml": bytes(2**20 + 1)}))


def test_aliases_and_nesting_within_the_limits_are_read(tmp_path):
    content, _ = read_yaml(text(tmp_path / "a.yaml", "a: &scale [low, high]\nb: *scale\nc: " + "[" * 19 + "]" * 19))
    assert content["a"] == content["b"] == ["low", "high"]


def test_a_videos_size_and_rate(tmp_path, monkeypatch):
    with writing_video(tmp_path / "a.mp4", 5) as add:
        add(np.zeros((32, 48), np.uint8))
    monkeypatch.setattr(video, "MAX_FRAME_PIXELS", 32 * 48 - 1)
    with pytest.raises(RegardError, match="frames of 48x32, over the limit"):
        video.open_video(tmp_path / "a.mp4")
    claimed_photo(tmp_path / "1.png", 8)
    with pytest.raises(RegardError, match="at most 1000 frames a second"):
        video.open_video(tmp_path, 1001)


def numbered(count):
    return [f"n{number}" for number in range(count)]


def designed(folder, **changes):
    return read_design(kit.write_design(folder, folder, **changes))


def stimuli(folder, count):
    rows = "".join(f"{image},test,a,b\n" for image in numbered(count))
    return read_stimuli(text(folder / "stimuli.csv", "image,set,label,predicted\n" + rows), designed(folder))


def analyzed(conditions):
    trials = pd.DataFrame({"participant": "p", "condition": numbered(conditions), "score": 1})
    return read_trial_table(trials, Columns(outcome="score"), "n0")


def offered(classes):
    answers = {"image": "a", "condition": ["control", "map"], "prediction": "n0", "response": "n0"}
    return open_study(pd.DataFrame(answers).assign(options="|".join(numbered(classes))))


LOOK = pd.DataFrame({"x": [5], "y": 5, "duration_ms": 90})
COUNTS = {
    "conditions.* at most 24": lambda at: designed(at, conditions={name: {} for name in numbered(25)}),
    "pages.* at most 200": lambda at: designed(at, pages=[kit.trials("predict", name=n) for n in numbered(201)]),
    "count.* 2000": lambda at: designed(at, pages=[kit.trials("predict", 2001)]),
    "from 1 to 50,000": lambda at: stimuli(at, 50_001),
    "101 different values, over the limit of 100": lambda _: analyzed(101),
    "51 classes, and the limit is 50": lambda _: offered(51),
    "11000x11000 px": lambda _: open_gaze(LOOK, image_px=(11_000, 11_000), sigma_px=9)[0],
}


@pytest.mark.parametrize("message", COUNTS)
def test_one_too_many(message, tmp_path):
    with pytest.raises(RegardError, match=message):
        COUNTS[message](tmp_path)
