"""`check_study`: applies the guidelines to a design, and freezes it into a bundle."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regard.data.files import save_arrays, write_text
from regard.data.results import RESULT_FILE, Progress, ResultFolder, read_result
from regard.data.text_files import file_named
from regard.data.threads import on_all_cores
from regard.errors import RegardError
from regard.study import bundle as layout
from regard.study.design import Design
from regard.study.design_file import design_path, read_design
from regard.study.evidence import UNMET, Evidence
from regard.study.guidelines import Finding, apply_guidelines
from regard.study.pictures import Painter
from regard.study.preregistration import preregistration
from regard.study.registration import assumptions, primary_test, sample_size, scales, to_recruit
from regard.study.stimuli import read_stimuli
from regard.workflows.study_teacher import teacher_files


@dataclass(frozen=True)
class StudyCheck:
    """Each guideline's verdict on a design, as `findings`.

    `bundle` and `fingerprint` are None unless the study was frozen.
    """

    findings: list[Finding]
    bundle: Path | None = None
    fingerprint: str | None = None

    @property
    def passed(self) -> bool:
        """Whether no guideline is unmet."""
        return all(finding.verdict != UNMET for finding in self.findings)


def check_study(
    design: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> StudyCheck:
    """Apply the guidelines to a design file. If each is met or waived, freeze the study into the folder `out`."""
    path = design_path(Path(design))
    folder = None if out is None else ResultFolder(out, layout.BUNDLE_KIND)
    if folder:
        _claim(folder, overwrite)
    stated, root = read_design(path), path.parent
    stimuli = read_stimuli(file_named(root, stated.stimuli), stated)
    for validate in (primary_test, scales, assumptions):
        validate(stated)
    teacher = teacher_files(file_named(root, str(stated.teacher)), stated, stimuli) if stated.teaches_live else []
    study = Evidence(stated, stimuli, sample_size(stated, stimuli), _audit(stated, root))
    painter = Painter(stated, stimuli, root)
    check = StudyCheck(apply_guidelines(study))
    if folder is None or not check.passed:
        return check
    # A draft first, so that a missing picture leaves an earlier bundle whole.
    with tempfile.TemporaryDirectory() as draft:
        fingerprint = _freeze(study, painter, teacher, Path(draft), progress)
        write_text(Path(draft, layout.PREREGISTRATION_FILE), preregistration(study, check.findings, fingerprint))
        _claim(folder, overwrite)
        folder.clear()
        for stale in folder.path.glob(f"{layout.PREVIEW_FILE}*"):
            stale.unlink()
        for name in _files(Path(draft)):
            shutil.move(Path(draft, name), folder.file(name))
    findings = [finding._asdict() for finding in check.findings]
    folder.finish(title=stated.title, fingerprint=fingerprint, seed=stated.seed, findings=findings)
    return StudyCheck(check.findings, folder.path, fingerprint)


def _claim(folder: ResultFolder, overwrite: bool) -> None:
    if (folder.path / layout.RESPONSES_FILE).exists():
        raise RegardError(f"{folder.path} has been served, so it stays as it is. Freeze into another folder.")
    folder.claim(overwrite=overwrite, names=[layout.FROZEN_FILE, layout.PREREGISTRATION_FILE])
    own = (layout.MEDIA_FOLDER, layout.MAPS_FOLDER, layout.TEACHER_FOLDER)
    if not (folder.path / RESULT_FILE).exists() and folder.taken(own):
        raise RegardError(f"{folder.path} holds files that a bundle would replace. Freeze into a folder of its own.")


def _audit(design: Design, root: Path) -> dict[str, bool] | None:
    if design.audit is None:
        return None
    summary = read_result(file_named(root, design.audit), "audit")["summary"]
    return {row["method"]: bool(row.get("beats_controls")) for row in summary}


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _freeze(study: Evidence, painter: Painter, teacher: list[Path], draft: Path, progress: Progress | None) -> str:
    design = study.design
    for name in (layout.MEDIA_FOLDER, layout.MAPS_FOLDER, layout.TEACHER_FOLDER):
        (draft / name).mkdir()

    def save(content: bytes) -> str:
        name = f"{layout.checksum(content)[:32]}.jpg"  # says nothing of the class, the method or the condition
        (draft / layout.MEDIA_FOLDER / name).write_bytes(content)
        return name

    painted = on_all_cores(lambda row: painter.paint(row, save), range(len(study.stimuli)), progress)
    for name, maps in painter.shown_maps.items():
        each: dict[str, Any] = {f"maps/{position}": maps[image] for position, image in enumerate(sorted(maps))}
        each |= {"ids": sorted(maps), "geometry": "input"}
        save_arrays(draft / layout.MAPS_FOLDER / f"{name}.npz", each, compressed=True)
    for file in teacher:
        shutil.copy(file, draft / layout.TEACHER_FOLDER)
    checksums = {name: layout.checksum((draft / name).read_bytes()) for name in _files(draft)}
    frozen = layout.frozen_bytes(design, painted, checksums, needed=study.size and to_recruit(design, study.size))
    (draft / layout.FROZEN_FILE).write_bytes(frozen)
    return layout.checksum(frozen)
