"""timm and Hugging Face classifiers, from the hub or a local folder, with their own preprocessing and class names."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from regard.data.photos import photo_pixels
from regard.errors import RegardError, import_extra, some_of
from regard.nn.classifier import Classifier
from regard.nn.imagenet import imagenet_names


@contextmanager
def loading(name: str, example: str = "timm/resnet18.a1_in1k") -> Iterator[None]:
    try:
        yield
    except RegardError:
        raise
    except Exception as error:  # the hub clients and weight readers each raise their own kinds
        cause = str(error).strip().split("\n")[0].rstrip(".")
        raise RegardError(
            f"The model {name!r} did not load: {cause}. Check its name, such as {example}, and the "
            "network: the first use downloads it."
        ) from error


def load_published(source: str) -> Classifier:
    """`source` is a hub name, a name in timm's registry, or a folder with a config.json."""
    folder = Path(source).expanduser()
    name = folder.resolve().name if folder.is_dir() else source
    with loading(name):
        if folder.is_dir():
            config, source, timm_source = folder / "config.json", str(folder), f"local-dir:{folder}"
        elif "/" not in source or source.startswith("timm/"):
            return _from_timm(source.removeprefix("timm/"), name)
        else:
            from huggingface_hub import hf_hub_download

            config = Path(_cached(source, "config.json") or hf_hub_download(source, "config.json"))
            timm_source = f"hf-hub:{source}"
        is_timm = "model_type" not in json.loads(config.read_text(encoding="utf-8"))
        return _from_timm(timm_source, name) if is_timm else _from_transformers(source, name)


def timm_preprocessing(module: Any) -> dict[str, Any]:
    """A timm model's evaluation transform, as arguments of `Classifier`."""
    from timm.data import resolve_model_data_config

    config = resolve_model_data_config(module)
    size = tuple(config["input_size"][1:])
    scaled = tuple(math.floor(side / config["crop_pct"]) for side in size)
    resize = scaled if config["crop_mode"] == "squash" else min(scaled)
    return {key: config[key] for key in ("mean", "std", "interpolation")} | {"size": size, "resize": resize}


def _cached(repository: str | None, file: str = "model.safetensors") -> str | None:
    """A file that was downloaded before. The hub's clients would ask the network about it again on every run."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, file) if repository and not Path(repository).is_dir() else None
    return found if isinstance(found, str) else None


def timm_model(source: str, *, pretrained: bool, **options: Any) -> Any:
    import timm

    if pretrained and ":" not in source and timm.is_model(source):
        published = timm.models.get_pretrained_cfg(source)
        if published and not published.hf_hub_filename and (file := _cached(published.hf_hub_id)):
            options["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
    return timm.create_model(source, pretrained=pretrained, **options)


def hub_options(source: str) -> dict[str, bool]:
    """For `from_pretrained`: run no code from the hub, and stay off the network once the model is downloaded."""
    files = ("config.json", "model.safetensors", "preprocessor_config.json")
    return {"trust_remote_code": False, "local_files_only": all(_cached(source, file) for file in files)}


def _from_timm(source: str, name: str) -> Classifier:
    module = timm_model(source, pretrained=True)
    if not module.num_classes:
        raise RegardError(f"{name} is a backbone with no classifier. Choose a model that was trained to classify.")
    classes = module.pretrained_cfg.get("label_names") or (imagenet_names() if module.num_classes == 1000 else None)
    return Classifier(module.eval(), classes=classes, name=name, **timm_preprocessing(module))


def _from_transformers(source: str, name: str) -> Classifier:
    transformers = import_extra("transformers", "hf")
    module, report = transformers.AutoModelForImageClassification.from_pretrained(
        source, output_loading_info=True, weights_only=True, **hub_options(source)
    )
    if report["missing_keys"]:
        raise RegardError(
            f"{name} has no trained weights for {some_of(sorted(report['missing_keys']))}, so its predictions would "
            "be random. Choose a model that was trained to classify images."
        )
    processor = transformers.AutoImageProcessor.from_pretrained(source, **hub_options(source))
    names = [label for _, label in sorted(module.config.id2label.items())]
    unnamed = len(names) == 1 or all(re.fullmatch(r"LABEL_\d+", label) for label in names)
    model = Classifier(module.eval(), classes=None if unnamed else names, name=name, **_processor_settings(processor))
    _check_preprocessing(model, processor)
    return model


def _processor_settings(processor: Any) -> dict[str, Any]:
    settings = processor.to_dict()

    def sides(key: str) -> Any:
        given = dict(settings[key])
        return given.get("shortest_edge") or (given["height"], given["width"])

    size = resize = sides("size")
    if settings.get("crop_pct") and isinstance(size, int):  # ConvNeXt's processor, which ResNets share
        resize = int(size / settings["crop_pct"]) if size < 384 else (size, size)
    elif settings.get("do_center_crop"):
        size = sides("crop_size")
    mean, std = (settings["image_mean"], settings["image_std"]) if settings.get("do_normalize") else (0, 1)
    scale = 255 * (settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale") else 1)
    interpolation = Image.Resampling(int(settings.get("resample", 2))).name.lower()
    statistics = {"mean": np.divide(mean, scale), "std": np.divide(std, scale)}
    return {**statistics, "size": size, "resize": resize, "interpolation": interpolation}


def _check_preprocessing(model: Classifier, processor: Any) -> None:
    """Processors have many options. Rather than know them all, compare the two results on one photo."""
    colors = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    photo = Image.fromarray(colors).resize((400, 300), Image.Resampling.BICUBIC)
    theirs = model.denormalize(processor(photo, return_tensors="pt")["pixel_values"].float())[0]
    ours = torch.from_numpy(photo_pixels(photo, model.spec.framing, model.spec.channels))
    if theirs.shape != ours.shape or (theirs - ours).abs().mean() > 0.01:
        raise RegardError(
            f"{model.name} preprocesses images by more than a resize, a crop and a normalization. "
            "Wrap it yourself as regard.Classifier(module, mean=..., std=..., size=...)."
        )
