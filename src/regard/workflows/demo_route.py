"""The tour's stops in order, with what the index page says of each."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from regard.workflows import demo_follow_ups as follow_ups
from regard.workflows import demo_stops as stops

_PHOTOS = "A pretrained ResNet-18 on ten of scikit-image's photographs."
_SHAPES = "Simulated images of cubes and cylinders"
_GAZE = f"{_SHAPES}, with simulated gaze."


class Stop(NamedTuple):
    visit: Callable[[stops.Site], stops.Seen]
    question: str
    data: str  # what it runs on
    commands: Sequence[str]  # that do the same on the user's own data
    needs: Sequence[tuple[str, str]] = ()  # modules, each with the extra that installs it
    then: Sequence[Callable[[stops.Site], stops.Seen]] = ()  # short follow-ups

    @property
    def name(self) -> str:
        return self.visit.__name__


ROUTE = (
    Stop(stops.audit, "Which explanation of my model is true?", _PHOTOS, ["audit MODEL photos/ -o audit"]),
    Stop(stops.explain, "What does the model look at?", _PHOTOS, ["explain MODEL photos/ --methods gradcam -o maps"]),
    Stop(
        stops.train,
        "Can people's attention make a model better?",
        _GAZE,
        ["train birds/ --freeze --gaze fixations.csv --guide zoom --compare -o model"],
    ),
    Stop(
        stops.gaze,
        "Does the model look where people look?",
        _GAZE,
        [
            "gaze heatmaps fixations.csv --images photos/ --draw overlay -o overlays",
            "audit MODEL photos/ --gaze fixations.csv -o audit",
            "gaze fixations samples.csv --images photos/ --px-per-degree 40 -o fixations.csv",
            "gaze fit photos/ --gaze fixations.csv -o gaze-model",
            "gaze predict gaze-model new-photos/ -o predicted",
        ],
        then=[follow_ups.gaze_model, follow_ups.fixations],
    ),
    Stop(
        stops.compare,
        "Did my change make a difference?",
        f"{_GAZE} The audits of a plain model and of a guided one.",
        ["compare before/ after/ -o comparison"],
    ),
    Stop(
        stops.retrain,
        "Does retraining agree with the audit?",
        f"{_SHAPES}.",
        ["retrain birds/ --model timm/resnet18.a1_in1k --freeze -o retrained"],
    ),
    Stop(
        stops.leakage,
        "Does removing pixels give the class away?",
        _GAZE,
        ["leakage birds/ --maps mine=maps.npz -o leakage", "gain birds/ -o gain"],
        then=[follow_ups.gain],
    ),
    Stop(
        stops.teach,
        "Which examples will teach a person the model?",
        f"{_SHAPES}, taught to simulated users.",
        [
            "teach simulate MODEL birds/ --classes 5,6,7,8 -o teaching",
            "teach concepts MODEL birds/ --classes 5,6,7,8 -o concepts",
            "teach questions concepts -o questions",
            "teach lesson concepts questions/labels.csv -o lesson",
        ],
        then=[follow_ups.lesson],
    ),
    Stop(
        stops.reader,
        "How will people read an explanation?",
        "Simulated people, who follow the theory with a lambda of 5.",
        ["reader fit answers/ -o fit", "reader predict fit --maps mine=maps.npz -o prediction"],
        then=[follow_ups.reader_prediction],
    ),
    Stop(
        stops.study,
        "Did the explanation help people?",
        "Simulated participants with an effect built into both treatments, in a study that was designed, checked and "
        "frozen. It waives the guidelines that this toy model cannot meet.",
        [
            "study init MODEL birds/ --template advice -o study",
            "study check study -o bundle",
            "study serve bundle",
            "study export bundle -o answers",
            "study analyze answers -o analysis",
        ],
        [(module, "study") for module in ("pydantic", "yaml", "markdown_it", "statsmodels")],
    ),
    Stop(
        stops.attend,
        "Which objects does the driver attend to?",
        "Simulated streets, where simulated gaze follows the pedestrian. A detector of colors stands in for DETR.",
        ["drive attend fit frames/ --gaze heatmaps/ -o attention", "drive attend run attention drive.mp4 -o attended"],
        [("av", "drive")],
        then=[follow_ups.attention_video],
    ),
    Stop(
        stops.maneuver,
        "What is the driver about to do?",
        "Simulated cabin and road clips, each of which holds half of the answer.",
        [
            "drive maneuver fit clips/ -o maneuvers",
            "drive maneuver run maneuvers --cabin cabin.mp4 --road road.mp4 -o followed",
        ],
        [("av", "drive"), ("cv2", "drive")],
        then=[follow_ups.maneuver_video],
    ),
)
