"""A frozen object detector whose one pass gives both its boxes and the features that a gaze head reads."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from regard.data.arrays import to_numpy
from regard.data.framing import Shape
from regard.data.seeds import digest
from regard.errors import RegardError, check_count, import_extra, some_of
from regard.nn.hub import hub_options, loading
from regard.nn.user_code import blaming, load_object, names_code

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_SIZE = 384
_STRIDE = 32  # detectors with a feature pyramid need sides that it divides
_MAX_SIDE, _MAX_ASPECT = 2048, 4
_PROJECTION = re.compile(r"model\.(input_projection|encoder_input_proj\.\d+)")


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """Any detection module, with the layers to read and a way to decode its boxes.

    Args:
        module: takes normalized (N, 3, H, W) images. It is never changed.
        layers: the name of a submodule whose output is an (N, C, h, w) feature map, or several with equal C.
        decode: takes the module's output and the input's (H, W). For each image it returns rows of left, top, right,
            bottom (in the input's pixels), confidence and class index.
        size: the input's shorter side, or the (H, W) to which every frame is stretched.
        mean, std: the normalization of [0, 1] pixels.
    """

    module: nn.Module
    layers: str | Sequence[str]
    decode: Callable[[Any, Shape], Sequence[Any]]
    size: int | Shape = DEFAULT_SIZE
    mean: float | Sequence[float] = 0.0
    std: float | Sequence[float] = 1.0
    classes: Sequence[str] = ()  # by index
    name: str = "custom"
    published: bool = False  # whether `name` is enough to download it
    code: str = ""  # what else its boxes depend on, such as the file that built it

    def __post_init__(self) -> None:
        for side in self.size if isinstance(self.size, tuple) else [self.size]:
            check_count("The detector's input size", side, _STRIDE, _MAX_SIDE)
        if not isinstance(self.module, nn.Module):
            raise RegardError(f"A detector needs a torch module, not a {type(self.module).__name__}.")
        known = [name for name, _ in self.module.named_modules() if name]
        if not self.layer_names or not set(self.layer_names) <= set(known):
            outer = sorted(known, key=lambda name: name.count("."))
            raise RegardError(f"{self.name} has no layer {self.layers!r}. Its layers include {some_of(outer, 12)}.")

    def __repr__(self) -> str:
        return f"Detector({self.name!r}, layers={self.layer_names}, size={self.size})"

    @property
    def layer_names(self) -> list[str]:
        return [self.layers] if isinstance(self.layers, str) else list(self.layers)

    def input_shape(self, frame: Sequence[int]) -> Shape:
        if isinstance(self.size, tuple):
            return self.size
        scale = self.size / min(frame[:2])
        height, width = (round(min(side * scale, _MAX_ASPECT * self.size) / _STRIDE) * _STRIDE for side in frame[:2])
        return height, width

    def class_names(self, indices: Iterable[float]) -> list[str]:
        return [self.classes[at] if 0 <= at < len(self.classes) else str(at) for at in map(int, indices)]

    @cached_property
    def weights(self) -> str:
        """A fingerprint that leaves out the weights' names, which change between releases of a library."""
        values = (value for value in self.module.state_dict().values() if value.is_floating_point())
        return digest(sorted({digest(to_numpy(value)) for value in values}))

    def describe(self) -> dict[str, Any]:
        settings = {key: getattr(self, key) for key in ("name", "published", "size", "mean", "std", "weights")}
        return settings | {"layers": self.layer_names}


def load_detector(
    source: Any = DEFAULT_DETECTOR, *, size: int | Shape | None = None, layers: Sequence[str] | None = None
) -> Detector:
    """A Hugging Face name or folder, `file.py:function` that returns a `Detector`, or a `Detector`."""
    if isinstance(source, str | os.PathLike):
        source = os.fspath(source)
        source = _from_code(source) if names_code(source) else from_transformers(source, layers)
    if not isinstance(source, Detector):
        raise RegardError(
            f"A {type(source).__name__} is not a detector. Wrap it as regard.Detector(module, layers, decode)."
        )
    return replace(source, size=source.size if size is None else size, layers=layers or source.layers)


def _from_code(spec: str) -> Any:
    build, fingerprint = load_object(spec)
    with blaming(name := Path(spec).name):
        built = build()
    return replace(built, name=name, published=False, code=fingerprint) if isinstance(built, Detector) else built


def from_transformers(source: str, layers: Sequence[str] | None = None) -> Detector:
    transformers = import_extra("transformers", "drive")
    folder = Path(source).expanduser()
    name, source = (folder.resolve().name, str(folder)) if folder.is_dir() else (source, source)
    options = hub_options(source)
    with loading(name, DEFAULT_DETECTOR), _hushed(transformers.logging, bool(options.get("local_files_only"))):
        module, report = transformers.AutoModelForObjectDetection.from_pretrained(
            source, output_loading_info=True, weights_only=True, **options
        )
        processor = transformers.AutoImageProcessor.from_pretrained(source, **options)
    if report["missing_keys"]:
        raise RegardError(
            f"{name} has no trained weights for {some_of(sorted(report['missing_keys']))}, so its boxes would be "
            "random. Choose a model that was trained to detect objects."
        )

    def decode(output: Any, shape: Shape) -> list[Tensor]:
        found = processor.post_process_object_detection(output, 0.0, [shape] * len(output.logits))
        return [torch.column_stack([each["boxes"], each["scores"], each["labels"]]) for each in found]

    sides = dict(processor.size)
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0.0, 1.0)
    return Detector(
        module.eval(),
        layers or _usual_layers(module, name),
        decode,
        # A model that was trained on one shape keeps it.
        size=(sides["height"], sides["width"]) if sides.get("height") else DEFAULT_SIZE,
        mean=mean,
        std=std,
        classes=[label for _, label in sorted(module.config.id2label.items())],
        name=name,
        published=not folder.is_dir(),
        code=type(processor).__name__,
    )


@contextmanager
def _hushed(logging: Any, cached: bool) -> Iterator[None]:
    """transformers would list every unused weight. Missing ones, which matter, are checked here."""
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if cached:  # the bar of a download is worth seeing
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


def _usual_layers(module: nn.Module, name: str) -> list[str]:
    """The backbone's last features as the detector projects them, and what its encoder makes of them."""
    projections = [key for key, _ in module.named_modules() if _PROJECTION.fullmatch(key)]
    if not projections:
        raise RegardError(f"regard does not know where {name} keeps its feature map. Name the layer with --layers.")
    return [projections[-1], "model.encoder"]
