"""Human-centered computer vision: find out whether an image model's explanations are true."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from regard.attribution.explain import explain as explain
    from regard.data.images import ImageSet as ImageSet
    from regard.data.launch import alone as alone
    from regard.data.layouts import open_images as open_images
    from regard.data.map_files import load_maps as load_maps
    from regard.data.maps import Maps as Maps
    from regard.driving.attend.detector import Detector as Detector
    from regard.driving.attend.model import load_attention as load_attention
    from regard.driving.maneuver.result import Anticipation as Anticipation
    from regard.errors import RegardError as RegardError
    from regard.faithfulness.gain import Gain as Gain
    from regard.faithfulness.gain import load_gain as load_gain
    from regard.faithfulness.impute import impute as impute
    from regard.faithfulness.result import RoadResult as RoadResult
    from regard.faithfulness.road import road as road
    from regard.guidance.gat import GazeCrops as GazeCrops
    from regard.guidance.gat import gat_loss as gat_loss
    from regard.guidance.result import Training as Training
    from regard.guidance.windows import WindowPlan as WindowPlan
    from regard.nn.classifier import Classifier as Classifier
    from regard.nn.loading import load_model as load_model
    from regard.nn.training import Schedule as Schedule
    from regard.retraining.leakage_result import Leakage as Leakage
    from regard.retraining.leakage_result import load_leakage as load_leakage
    from regard.retraining.result import Retraining as Retraining
    from regard.retraining.result import load_retraining as load_retraining
    from regard.study.analysis.result import StudyAnalysis as StudyAnalysis
    from regard.teaching.teacher import Teacher as Teacher
    from regard.teaching.teacher import load_teacher as load_teacher
    from regard.workflows.attend import evaluate_attention as evaluate_attention
    from regard.workflows.attend import fit_attention as fit_attention
    from regard.workflows.attend_run import run_attention as run_attention
    from regard.workflows.audit import audit as audit
    from regard.workflows.audit_result import Audit as Audit
    from regard.workflows.audit_result import load_audit as load_audit
    from regard.workflows.compare import compare as compare
    from regard.workflows.compare_result import Comparison as Comparison
    from regard.workflows.drives import write_drives as write_drives
    from regard.workflows.explain import save_explanations as save_explanations
    from regard.workflows.gain import fit_gain as fit_gain
    from regard.workflows.gaze_model import fit_gaze as fit_gaze
    from regard.workflows.gaze_model import predict_gaze as predict_gaze
    from regard.workflows.leakage import leakage as leakage
    from regard.workflows.maneuver_run import follow_maneuvers as follow_maneuvers
    from regard.workflows.maneuvers import evaluate_maneuvers as evaluate_maneuvers
    from regard.workflows.maneuvers import fit_maneuvers as fit_maneuvers
    from regard.workflows.predict import predict as predict
    from regard.workflows.reader import fit_reader as fit_reader
    from regard.workflows.reader import predict_reader as predict_reader
    from regard.workflows.retrain import retrain as retrain
    from regard.workflows.shapes import write_shapes as write_shapes
    from regard.workflows.study_analysis import analyze_study as analyze_study
    from regard.workflows.study_check import StudyCheck as StudyCheck
    from regard.workflows.study_check import check_study as check_study
    from regard.workflows.study_export import export_study as export_study
    from regard.workflows.study_export import simulate_study as simulate_study
    from regard.workflows.study_init import init_study as init_study
    from regard.workflows.study_serve import serve_study as serve_study
    from regard.workflows.study_serve import withdraw_participant as withdraw_participant
    from regard.workflows.teach_concepts import find_concepts as find_concepts
    from regard.workflows.teach_lesson import write_lessons as write_lessons
    from regard.workflows.teach_lesson import write_questions as write_questions
    from regard.workflows.teach_simulate import Simulation as Simulation
    from regard.workflows.teach_simulate import simulate_teaching as simulate_teaching
    from regard.workflows.train import train as train

# Names load on first use, so that `import regard` and `regard --help` do not wait for torch.
_HOMES = {
    "Anticipation": "driving.maneuver.result",
    "Audit": "workflows.audit_result",
    "Classifier": "nn.classifier",
    "Comparison": "workflows.compare_result",
    "Detector": "driving.attend.detector",
    "Gain": "faithfulness.gain",
    "GazeCrops": "guidance.gat",
    "ImageSet": "data.images",
    "Leakage": "retraining.leakage_result",
    "Maps": "data.maps",
    "RegardError": "errors",
    "Retraining": "retraining.result",
    "RoadResult": "faithfulness.result",
    "Schedule": "nn.training",
    "Simulation": "workflows.teach_simulate",
    "StudyAnalysis": "study.analysis.result",
    "StudyCheck": "workflows.study_check",
    "Teacher": "teaching.teacher",
    "Training": "guidance.result",
    "WindowPlan": "guidance.windows",
    "alone": "data.launch",
    "analyze_study": "workflows.study_analysis",
    "audit": "workflows.audit",
    "check_study": "workflows.study_check",
    "compare": "workflows.compare",
    "evaluate_attention": "workflows.attend",
    "evaluate_maneuvers": "workflows.maneuvers",
    "explain": "attribution.explain",
    "export_study": "workflows.study_export",
    "find_concepts": "workflows.teach_concepts",
    "fit_attention": "workflows.attend",
    "fit_gain": "workflows.gain",
    "fit_gaze": "workflows.gaze_model",
    "fit_maneuvers": "workflows.maneuvers",
    "fit_reader": "workflows.reader",
    "follow_maneuvers": "workflows.maneuver_run",
    "gat_loss": "guidance.gat",
    "impute": "faithfulness.impute",
    "init_study": "workflows.study_init",
    "leakage": "workflows.leakage",
    "load_attention": "driving.attend.model",
    "load_audit": "workflows.audit_result",
    "load_gain": "faithfulness.gain",
    "load_leakage": "retraining.leakage_result",
    "load_maps": "data.map_files",
    "load_model": "nn.loading",
    "load_retraining": "retraining.result",
    "load_teacher": "teaching.teacher",
    "open_images": "data.layouts",
    "predict": "workflows.predict",
    "predict_gaze": "workflows.gaze_model",
    "predict_reader": "workflows.reader",
    "retrain": "workflows.retrain",
    "road": "faithfulness.road",
    "run_attention": "workflows.attend_run",
    "save_explanations": "workflows.explain",
    "serve_study": "workflows.study_serve",
    "simulate_study": "workflows.study_export",
    "simulate_teaching": "workflows.teach_simulate",
    "train": "workflows.train",
    "withdraw_participant": "workflows.study_serve",
    "write_drives": "workflows.drives",
    "write_lessons": "workflows.teach_lesson",
    "write_questions": "workflows.teach_lesson",
    "write_shapes": "workflows.shapes",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("gaze", "reader", "study"):
        return import_module(f"regard.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'regard' has no attribute {name!r}")
    return getattr(import_module(f"regard.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
