"""Loads `file.py:name`, the way users hand their own code to the command line."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any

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


def describe_code(thing: Any) -> str:
    """A fingerprint of a user's file, function or kind of object that is the same in every process."""
    if isinstance(thing, str) and names_code(thing):
        file, _, name = thing.rpartition(":")
        return digest(Path(file).expanduser().read_bytes(), name)
    if thing is None or isinstance(thing, str | int | float):
        return ascii(thing)
    code = getattr(thing, "__code__", thing)
    if isinstance(code, CodeType):
        return digest(code.co_code, code.co_names, *map(describe_code, code.co_consts))
    return type(thing).__name__
