"""Loads `file.py:name`, the way users hand their own code to the command line."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from regard.data.arrays import is_tensor, to_numpy
from regard.data.seeds import digest
from regard.errors import RegardError


def names_code(spec: str) -> bool:
    return ".py:" in spec or spec.endswith(".py")


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Report a failure in the user's own code as theirs to fix."""
    try:
        yield
    except RegardError:
        raise
    except Exception as error:
        raise RegardError(f"{what} failed with {type(error).__name__}: {error}. Fix it and run again.") from error


def load_object(spec: str) -> tuple[Any, str]:
    """The object that `file.py:name` names, and a fingerprint of the file."""
    file, _, name = spec.rpartition(":") if ".py:" in spec else (spec, "", "")
    path = Path(file).expanduser()
    if not path.is_file():
        raise RegardError(f"There is no file {file!r}. Check the path in {spec!r}.")
    fingerprint = digest(path.read_bytes())
    found: Any = importlib.util.spec_from_file_location(f"regard_user_{fingerprint}", path)
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    # As when the file is run as a script, it can import its neighbors.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    with blaming(f"Importing {path.name}"):
        found.loader.exec_module(module)
    if not callable(getattr(module, name, None)):
        defined = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == found.name]
        raise RegardError(f"{path.name} has no function {name!r}. Write {path.name}:NAME; it defines {defined}.")
    return getattr(module, name), fingerprint


def describe_code(thing: Any, depth: int = 3) -> str:
    """A fingerprint of a user's function or object that is the same in every process: its code and plain settings."""
    if isinstance(thing, str) and names_code(thing):
        return digest(Path(thing.rpartition(":")[0]).expanduser().read_bytes(), thing.rpartition(":")[2])
    if thing is None or isinstance(thing, str | bytes | int | float):
        return ascii(thing)
    if isinstance(thing, np.ndarray) or is_tensor(thing):
        return digest(to_numpy(thing))
    parts: Any = []
    if isinstance(thing, CodeType):
        parts = [thing.co_code, *thing.co_names, *thing.co_consts]
    elif isinstance(thing, FunctionType):
        parts = [thing.__code__, thing.__defaults__, *(cell.cell_contents for cell in thing.__closure__ or ())]
    elif isinstance(thing, partial):
        parts = [thing.func, thing.args, tuple(thing.keywords.items())]
    elif isinstance(thing, tuple):  # lists and dicts often collect state as a method runs, so they are passed over
        parts = thing
    else:
        parts = [getattr(thing, name, None) for name in ("layer", "attribution_method", "_multiply_by_inputs")]
        parts += [*getattr(thing, "target_layers", ())]
        parts += list(thing.parameters()) if hasattr(thing, "named_modules") and depth > 1 else []
    return digest(type(thing).__name__, *(describe_code(part, depth - 1) for part in parts if depth))
