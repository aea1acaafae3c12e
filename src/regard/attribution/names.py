"""The names of explanation methods. It imports no torch, so that a misspelt one is refused at once."""

from collections.abc import Mapping
from typing import Any

from regard.errors import RegardError, check_choice
from regard.nn.user_code import names_code

BUILT_IN = ("cam", "gradcam", "ixg", "ig", "gb", "occlusion")
DEFAULT_METHODS = ("gradcam", "ixg", "ig", "gb")
ENSEMBLES = ("sg", "sq", "var")


def name_methods(methods: Any) -> dict[str, Any]:
    """Each method by name: the name of a built-in or an ensemble, or the user's own object."""
    entries = [methods] if isinstance(methods, str | Mapping) or not hasattr(methods, "__iter__") else methods
    named: dict[str, Any] = {}
    for entry in entries:
        if isinstance(entry, str) and entry.lower() == "none":
            continue
        if not isinstance(entry, Mapping):
            entry = {entry if isinstance(entry, str) else getattr(entry, "__name__", type(entry).__name__): entry}
        for name, method in entry.items():
            if named.get(name, method) is not method and named[name] != method:
                raise RegardError(
                    f"Two methods are named {name!r}. Name them apart with a dict: {{'a': ..., 'b': ...}}."
                )
            named[str(name)] = method
    return named


def check_methods(methods: Any) -> tuple[dict[str, tuple[str, str | None]], dict[str, Any]]:
    """Each method's base and ensemble, and the user's own methods, both by name. None stands for the defaults."""
    asked = name_methods(DEFAULT_METHODS if methods is None else methods)
    own = {name: spec for name, spec in asked.items() if not isinstance(spec, str) or names_code(spec)}
    return {name: (name, None) if name in own else _parse(spec, own) for name, spec in asked.items()}, own


def _parse(spec: str, own: Mapping[str, Any]) -> tuple[str, str | None]:
    """The base method and the ensemble in a name such as "ig-sg"."""
    base, _, kind = spec.rpartition("-")
    base, ensemble = (base, kind.lower()) if kind.lower() in ENSEMBLES else (spec, None)
    base = base if base in own else base.lower().replace("grad-cam", "gradcam")
    check_choice("method", base, [*BUILT_IN, *own])
    return base, ensemble
