"""The rows of all.py. To time another feature, add an entry here, and any new input to inputs.py."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pkgutil import resolve_name

import regard
from suite import peers
from suite.inputs import DETECTOR, NETWORK, SIDE, SIGMA_PX
from suite.peers import DETECTOR_STEPS, EPOCHS, STEPS
from suite.serving import take_part


@dataclass(frozen=True)
class Feature:
    """`python` and `peer` take the inputs and an output path, and return the work to time."""

    name: str
    work: str
    counts: tuple[int, int, str]  # the small size, the usual size, and their unit
    python: Callable | None
    command: str | Callable | None  # regard's arguments, with {out} and inputs' names in braces
    peer_name: str
    peer: Callable
    scaled: bool = False  # the peer is slow, and takes the same time for each item
    also_needs: tuple[str, ...] = ()

    small = property(lambda self: self.counts[0])
    usual = property(lambda self: self.counts[1])
    unit = property(lambda self: self.counts[2])

    @property
    def sizes(self):
        return (self.small, 10 * self.usual) if self.usual else (self.small,)

    @property
    def needs(self):
        named = re.findall(r"{(\w+)}", self.command) if isinstance(self.command, str) else []
        return [*(name for name in named if name != "out"), *self.also_needs]


def call(function, *arguments, **options):
    """A call of one of regard's functions. An argument in braces is a path, as in a command."""

    def prepare(inputs, out):
        def filled(value):
            if isinstance(value, dict):
                return {name: filled(each) for name, each in value.items()}
            if not (found := isinstance(value, str) and re.fullmatch(r"{(\w+)}/?(.*)", value)):
                return value
            return (out if found[1] == "out" else getattr(inputs, found[1])) / found[2]

        given = [*map(filled, arguments)]
        if arguments[0] == "{model}":
            given[0] = regard.load_model(given[0])
        if "pretrained" in options:
            import_module("timm")  # as the peer does before it is timed
        found = resolve_name(f"regard.{function}") if ":" in function else getattr(regard, function)
        return partial(found, *given, **filled(options))

    return prepare


def importing(*modules):
    return lambda inputs, out: lambda: [import_module(module) for module in modules]


ONCE = (1, 0, "")
UNTRAINED = {"model": NETWORK, "pretrained": False, "size": SIDE}
UNTRAINED_WORDS = f"--model {NETWORK} --no-pretrained --size {SIDE}"

