import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from toys import save_photos

from regard.cli import main

CODE = """
from toys import small_cnn as build
def dark(images, targets): return -images
def blank(images, removed): return 0 * images
"""
BARE = ["--mean", "0.5", "--std", "0.2,0.2,0.2", "--size", "16", "--model-classes", "cat,dog,fox,owl"]


@pytest.fixture
def regard_(tmp_path, monkeypatch, capsys):
    """Runs the command line in a folder with model.py and photos/. Returns the exit status and all it printed."""
    save_photos(tmp_path / "photos", [f"{label}/{n}.png" for label in ("cat", "dog") for n in range(3)])
    (tmp_path / "model.py").write_text(CODE)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["regard", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def test_explain_then_audit(regard_):
    assert regard_("explain", "model.py:build", "photos", *BARE, "--methods", "cam", "-o", "maps")[0] == 0
    methods = ["--methods", "ixg-sq, dark=model.py:dark", "--maps", "saved=maps/cam.npz"]
    options = ["--imputer", "model.py:blank", "--fractions", "0.2,0.8", "--time-limit", "5m"]
    status, printed = regard_("audit", "model.py:build", "photos", *BARE, *methods, *options, "-o", "out")
    assert status == 0 and "report.html" in printed and "embeds example images" in printed
    assert {"ixg-sq", "dark", "saved", "center"} <= set(pd.read_csv("out/summary.csv")["method"])
    assert set(pd.read_csv("out/scores.csv")["fraction"]) == {0.2, 0.8}
    options = ["--methods", "cam", "--fractions", "0.2,0.8"]
    assert regard_("audit", "model.py:build", "photos", *BARE, *options, "-o", "other")[0] == 0
    status, printed = regard_("compare", "out", "other", "-o", "both")
    assert status == 0 and "cam against saved" in printed and "settings.imputer" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["photos"], "--mean and --std"),
        (["nowhere", *BARE], "no file or folder 'nowhere'"),
        (["photos", *BARE[:6]], "--model-classes"),
        (["photos", *BARE, "--fractions", "half"], "numbers separated by commas"),
        (["photos", *BARE, "--time-limit", "soon"], "90s, 10m or 2h"),
        (["photos", *BARE, "--maps", "m=absent.npy"], "absent.npy"),
        (["photos", *BARE, "--methods", "gradcm"], "Did you mean 'gradcam'"),
        (["photos", *BARE, "--device", "tpu"], "not available"),
        (["photos", *BARE, "--split", "test"], "names no splits"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(regard_, arguments, message):
    status, printed = regard_("audit", "model.py:build", *arguments, "-o", "out")
    assert status == 1 and message in printed and not Path("out").exists()


def test_ctrl_c_leaves_a_report(regard_, monkeypatch):
    save_photos(Path("many"), [f"{n}.png" for n in range(400)])
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    command = [
        sys.executable,
        "-m",
        "regard",
        "audit",
        "model.py:build",
        "many",
        *BARE,
        "--batch-size",
        "2",
        "-o",
        "out",
    ]
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and len(list(Path("out/.unfinished").glob("run-*.json"))) < 3:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    info = json.loads(Path("out/result.json").read_text())
    assert (process.returncode, info["status"], info["stopped_by"]) == (130, "partial", "Ctrl-C")
    assert len(pd.read_csv("out/images.csv")) == info["images"]["finished"] >= 2


def test_help_and_impute_load_nothing_heavy():
    code = (
        "import sys, regard.cli\n"
        "assert not {'torch', 'numpy', 'pandas'} & set(sys.modules)\n"
        "regard.impute, regard.load_audit\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("arguments", ["photos --methods gradcm", "nowhere", "photos --fractions half"])
def test_bad_arguments_are_refused_before_torch_loads(regard_, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "regard", "audit", "model.py:build", *arguments.split()]
    printed = subprocess.run([*command, "-o", "out"], capture_output=True, text=True).stderr
    assert "Error: " in printed and "| regard.cli\n" in printed and " torch\n" not in printed


def test_shapes_train_predict_and_gaze_models(regard_):
    tiny = ["--model", "test_resnet", "--no-pretrained", "--size", "32", "--gaze", "shapes/simulated-gaze.csv"]
    assert regard_("data", "shapes", "shapes", "--per-class", "10", "--size", "32")[0] == 0
    status, printed = regard_("train", "shapes", *tiny, "--freeze", "--guide", "gat", "--crops", "1,1,2", "-o", "model")
    assert status == 0 and "accuracy on 8 test images" in printed
    assert "--overwrite" in regard_("train", "shapes", *tiny, "-o", "model")[1]
    assert regard_("predict", "model", "photos", "-o", "labels")[0] == 0
    assert set(pd.read_csv("labels/predictions.csv")["predicted"]) <= {
        path.name for path in Path("shapes/test").iterdir()
    }
    assert (
        "regard chose the test images"
        in regard_("train", "shapes/train", *tiny, "--freeze", "--guide", "none", "-o", "own")[1]
    )
    assert regard_("predict", "own", "shapes/train", "--split", "test", "-o", "held")[0] == 0
    assert set(pd.read_csv("held/predictions.csv")["image"]) == set(pd.read_csv("own/predictions.csv")["image"])
    assert "mean map" in regard_("gaze", "fit", "shapes", *tiny, "-o", "gaze")[1]
    assert regard_("gaze", "predict", "gaze", "photos", "-o", "looks")[0] == 0 and Path("looks/cat/0.png").exists()
    assert "not of `train`" in regard_("predict", "gaze", "photos", "-o", "wrong")[1]
