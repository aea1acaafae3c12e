"""A file of finished work, from which a stopped run continues."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from regard.data.files import replacing
from regard.data.results import FORMAT_VERSION, plain
from regard.errors import RegardError

JOURNAL_FILE = "records.jsonl"
_LONGEST_SHOWN = 32  # anything longer is a digest or a list
START_OVER = "Choose another output folder, or pass --overwrite to start again."


def _difference(name: str, before: Any, now: Any) -> str:
    if isinstance(before, dict) and isinstance(now, dict):
        return (
            ", ".join(_difference(key, before.get(key), now[key]) for key in now if before.get(key) != now[key]) or name
        )
    return f"{name} (it was {before})" if len(str(before)) < _LONGEST_SHOWN else name


class Journal:
    """One JSON object on each line. The first holds the fingerprint of the run, and each other one a record."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL_FILE

    def _lines(self) -> Iterator[dict[str, Any]]:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):  # cut short, as by a broken copy
                    return
                try:
                    entry = json.loads(line)
                except ValueError:
                    raise RegardError(f"Line {number} of {self.path} is damaged. {START_OVER}") from None
                yield entry

    def records(self, fingerprint: Mapping[str, Any] | None = None) -> Iterator[dict[str, Any]]:
        """The finished records. With a fingerprint, refuses those of a different run."""
        lines = self._lines()
        header = next(lines, {})
        if header.get("format_version", 0) > FORMAT_VERSION:
            raise RegardError(f"{self.path} was written by a newer regard. Upgrade to read it.")
        earlier = header.get("fingerprint", {})
        if changed := [
            _difference(key, earlier.get(key), value)
            for key, value in plain(fingerprint or {}).items()
            if earlier.get(key) != value
        ]:
            raise RegardError(f"The output folder holds a run that differs in: {', '.join(changed)}. {START_OVER}")
        yield from lines

    def write(self, fingerprint: Mapping[str, Any], records: Iterable[Mapping[str, Any]] = ()) -> None:
        header = {"format_version": FORMAT_VERSION, "fingerprint": plain(fingerprint)}
        with replacing(self.path) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(entry, separators=(",", ":")) + "\n" for entry in chain([header], records))
