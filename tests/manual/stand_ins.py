"""All that differs from a user's run of the examples: tiny models, less work, and scripted people."""

import functools
import importlib
import inspect
import pkgutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import create_autospec

import timm
import torch

import regard
import regard.workflows
from regard.study.bundle import Bundle
from regard.study.fieldwork import Fieldwork
from regard.study.registration import assumptions
from regard.study.simulation import Pilot
from regard.workflows.demo_streets import color_detector
from regard.workflows.study_teacher import live_teacher

SIDE, PEOPLE = 32, 24
# The most that each function gets for these keywords.
CAPS = {
    "audit": {"steps": 2, "samples": 2},
    "find_concepts": {"concepts": 4},
    "fit_attention": {"epochs": 1},
    "fit_gain": {"epochs": 1, "size": 16},
    "fit_gaze": {"size": SIDE},
    "fit_maneuvers": {"epochs": 1},
    "init_study": {"count": 12},
    "leakage": {"epochs": 1, "detector_steps": 1, "size": 16},
    "retrain": {"epochs": 1, "steps": 2, "seeds": 1},
    "simulate_study": {"participants": PEOPLE},
    "simulate_teaching": {"concepts": 4, "seeds": 1},
    "train": {"epochs": 1, "size": SIDE, "seeds": 1},
    "write_drives": {"per_class": 4},
    "write_shapes": {"per_class": 10, "size": SIDE},
}
_WAIVER = "\nwaive: {faithful: The model is random., power: The set is tiny.}\n"


def install(patch):
    # A module that was first imported later would keep the stand-ins for other tests.
    for module in pkgutil.iter_modules(regard.workflows.__path__, "regard.workflows."):
        importlib.import_module(module.name)

    def wrap(name, wrapper):
        function = getattr(regard, name)
        patch.setattr(
            inspect.getmodule(function), name, functools.wraps(function)(functools.partial(wrapper, function))
        )

    for name, caps in CAPS.items():
        wrap(name, functools.partial(_capped, caps))
    wrap("init_study", _init_and_waive)
    wrap("serve_study", _serve_scripted_people)
    wrap("withdraw_participant", lambda function, *given, **named: create_autospec(function)(*given, **named))
    published = timm.models.get_pretrained_cfg
    patch.setattr(timm, "create_model", functools.partial(_tiny_resnet, timm.create_model))
    patch.setattr(timm.models, "get_pretrained_cfg", lambda name: replace(published(name), input_size=(3, SIDE, SIDE)))
    for module in ("detector", "model"):
        patch.setattr(f"regard.driving.attend.{module}.from_transformers", _tiny_detector)
    patch.setattr("regard.study.pictures.PICTURE_SIDE", SIDE)
    patch.setattr("builtins.input", lambda question: "5")


def _capped(caps, function, *given, **named):
    return function(*given, **named | {key: min(named.get(key) or most, most) for key, most in caps.items()})


def _tiny_resnet(create, name, pretrained=False, **options):
    assert timm.is_model(name), name
    options["pretrained_cfg_overlay"] = {"input_size": (3, SIDE, SIDE)}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return create("test_resnet", output_stride=16, **options)


def _tiny_detector(name, layers=None):
    return replace(color_detector(), name=name, published=True)


def _init_and_waive(init, model, images, out, **named):
    info = init(model, images, out, **named | {"audited": False})
    if info["settings"]["method"]:
        with Path(out, "study.yaml").open("a", encoding="utf-8") as design:
            design.write(_WAIVER)
    return info


def _serve_scripted_people(serve, folder, **named):
    """Fills the database as a server would, without a socket."""
    inspect.signature(serve).bind(folder, **named)
    bundle = Bundle(folder)
    with bundle.store(preview=named.get("preview", False), create=True) as store:
        store.begin()
        pilot = Pilot(Fieldwork(bundle, store), live_teacher(bundle), assumptions(bundle.design), seed=0)
        for number in range(PEOPLE):
            pilot.take_part(number)
        store.commit()
