from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard.errors import RegardError
from regard.gaze import IVT, detect_fixations, read_fixations
from regard.gaze.ivt import velocities

POSITION = ["x", "y"]


@pytest.mark.parametrize("rate", [30, 60, 250, 500, 1200])
def test_finds_each_stop_at_any_rate(recording, screen, stops, rate):
    found = read_fixations(recording(rate), **screen)
    np.testing.assert_allclose(found.table[POSITION], stops, atol=1)
    np.testing.assert_allclose(found.table["start_ms"], [0, 340, 680], atol=20 + 2000 / rate)
    assert found.quality["rate_hz"][0] == pytest.approx(rate, rel=0.01)


def test_recording_that_ends_during_a_fixation_keeps_it(recording, screen):
    last = read_fixations(recording(), **screen).table.iloc[-1]
    assert last["start_ms"] + last["duration_ms"] == pytest.approx(980)


@pytest.mark.parametrize(
    ("heading", "scale"), [("time_us", 1e3), ("Time [µs]", 1e3), ("time (s)", 1e-3), ("time", 1e6)]
)
def test_time_units_give_the_same_fixations(recording, screen, heading, scale):
    samples = recording()
    scaled = samples.assign(time_ms=samples["time_ms"] * scale).rename(columns={"time_ms": heading})
    pd.testing.assert_frame_equal(read_fixations(scaled, **screen).table, read_fixations(samples, **screen).table)


def test_a_heading_with_the_wrong_unit_is_refused(recording, screen):
    with pytest.raises(RegardError, match="cannot be right"):
        read_fixations(recording().rename(columns={"time_ms": "time_s"}), **screen)


@pytest.mark.filterwarnings("error")
def test_2000_hz_with_each_timestamp_twice(recording, screen):
    samples = recording(2000)
    found = read_fixations(samples.assign(time_ms=samples["time_ms"] // 1), **screen)
    pd.testing.assert_frame_equal(found.table, read_fixations(samples, **screen).table, atol=0.01)
    assert found.quality["rate_hz"][0] == pytest.approx(2000, rel=0.01)


def test_one_eye_missing_for_longer_leaves_the_good_eye(recording, screen):
    samples = recording()
    eyes = pd.DataFrame({"time_ms": samples["time_ms"]})
    for eye, offset in (("left", -15), ("right", 15)):
        eyes[f"{eye}_x"], eyes[f"{eye}_y"] = samples["x"] + offset, samples["y"]
    eyes.loc[50:59, ["right_x", "right_y"]] = np.nan
    eyes.loc[50:64, ["left_x", "left_y"]] = np.nan
    eyes.loc[200:280, ["left_x", "left_y"]] = 0  # far too long to fill in
    found = read_fixations(eyes, **screen)
    pd.testing.assert_frame_equal(found.table, read_fixations(samples, **screen).table, atol=0.1)
    assert found.quality["lost_samples"][0] == 10
    assert read_fixations(eyes, eye="right", **screen).table["x"][0] == pytest.approx(215, abs=0.2)


@pytest.mark.parametrize("lost", ["", "NaN", ".", "0"])
def test_lost_samples_however_written(tmp_path, recording, screen, stops, lost):
    samples = recording().astype(object)
    samples.loc[[*range(40, 50), *range(380, 440)], POSITION] = lost
    samples.to_csv(tmp_path / "lost.csv", index=False)
    found = read_fixations(tmp_path / "lost.csv", **screen)
    # The 20 ms gap is filled, and the 120 ms gap splits the last stop.
    np.testing.assert_allclose(found.table[POSITION], stops[[0, 1, 2, 2]], atol=1)
    assert found.table["duration_ms"].tolist() == [292, 274, 62, 100]
    assert found.quality["lost_samples"][0] == 70


def test_viewers_rows_may_alternate_and_clocks_may_restart(recording, screen, stops):
    both = pd.concat([recording().assign(viewer="a"), recording().assign(viewer="b")]).sort_values("time_ms")
    assert read_fixations(both, **screen).quality["fixations"].tolist() == [3, 3]
    twice = read_fixations(pd.concat([recording()] * 2), **screen).table
    np.testing.assert_allclose(twice[POSITION], np.tile(stops, (2, 1)), atol=1)


def test_velocity_is_in_degrees_per_second():
    time = np.arange(100) * 4.0
    np.testing.assert_allclose(velocities(time, time * 0.03, time * 0.04, 4.0, IVT()), 50)


@given(st.integers(1, 60), st.sampled_from([1, 3, 9]), st.sampled_from([1, 2, 7, 20]))
def test_the_size_of_the_blocks_changes_nothing(block, median_samples, window_ms):
    x, y = np.random.default_rng(block).normal(0, 0.02 * window_ms**0.5, (2, 300)).cumsum(axis=1)
    ivt = IVT(median_samples=median_samples, window_ms=window_ms, merge_deg=0, min_duration_ms=0, settle_ms=0)
    whole = detect_fixations(np.arange(300), x, y, ivt=ivt)
    with patch("regard.gaze.ivt._SAMPLES_AT_ONCE", block):
        pd.testing.assert_frame_equal(detect_fixations(np.arange(300), x, y, ivt=ivt), whole)
    assert len(whole) > 1


def test_merging_and_minimum_duration():
    time, still = np.arange(400.0), np.zeros(400)
    nudged = np.where(time < 200, 0, 0.4)  # fast, but within half a degree
    sharp = {"window_ms": 2, "settle_ms": 0}
    assert detect_fixations(time, nudged, still, ivt=IVT(**sharp))["duration_ms"].tolist() == [400]
    assert len(detect_fixations(time, nudged, still, ivt=IVT(merge_deg=0.3, **sharp))) == 2
    glance = np.where((time > 180) & (time < 230), 5.0, 0)
    assert len(detect_fixations(time, glance, still, ivt=IVT(merge_ms=0, **sharp))) == 2
    assert len(detect_fixations(time, glance, still, ivt=IVT(min_duration_ms=40, **sharp))) == 3


@given(st.lists(st.tuples(st.integers(1, 90), st.sampled_from([0, 0.3, 5, np.nan])), max_size=12), st.integers(1, 20))
def test_fixations_are_ordered_apart_and_long_enough(stretches, step):
    x = np.array([value for length, value in stretches for _ in range(length)], float)
    found = detect_fixations(np.arange(len(x)) * step, x, x)
    start, end = found["start_ms"].to_numpy(), (found["start_ms"] + found["duration_ms"]).to_numpy()
    assert np.isfinite(found).all(axis=None)
    assert (end - start > 59.99).all() and (start[1:] >= end[:-1]).all() and (end <= len(x) * step + 1e-6).all()


def test_agreement_with_a_human_coder_on_lund(real_data, screen):
    ours, coder = [], []
    for file in sorted((real_data / "lund2013").glob("*.csv")):
        samples, found = pd.read_csv(file), read_fixations(file, **screen)
        start, time = found.table["start_ms"].to_numpy(), samples[["time_ms"]].to_numpy()
        ours += [*((time >= start) & (time < start + found.table["duration_ms"].to_numpy())).any(axis=1)]
        coder += list(samples["label_mn"] == 1)
        assert found.quality["rate_hz"][0] == pytest.approx(200 if "UH47" in file.name else 500, rel=0.01)
    chance = np.mean(ours) * np.mean(coder) + (1 - np.mean(ours)) * (1 - np.mean(coder))
    assert (np.equal(ours, coder).mean() - chance) / (1 - chance) >= 0.83
