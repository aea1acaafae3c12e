"""`compare`: two audits, or two training runs, side by side."""

import os
from pathlib import Path

from regard.data.files import write_text
from regard.data.results import REPORT_FILE, ResultFolder
from regard.data.staging import staged
from regard.report.compare import comparison_page
from regard.workflows.compare_result import TABLES, Comparison
from regard.workflows.compare_sides import open_side

Folder = str | os.PathLike[str]


def compare(a: Folder, b: Folder, out: Folder | None = None, *, overwrite: bool = False) -> Comparison:
    """Compare two folders from `audit`, or two from `train`, image by image. Differences are `b` minus `a`.

    With `out`, write report.html and the tables there.
    """
    folder = None if out is None else ResultFolder(out, "compare")
    if folder:
        folder.claim(overwrite=overwrite, names=[REPORT_FILE, *(f"{name}.csv" for name in TABLES)])
    paths = [Path(each).expanduser() for each in (a, b)]
    names = [path.resolve().name for path in paths]
    if names[0] == names[1]:
        names = [f"{names[0]} ({letter})" for letter in "AB"]
    result = Comparison(*map(open_side, paths, names))
    if folder:
        with staged(folder) as draft:
            _write(draft, result)
        result.report = folder.path / REPORT_FILE
    return result


def _write(folder: ResultFolder, result: Comparison) -> None:
    for name in TABLES:
        folder.write_table(f"{name}.csv", getattr(result, name))
    write_text(folder.file(REPORT_FILE), comparison_page(result))
    folder.finish(
        status="complete" if result.complete else "partial",
        compared=result.a.kind,
        inputs={"a": result.a.name, "b": result.b.name},
        images={"shared": len(result.images), "a": len(result.a.images), "b": len(result.b.images)},
        findings=result.findings,
        notes=result.notes,
        comparisons=result.comparisons,
        differing_settings=result.settings,
    )
