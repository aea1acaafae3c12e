"""Analyzes a study's export or anyone's trial table, and writes the report and its tables."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.files import write_text
from regard.data.results import REPORT_FILE, ResultFolder
from regard.data.staging import staged
from regard.errors import RegardError, check_choice, import_extra, some_of
from regard.stats.intervals import ALPHA
from regard.study.analysis.exports import read_export
from regard.study.analysis.plan import TESTS, check_alpha
from regard.study.analysis.result import TABLES, StudyAnalysis
from regard.study.analysis.study_data import StudyData
from regard.study.analysis.tables import Columns, read_trial_table

KIND = "study analysis"
METHODS_FILE = "methods.txt"
_FILES = (REPORT_FILE, METHODS_FILE, *(f"{name}.csv" for name in TABLES))


def _read(
    source: Path | pd.DataFrame, columns: Columns, choices: dict[str, Any], mediators: Sequence[str]
) -> StudyData:
    if isinstance(source, Path) and source.is_dir():
        given = [name for name, value in choices.items() if value is not None]
        given += [
            name for name, value in vars(columns).items() if (value or None) != (getattr(Columns(), name) or None)
        ]
        if given:
            raise RegardError(
                f"An export is analyzed as it was registered, so {some_of(given)} cannot be chosen. "
                "For an analysis of your own, pass its trials.csv instead of the folder."
            )
        return read_export(source)
    test, alpha = choices["test"] or "auto", ALPHA if choices["alpha"] is None else choices["alpha"]
    check_choice("test", test, TESTS)
    check_alpha(alpha)
    return replace(read_trial_table(source, columns, choices["baseline"], mediators), test=test, alpha=alpha)


def analyze_study(
    source: str | os.PathLike[str] | pd.DataFrame,
    out: str | os.PathLike[str] | None = None,
    *,
    baseline: str | None = None,
    test: str | None = None,
    alpha: float | None = None,
    mediators: Sequence[str] = (),
    seed: int = 0,
    overwrite: bool = False,
    **headings: Any,
) -> StudyAnalysis:
    """Analyze an export's folder as registered, or a table with one row for each trial.

    A table needs `outcome` and `baseline`. `headings` are the fields of `Columns`, such as `participant="UID"`.
    Nothing is written without `out`.
    """
    import_extra("statsmodels", "study")
    source = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    folder = None if out is None else ResultFolder(out, KIND)
    if folder:
        if isinstance(source, Path) and source.resolve() in {(folder.path / n).resolve() for n in (".", *_FILES)}:
            raise RegardError(f"The result would replace {source.name or source}. Choose another output folder.")
        folder.claim(overwrite=overwrite, names=_FILES)
    columns, mediators = Columns(**headings), [mediators] if isinstance(mediators, str) else list(mediators)
    data = _read(source, columns, {"baseline": baseline, "test": test, "alpha": alpha}, mediators)
    analysis = StudyAnalysis(data, mediators, seed)
    if folder:
        _write(analysis, folder, {"mediators": mediators, "columns": None if data.registered else asdict(columns)})
    return analysis


def _write(analysis: StudyAnalysis, folder: ResultFolder, settings: dict[str, Any]) -> None:
    from regard.report.study_analysis import analysis_page

    data, page = analysis.data, analysis_page(analysis)
    with staged(folder) as draft:
        for name, table in analysis.tables().items():
            draft.write_table(f"{name}.csv", table)
        write_text(draft.file(METHODS_FILE), analysis.methods + "\n")
        analysis.report = folder.path / REPORT_FILE
        write_text(draft.file(REPORT_FILE), page)
        draft.finish(
            inputs={
                "source": data.source,
                "fingerprint": data.registration.get("fingerprint"),
                "image": data.image_column,
            },
            settings={"outcome": data.main.title, "baseline": data.baseline, "test": analysis.test, "alpha": data.alpha}
            | settings,
            seed=analysis.seed,
            registered=data.registered,
            simulated=data.simulated,
            design=data.main.design,
            findings=analysis.findings,
            notes=analysis.notes,
            conditions=analysis.conditions,
            comparisons=analysis.comparisons,
        )