_FEATURES = [
    Feature(
        "start",
        "Importing the command line, and `regard --help`",
        ONCE,
        importing("regard.cli"),
        "--help",
        "Importing Typer and Rich's help formatter",
        importing("typer", "typer.rich_utils"),
    ),
    Feature(
        "start-impute",
        "Imports, and the first imputation from Numba's cache",
        ONCE,
        lambda inputs, out: inputs.first_imputation,
        None,
        "Importing grad-cam's imputer",
        importing("pytorch_grad_cam.metrics.road"),
        also_needs=("compiled",),
    ),
    Feature(
        "start-model",
        "Imports, loading the model, and classifying one image",
        ONCE,
        lambda inputs, out: lambda: regard.predict(inputs.model, inputs.photo),
        "predict {model} {photo} -o {out}",
        "Importing torch and timm",
        importing("torch", "timm"),
    ),
    Feature(
        "impute",
        "224 px RGB images, with 10% to 90% removed",
        (10, 100, "masks"),
        lambda inputs, out: partial(regard.impute, *peers.masked_images(inputs)),
        None,
        "grad-cam's `NoisyLinearImputer`",
        peers.impute,
        scaled=True,
        also_needs=("compiled", "masked"),
    ),
    Feature(
        "road",
        "One map at five fractions in both orders; the command also writes a report",
        (8, 40, "images"),
        call("road", "{model}", "{images}", "{maps}", controls=False),
        "audit {model} {images} --methods none --maps smooth={maps} --no-controls -o {out}",
        "grad-cam's `ROADCombined`",
        peers.road,
        scaled=True,
        also_needs=("compiled",),
    ),
    Feature(
        "explain",
        f"`gradcam`, `ixg`, and `ig` at {STEPS} steps; the command also writes the maps",
        (8, 20, "images"),
        call("explain", "{model}", "{images}", ["gradcam", "ixg", "ig"], steps=STEPS),
        f"explain {{model}} {{images}} --methods gradcam,ixg,ig --steps {STEPS} --no-overlays -o {{out}}",
        "Captum",
        peers.explain,
    ),
    Feature(
        "audit",
        f"The four default methods (`ig` at {STEPS} steps), four controls, and the report",
        (4, 8, "images"),
        call("audit", "{model}", "{images}", "{out}", steps=STEPS),
        f"audit {{model}} {{images}} --steps {STEPS} -o {{out}}",
        "As many forward and backward passes of the bare model",
        peers.bare_passes(81, STEPS + 2),
        also_needs=("compiled",),
    ),
    Feature(
        "compare",
        "Two audits, and the report",
        (8, 40, "images"),
        call("compare", "{audits}/0", "{audits}/1", "{out}"),
        "compare {audits}/0 {audits}/1 -o {out}",
        "pandas and SciPy's paired t test, with no report",
        peers.compare,
    ),
    Feature(
        "gaze-fixations",
        "I-VT on a CSV file of samples at 1000 Hz",
        (2, 6, "minutes"),
        call("gaze:read_fixations", "{samples}", screen_px=(1024, 768), screen_mm=(380, 300), distance_mm=670),
        "gaze fixations {samples} --screen-px 1024x768 --screen-mm 380x300 --distance-mm 670 -o {out}.csv",
        "pandas and pymovements, onsets and offsets only",
        peers.fixations,
    ),
    Feature(
        "gaze-heatmaps",
        "An 800x600 PNG file from 150 fixations",
        (10, 50, "scenes"),
        call("workflows.gaze_heatmaps:save_heatmaps", "{fixations}", "{out}", sigma_px=SIGMA_PX),
        f"gaze heatmaps {{fixations}} --sigma-px {SIGMA_PX} -o {{out}}",
        "SciPy's `gaussian_filter` and Pillow",
        peers.heatmaps,
        scaled=True,
    ),
    Feature(
        "gaze-compare",
        "Every metric of one map, with the center and human references",
        (10, 20, "scenes"),
        call("workflows.gaze_compare:compare_with_gaze", "{fixations}", {"m": "{scene_maps}"}, sigma_px=SIGMA_PX),
        f"gaze compare {{fixations}} --maps m={{scene_maps}} --sigma-px {SIGMA_PX} -o {{out}}",
        "CC, rank, KL and AUC by SciPy and scikit-learn: one comparison a scene, where regard's references make it 17",
        peers.gaze_compare,
        scaled=True,
    ),
    Feature(
        "gaze-fit",
        "A gaze head on a frozen backbone",
        (40, 40, "images"),
        call("fit_gaze", "{shapes}", "{shapes}/simulated-gaze.csv", "{out}", **UNTRAINED),
        f"gaze fit {{shapes}} --gaze {{shapes}}/simulated-gaze.csv {UNTRAINED_WORDS} -o {{out}}",
        "The backbone's features and one scikit-learn regression, which is far less work",
        peers.probe,
    ),
    Feature(
        "gaze-predict",
        "A predicted heatmap of each image, as a PNG file",
        (40, 40, "images"),
        call("predict_gaze", "{gaze_model}", "{shapes}", "{out}"),
        "gaze predict {gaze_model} {shapes} -o {out}",
        "torchvision's decoder and the bare backbone, writing nothing",
        peers.bare_passes(1, images="shapes"),
    ),
    Feature(
        "train",
        f"{EPOCHS} epochs with random crops, a test, and the report",
        (40, 100, "images"),
        call("train", "{shapes}", "{out}", epochs=EPOCHS, **UNTRAINED),
        f"train {{shapes}} {UNTRAINED_WORDS} --epochs {EPOCHS} -o {{out}}",
        "A plain PyTorch loop on images in memory, with no crops or report",
        peers.train,
    ),
    Feature(
        "train-frozen",
        "A linear classifier on a frozen backbone, a test, and the report",
        (40, 100, "images"),
        call("train", "{shapes}", "{out}", freeze=True, **UNTRAINED),
        f"train {{shapes}} {UNTRAINED_WORDS} --freeze -o {{out}}",
        "The backbone's features and scikit-learn's `LogisticRegression`, with no validation, test or report",
        peers.probe,
    ),
    Feature(
        "train-zoom",
        "The same, with a gaze head and crops of where it looks",
        (40, 40, "images"),
        call("train", "{shapes}", "{out}", freeze=True, gaze="{shapes}/simulated-gaze.csv", guide="zoom", **UNTRAINED),
        f"train {{shapes}} {UNTRAINED_WORDS} --freeze --gaze {{shapes}}/simulated-gaze.csv --guide zoom -o {{out}}",
        "The backbone's features and one scikit-learn regression, with no gaze, crops or report",
        peers.probe,
    ),
    Feature(
        "predict",
        "Classes of PNG files",
        (40, 100, "images"),
        call("predict", "{model}", "{shapes}"),
        "predict {model} {shapes} -o {out}",
        "torchvision's decoder and the bare model",
        peers.bare_passes(1, images="shapes"),
    ),
    Feature(
        "retrain",
        f"ROAR of `gradcam` at one fraction in both orders: three networks of {EPOCHS} epochs, and the report",
        (40, 40, "images"),
        call(
            "retrain",
            *("{shapes}", "{out}"),
            **{"methods": "gradcam", "retraining": "each", "fractions": [0.5], "controls": False, "seeds": 1},
            epochs=EPOCHS,
        ),
        "retrain {shapes} --methods gradcam --retraining each --fractions 0.5 --no-controls --seeds 1 "
        f"--epochs {EPOCHS} -o {{out}}",
        "Three networks by a plain loop, on whole images",
        peers.small_networks(3),
        also_needs=("compiled",),
    ),
    Feature(
        "leakage",
        f"One map at one fraction: two networks of {EPOCHS} epochs, a detector of {DETECTOR_STEPS} steps, the report",
        (40, 40, "images"),
        call(
            "leakage",
            *("{shapes}", "{out}"),
            **{"maps": "{maps}", "fractions": [0.5], "imputer": "linear", "detector_steps": DETECTOR_STEPS},
            epochs=EPOCHS,
        ),
        "leakage {shapes} --maps smooth={maps} --fractions 0.5 --imputer linear "
        f"--detector-steps {DETECTOR_STEPS} --epochs {EPOCHS} -o {{out}}",
        "Two networks by a plain loop, with no detector",
        peers.small_networks(2),
        also_needs=("compiled",),
    ),
    Feature(
        "gain",
        "One epoch, and the error beside other fills",
        (40, 40, "images"),
        call("fit_gain", "{shapes}", "{out}", epochs=1),
        "gain {shapes} --epochs 1 -o {out}",
        "One epoch of the same networks by a plain loop",
        peers.gain,
        also_needs=("compiled",),
    ),
    Feature(
        "teach",
        "`teach simulate`: 16 concepts, every strategy, one seed, and the report",
        (60, 60, "images"),
        call("simulate_teaching", "{model}", "{shapes}", "{out}", concepts=16, seeds=1),
        "teach simulate {model} {shapes} --concepts 16 --seeds 1 -o {out}",
        "Three passes of the bare model, with no Grad-CAM, concepts, simulated users or report",
        peers.bare_passes(3, images="shapes"),
    ),
    Feature(
        "teach-lesson",
        "One lesson from 20 answers, with 16 concepts found before",
        (60, 60, "images"),
        call("write_lessons", "{teaching}/concepts", "{teaching}/answers.csv", "{out}"),
        "teach lesson {teaching}/concepts {teaching}/answers.csv -o {out}",
        "One pass of the bare model over the pool, with no lesson",
        peers.bare_passes(1, images="shapes"),
    ),
    Feature(
        "reader",
        "`reader fit` on a table; the command also writes a report",
        (20, 90, "images"),
        call("fit_reader", "{readings}"),
        "reader fit {readings} -o {out}",
        "Leave-one-out fits by SciPy, with no intervals",
        peers.reader,
    ),
    Feature(
        "reader-predict",
        "Two methods' maps against people's drawings, and the report",
        (20, 20, "images"),
        call(
            "predict_reader",
            "{reader}/fit",
            {name: f"{{reader}}/study/{name}.npz" for name in ("sharper", "noise")},
            "{out}",
        ),
        "reader predict {reader}/fit --maps sharper={reader}/study/sharper.npz --maps noise={reader}/study/noise.npz "
        "-o {out}",
        "SciPy's leave-one-out fits on a table of as many images, with no maps or report",
        peers.reader,
        also_needs=("readings",),
    ),
    Feature(
        "study-export",
        "The tables of 20 answers a person",
        (10, 10, "people"),
        call("export_study", "{answered}", "{out}"),
        "study export {answered} -o {out}",
        "pandas copying each SQLite table to a CSV file",
        peers.study_export,
    ),
    Feature(
        "study-analyze",
        "Three conditions, 30 trials a person; the command also writes a report",
        (30, 300, "people"),
        call("analyze_study", "{trials}", outcome="outcome", baseline="0"),
        "study analyze {trials} --outcome outcome --baseline 0 -o {out}",
        "statsmodels' OLS, clustered by person and image",
        peers.study_analysis,
    ),
    Feature(
        "study-serve",
        "From the server's start until all, at once, have given 20 answers over HTTP; one in ten gets a live lesson",
        (10, 30, "people"),
        None,
        take_part,
        "FastAPI, storing nothing",
        partial(take_part, bare=True),
        also_needs=("bundle",),
    ),
    Feature(
        "attend-fit",
        f"A gaze head of {EPOCHS} epochs on a tiny detector, a test, and the report",
        (40, 40, "images"),
        call("fit_attention", "{shapes}", "{shapes}/simulated-gaze.csv", "{out}", detector=DETECTOR, epochs=EPOCHS),
        "drive attend fit {shapes} --gaze {shapes}/simulated-gaze.csv --detector {detector} "
        f"--epochs {EPOCHS} -o {{out}}",
        "One pass of the bare detector",
        peers.bare_detector("shapes"),
    ),
    Feature(
        "attend-evaluate",
        "Scores of a fitted model on new images, and the report",
        (40, 40, "images"),
        call(
            "evaluate_attention",
            "{attention_model}",
            "{new_shapes}",
            "{new_shapes}/simulated-gaze.csv",
            "{out}",
            detector=DETECTOR,
        ),
        "drive attend evaluate {attention_model} {new_shapes} --gaze {new_shapes}/simulated-gaze.csv "
        "--detector {detector} -o {out}",
        "One pass of the bare detector over as many images",
        peers.bare_detector("shapes"),
        also_needs=("shapes",),
    ),
    Feature(
        "attend-run",
        "The attended objects of a small video, and the annotated video",
        (5, 10, "seconds"),
        call("run_attention", "{attention_model}", "{videos}/road.mp4", "{out}", detector=DETECTOR),
        "drive attend run {attention_model} {videos}/road.mp4 --detector {detector} -o {out}",
        "PyAV's decoder and the bare detector",
        peers.bare_detector("videos"),
    ),
    Feature(
        "maneuver-fit",
        "Both streams of the light model in two folds of one epoch, and the report",
        (20, 5, "clips"),
        call("fit_maneuvers", "{drives}", "{out}", folds=2, epochs=1),
        "drive maneuver fit {drives} --folds 2 --epochs 1 -o {out}",
        "PyAV's decoder and OpenCV's flow, with no model",
        peers.bare_flow("drives"),
    ),
    Feature(
        "maneuver-evaluate",
        "Scores of a fitted model on new clips, and the report",
        (5, 5, "clips"),
        call("evaluate_maneuvers", "{maneuver_model}", "{new_drives}", "{out}"),
        "drive maneuver evaluate {maneuver_model} {new_drives} -o {out}",
        "PyAV's decoder and OpenCV's flow, with no model",
        peers.bare_flow("new_drives"),
    ),
    Feature(
        "maneuver-run",
        "Two small videos, and the annotated video",
        (5, 10, "seconds"),
        call("follow_maneuvers", "{maneuver_model}", "{out}", cabin="{videos}/cabin.mp4", road="{videos}/road.mp4"),
        "drive maneuver run {maneuver_model} --cabin {videos}/cabin.mp4 --road {videos}/road.mp4 -o {out}",
        "PyAV's decoder and OpenCV's flow, with no model",
        peers.bare_flow("videos"),
    ),
]
FEATURES = {feature.name: feature for feature in _FEATURES}
