"""The tour: every capability on sample and simulated data, ending in one index page."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import regard
from regard.data.files import write_text
from regard.data.journal import Journal
from regard.data.results import RESULT_FILE, ResultFolder, StageProgress
from regard.data.shared_work import sole_writer
from regard.errors import RegardError, import_extra, some_of
from regard.report.tour import tour_page
from regard.workflows.demo_route import ROUTE, Stop
from regard.workflows.demo_stops import Seen, Site

INDEX_FILE = "index.html"
_JOURNAL_FOLDER = ".tour"


def tour(
    out: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    progress: StageProgress | None = None,
    route: Sequence[Stop] = ROUTE,
    **sizes: Any,
) -> dict[str, Any]:
    """Visit each stop that is not done yet, write index.html, and return what result.json says.

    A stop whose extra is missing is listed with the install command. `sizes` are the fields of `Site`.
    """
    folder = ResultFolder(out, "demo")
    journal, fingerprint = Journal(folder.path / _JOURNAL_FOLDER), {"version": regard.__version__, **sizes}
    if not journal.path.exists() and (there := sorted(path.name for path in folder.path.glob("[!.]*"))):
        raise RegardError(f"{folder.path} already holds {some_of(there)}. The tour needs a folder of its own.")
    with sole_writer(folder.path):
        resuming = journal.path.exists() and not overwrite
        done = {record["name"]: record for record in journal.records(fingerprint)} if resuming else {}
        journal.write(fingerprint, done.values())
        missing = {stop.name: why for stop in route if stop.name not in done and (why := _missing(stop))}
        for at, stop in enumerate(route):
            if stop.name in done or stop.name in missing:
                continue
            if progress:
                progress(stop.question, at, len(route))
            (folder.path / RESULT_FILE).unlink(missing_ok=True)  # it would vouch for a mix of two tours
            done[stop.name] = _visit(stop, Site(folder.path, overwrite, **sizes))
            journal.write(fingerprint, done.values())
        write_text(folder.file(INDEX_FILE), tour_page(folder.path, route, done, missing))
        return folder.finish(status="partial" if missing else "complete", stops=list(done.values()), missing=missing)


def _missing(stop: Stop) -> str | None:
    try:
        for module, extra in stop.needs:
            import_extra(module, extra)
    except RegardError as error:
        return str(error)
    return None


def _visit(stop: Stop, site: Site) -> dict[str, Any]:
    def within(path: Path) -> str:
        return path.relative_to(site.folder).as_posix()

    def record(seen: Seen) -> dict[str, Any]:
        return {**seen._asdict(), "link": within(seen.link), "pictures": [*map(within, seen.pictures)]}

    return {"name": stop.name, **record(stop.visit(site)), "then": [record(step(site)) for step in stop.then]}
