import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from regard.gaze import open_gaze

SCREEN = ["--screen-px", "1024x768", "--screen-mm", "380x300", "--distance-mm", "670"]


def pngs(folder):
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.png"))


def test_samples_to_fixations_to_a_heatmap(tmp_path, gaze_command, recording, stops):
    raw, out = tmp_path / "raw.csv", tmp_path / "fixations.csv"
    recording().to_csv(raw, index=False)
    status, printed = gaze_command("fixations", raw, *SCREEN, "-o", out)
    assert status == 0 and "0.0% of 490" in printed
    table = pd.read_csv(out)
    assert list(table)[:6] == ["image", "viewer", "x", "y", "start_ms", "duration_ms"]
    np.testing.assert_allclose(table[["x", "y"]], stops, atol=1)
    assert "--overwrite" in gaze_command("fixations", raw, *SCREEN, "-o", out)[1]
    assert "being read" in gaze_command("fixations", raw, *SCREEN, "-o", raw, "--overwrite")[1]
    status, printed = gaze_command("heatmaps", out, "-o", tmp_path / "maps")
    assert status == 0 and "Sigma is 63 px" in printed
    assert Image.open(tmp_path / "maps/raw.png").size == (1024, 768)


def test_heatmaps_need_no_options_and_state_their_sigma(tmp_path, gaze_command, study):
    out = tmp_path / "out"
    status, printed = gaze_command("heatmaps", study / "fixations.csv", "-o", out)
    assert status == 0 and "from the default" in printed
    drawn = open_gaze(study)["p4.png"]
    np.testing.assert_allclose(np.asarray(Image.open(out / "p4.png")), 255 * drawn / drawn.max(), atol=0.51)
    result = (out / "result.json").read_text()
    assert json.loads(result)["settings"]["sigma_px"] == pytest.approx(75 * 80 / 1080)
    assert str(tmp_path) not in result
    assert gaze_command("heatmaps", study, "-o", out)[0] == 1
    assert gaze_command("heatmaps", study, "-o", out, "--overwrite", "--sigma-px", "0")[0] == 1
    assert len(pngs(out)) == 12
    assert gaze_command("heatmaps", study, "-o", out, "--overwrite", "--by", "viewer")[0] == 0
    assert len(pngs(out)) == 48 and pngs(out)[0] == "p0/a.png"


@pytest.mark.parametrize(
    ("by", "draw", "count", "mode"),
    [("fixation", "heatmap", 240, "L"), ("image", "overlay", 12, "RGB"), ("viewer", "scanpath", 48, "RGB")],
)
def test_other_pictures(tmp_path, gaze_command, study, by, draw, count, mode):
    assert gaze_command("heatmaps", study, "-o", tmp_path / "out", "--by", by, "--draw", draw)[0] == 0
    files = pngs(tmp_path / "out")
    first = Image.open(tmp_path / "out" / files[0])
    assert (len(files), first.mode, first.size) == (count, mode, (120, 80))


def test_heatmaps_never_replace_the_photos(gaze_command, study):
    before = (study / "images/p0.png").read_bytes()
    status, printed = gaze_command("heatmaps", study, "-o", study / "images", "--overwrite")
    assert status == 1 and "replace the photos" in printed
    assert (study / "images/p0.png").read_bytes() == before


def test_names_from_the_file_stay_inside_the_output(tmp_path, gaze_command):
    names = ["../up.jpg", "C:\\stimuli\\a.jpg", "b.jpg", "b.png"]
    pd.DataFrame({"image": names, "x": 5, "y": 5, "duration_ms": 90}).to_csv(tmp_path / "gaze.csv", index=False)
    assert "--image-px" in gaze_command("heatmaps", tmp_path / "gaze.csv", "-o", tmp_path / "out")[1]
    assert gaze_command("heatmaps", tmp_path / "gaze.csv", "-o", tmp_path / "out", "--image-px", "20x10")[0] == 0
    assert pngs(tmp_path) == ["out/C_/stimuli/a.png", "out/b.jpg.png", "out/b.png.png", "out/up.png"]


@pytest.mark.parametrize("ready_made", [False, True])
def test_compare(tmp_path, gaze_command, study, ready_made):
    gaze_command("heatmaps", study, "-o", tmp_path / "maps")
    np.save(tmp_path / "flat.npy", np.ones((12, 8, 12)))
    maps = ["--maps", f"same={tmp_path / 'maps'}", "--maps", tmp_path / "flat.npy"]
    status, printed = gaze_command("compare", tmp_path / "maps" if ready_made else study, *maps, "-o", tmp_path / "out")
    assert status == 0 and "flat is no closer to people than the mean map" in printed
    summary = pd.read_csv(tmp_path / "out/summary.csv", index_col="method")
    assert list(summary.index) == ["same", "flat", "mean map", "other viewers"][: 4 - ready_made]
    assert summary["cc"]["same"] > 0.999 and summary["nss"].isna().all() == ready_made


def test_gaze_imports_no_torch(tmp_path, study):
    code = "import sys; from regard.cli import app; app(standalone_mode=False); print('torch' in sys.modules)"
    command = [sys.executable, "-c", code, "gaze", "heatmaps", study, "-o", tmp_path / "out"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("False\n")
