"""`load_model`: from any way of naming a model to a `Classifier`."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import nn

from regard.data.framing import Shape
from regard.data.results import RESULT_FILE
from regard.errors import RegardError
from regard.nn.classifier import Classifier, class_list
from regard.nn.devices import pick_device
from regard.nn.hub import load_published
from regard.nn.user_code import blaming, load_object, names_code


def load_model(
    source: str | os.PathLike[str] | nn.Module,
    *,
    mean: Any = None,
    std: Any = None,
    size: int | Shape | None = None,
    resize: int | Shape | None = None,
    classes: Sequence[str] | None = None,
    device: str | None = None,
) -> Classifier:
    """Load a timm or Hugging Face name, a model's folder, `file.py:function`, or a module.

    `mean`, `std`, `size` and `resize` are for bare modules, as in `Classifier`; other models bring their own.
    `classes` names the outputs in order. `device` is "auto" or a torch device; by default nothing is moved.
    """
    place = None if device is None else pick_device(device)
    preprocessing = {"mean": mean, "std": std, "size": size, "resize": resize}
    found, name, code = (source, None, "") if isinstance(source, nn.Module) else _load(source)
    if not isinstance(found, Classifier):
        model = Classifier(found, **preprocessing)
    elif given := [option for option, value in preprocessing.items() if value is not None]:
        raise RegardError(f"{name or found.name} brings its own preprocessing. Leave out {' and '.join(given)}.")
    else:
        model = copy.copy(found)
    model.name, model.source_digest = name or model.name, code or model.source_digest
    model.classes = model.classes if classes is None else class_list(classes)
    return model if place is None else model.to(place)


def resolve_model(model: Any) -> Classifier:
    """What the workflows take: a name goes to the best device, and a module stays where it is."""
    if isinstance(model, Classifier):
        return model
    return load_model(model, device="auto") if isinstance(model, str | os.PathLike) else Classifier(model)


def _load(source: str | os.PathLike[str]) -> tuple[nn.Module, str | None, str]:
    spec = os.fspath(source)
    if names_code(spec):
        build, code = load_object(spec)
        name = Path(spec).name
        with blaming(name):
            module = build if isinstance(build, nn.Module) else build()
        if not isinstance(module, nn.Module):
            raise RegardError(f"{name} returned a {type(module).__name__}. Return a torch.nn.Module or a Classifier.")
        return module.eval(), name, code
    path = Path(spec).expanduser()
    if (path.parent / RESULT_FILE).is_file() and path.suffix == ".safetensors":
        raise RegardError(f"{path.name} is part of a model. Pass its folder, {str(path.parent)!r}.")
    if (path / ".unfinished").is_dir() and not (path / RESULT_FILE).exists():
        raise RegardError(f"The training in {spec!r} is unfinished. Run its command again to continue it.")
    if path.is_file() or path.suffix in (".pt", ".pth", ".ckpt", ".safetensors"):
        raise RegardError(
            f"{path.name} is a file, and weights alone do not say which architecture they fit. Write a function that "
            "builds the model and loads them, and pass file.py:function; or pass a Hugging Face or timm folder."
        )
    if (path / RESULT_FILE).is_file():
        from regard.nn.saved import load_network

        return load_network(path, "train").with_preprocessing(), path.resolve().name, ""
    if path.is_dir() and not (path / "config.json").is_file():
        raise RegardError(
            f"The folder {spec!r} holds no model: it has no config.json. The model comes before the images."
        )
    if not path.exists() and (path.is_absolute() or spec.startswith(".")):
        raise RegardError(f"There is no folder {spec!r}. Check the path to the model.")
    return load_published(spec), None, ""
