"""The work of each stop of the tour. Later stops use what earlier ones left in its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import regard
from regard.data.files import write_text
from regard.data.results import REPORT_FILE, read_result
from regard.report.audit import gaze_findings
from regard.workflows.demo import MODEL, demo, sample_photos
from regard.workflows.shapes import GAZE_FILE

SHAPES, PLAIN, GUIDED = "simulated-shapes", "plain-model", "guided-model"
_WAIVERS = """
waive:
  faithful: This is a demonstration, whose simulated participants never look at the maps.
  balance: This is a demonstration, whose model makes hardly any errors.
  power: This is a demonstration, on few images.
"""


class Seen(NamedTuple):
    """What a stop found. Without `pictures`, the index shows a plot of the report at `link`."""

    findings: Sequence[str]
    link: Path
    pictures: Sequence[Path] = ()
    plot: int = 0  # which one


def _seen(result: Any) -> Seen:
    return Seen(result.findings, result.report)


@dataclass(frozen=True)
class Site:
    """The tour's folder, and how much data it makes."""

    folder: Path
    overwrite: bool = False  # whether the long first audit starts again. Other work is short, and always does.
    backbone: str = MODEL
    pretrained: bool = True
    per_class: int = 60
    audit_every: int = 2

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def run(self, workflow: Callable[..., Any], *inputs: Any, out: str, **options: Any) -> Any:
        result = workflow(*inputs, self / out, **{"overwrite": True} | options)
        if read_result(self / out).get("stopped_by") == "Ctrl-C":  # an audit would rather end with a partial result
            raise KeyboardInterrupt
        return result

    @property
    def gaze(self) -> Path:
        return self / SHAPES / GAZE_FILE

    @property
    def network(self) -> dict[str, Any]:
        return {"model": self.backbone, "pretrained": self.pretrained}

    def shown_images(self) -> Any:
        images = regard.open_images(self / SHAPES, split="test")
        return images.subset(range(0, len(images), len(images) // 4))

    def audit(self, model: str, out: str) -> Any:
        images = regard.open_images(self / SHAPES, split="test")
        images = images.subset(range(0, len(images), self.audit_every))
        quick = {"methods": ["gradcam", "ixg"], "fractions": (0.1, 0.5, 0.9), "gaze": self.gaze}
        return self.run(regard.audit, self / model, images, out=out, **quick)


def audit(site: Site) -> Seen:
    result = site.run(demo, out="audit", overwrite=site.overwrite)
    return Seen(result.road.findings, result.report)


def explain(site: Site) -> Seen:
    site.run(regard.save_explanations, MODEL, sample_photos(), out="explain", methods=["gradcam"])
    overlays = site / "explain" / "overlays" / "gradcam"
    pictures = [overlays / f"{name}.jpg" for name in ("chelsea", "coffee", "motorcycle_left", "rocket")]
    return Seen(["Grad-CAM's map of each photo, saved as an array and as an overlay."], overlays, pictures)


def train(site: Site) -> Seen:
    site.run(regard.write_shapes, out=SHAPES, per_class=site.per_class, size=128)
    options = {"freeze": True, "size": 64, **site.network}
    site.run(regard.train, site / SHAPES, out=PLAIN, **options)
    options |= {"gaze": site.gaze, "guide": "zoom", "compare": True, "seeds": 1}
    result = site.run(regard.train, site / SHAPES, out=GUIDED, **options)
    accuracy, _, *comparisons = result.findings
    return Seen([accuracy, *comparisons], result.report)


def gaze(site: Site) -> Seen:
    from regard.workflows.gaze_heatmaps import save_heatmaps

    site.run(save_heatmaps, site.gaze, out="gaze", images=site.shown_images(), draw="overlay")
    result = site.audit(PLAIN, "plain-audit")
    return Seen(gaze_findings(result.gaze), result.report, sorted((site / "gaze").glob("test/*/*.*")))


def compare(site: Site) -> Seen:
    site.audit(GUIDED, "guided-audit")
    return _seen(site.run(regard.compare, site / "plain-audit", site / "guided-audit", out="compare"))


def retrain(site: Site) -> Seen:
    quick = {"methods": ["gradcam"], "fractions": (0.1, 0.5), "orders": ["morf"], "retraining": ["each", "none"]}
    options = {"model": site / PLAIN, "freeze": True, "announce": lambda cost: None}
    result = site.run(regard.retrain, site / SHAPES, out="retrain", **options, **quick)
    *ranking, agreement = result.findings
    return Seen([agreement, *ranking], result.report, plot=1)


def leakage(site: Site) -> Seen:
    quick = {"size": 32, "fractions": (0.1, 0.5), "epochs": 30, "detector_steps": 60}
    return _seen(site.run(regard.leakage, site / SHAPES, out="leakage", gaze=site.gaze, **quick))._replace(plot=1)


def teach(site: Site) -> Seen:
    quick = {"strategies": ["lookahead", "most-wrong", "random"], "seeds": 2, "concepts": 8}
    return _seen(site.run(regard.simulate_teaching, site / PLAIN, site / SHAPES, out="teach", **quick))


def reader(site: Site) -> Seen:
    from regard.workflows.reader import simulate_reader_study

    site.run(simulate_reader_study, out="simulated-readers", count=60, per_condition=40)
    fit = site.run(regard.fit_reader, site / "simulated-readers", out="reader")
    return Seen(fit.findings, site / "reader" / REPORT_FILE)


def study(site: Site) -> Seen:
    site.run(regard.init_study, site / PLAIN, site / SHAPES, out="study", template="advice", count=24)
    design = site / "study" / "study.yaml"
    write_text(design, design.read_text(encoding="utf-8") + _WAIVERS)
    site.run(regard.check_study, site / "study", out="study-bundle")
    site.run(regard.simulate_study, site / "study-bundle", out="simulated-answers")
    return _seen(site.run(regard.analyze_study, site / "simulated-answers", out="study-analysis"))


def attend(site: Site) -> Seen:
    from regard.workflows.demo_streets import color_detector, write_streets

    frames, gaze = write_streets(site / "streets", 2 * site.per_class)
    options = {"detector": color_detector(), "cache": site / "streets" / "cache"}
    info = site.run(regard.fit_attention, frames, gaze, out="attend", **options)
    return Seen(info["findings"], site / "attend" / REPORT_FILE)


def maneuver(site: Site) -> Seen:
    site.run(regard.write_drives, out="simulated-drives", per_class=site.per_class // 6)
    return _seen(site.run(regard.fit_maneuvers, site / "simulated-drives", out="maneuver", folds=2, **site.network))
