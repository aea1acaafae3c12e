"""Every reader gives the clean result, or names the cause, for files as people and spreadsheets save them."""

import re
import shutil
import unicodedata
from functools import partial

import pytest
from saved.readers import READERS, Reader
from study import kit

from regard.errors import RegardError
from regard.study.analysis.exports import read_export
from regard.study.design_file import read_design
from regard.workflows.study_check import check_study
from regard.workflows.study_export import simulate_study

composed, decomposed = (partial(unicodedata.normalize, form) for form in ("NFC", "NFD"))


def _joined(rows, separator, end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def _each(change, rows):
    return [[change(cell) for cell in row] for row in rows]


def _decimal_comma(cell):
    return re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell)


def _empty_rows(rows, separator):
    return _joined([[], rows[0], [], [""] * len(rows[0]), *rows[1:], [""] * len(rows[0]), []], separator)


# Each takes the cells and the separator, and gives the file's text.
VARIANTS = {
    "semicolons": lambda rows, _: _joined(_each(_decimal_comma, rows), ";"),
    "byte-order mark": lambda rows, separator: "\ufeff" + _joined(rows, separator),
    "CRLF": lambda rows, separator: _joined(rows, separator, "\r\n"),
    "headings in capitals": lambda rows, separator: _joined([*_each(str.upper, rows[:1]), *rows[1:]], separator),
    "letter case": lambda rows, separator: _joined([*rows[:-1], *_each(str.upper, rows[-1:])], separator),
    "spaces": lambda rows, separator: _joined(_each(" {} ".format, rows), separator),
    "empty rows": _empty_rows,
    "title": lambda rows, separator: "Étude 2, exported in May\n\n" + _joined(rows, separator),
    "accents decomposed": lambda rows, separator: decomposed(_joined(rows, separator)),
    "accents mixed": lambda rows, separator: _joined([*rows[:-1], *_each(decomposed, rows[-1:])], separator),
}


def save_as(variant, path, separator=","):
    rows = [line.split(separator) for line in path.read_text(encoding="utf-8").splitlines()]
    path.write_bytes(VARIANTS[variant](rows, separator).encode())


@pytest.mark.parametrize("name", READERS)
def test_every_reader_takes_every_variant(name, tmp_path):
    reader: Reader = READERS[name]
    path = reader.write(tmp_path / "typed")
    clean, text = reader.result(path), path.read_bytes()
    for variant in VARIANTS:
        if not {"headings in capitals": reader.header, "letter case": reader.typed}.get(variant, True):
            continue
        path.write_bytes(text)
        save_as(variant, path, reader.separator)
        if variant in reader.refuses:
            with pytest.raises(RegardError, match=reader.refuses[variant]):
                reader.result(path)
        else:
            assert reader.result(path) == clean, variant
    # Photos that came from a Mac. Their ids keep the disk's spelling.
    assert composed(repr(reader.result(reader.write(tmp_path / "mac", decomposed)))) == repr(clean)


@pytest.fixture(scope="module")
def materials(tmp_path_factory):
    return kit.write_materials(tmp_path_factory.mktemp("materials"))


def test_an_export_that_a_spreadsheet_saved_again(tmp_path, materials, monkeypatch):
    monkeypatch.setattr("regard.study.pictures.PICTURE_SIDE", 16)
    design = {"conditions": {"sans-é": {}, "avec-é": {"explanation": "saliency"}}}
    simulate_study(
        kit.freeze(tmp_path, materials, pages=[kit.trials("predict", 4), kit.SCALE], **design),
        tmp_path / "clean",
        participants=6,
    )

    def measures(folder):
        data = read_export(folder)
        return [(each.title, each.rows.to_numpy().tolist()) for each in (data.main, *data.others)]

    clean = measures(tmp_path / "clean")
    for variant in VARIANTS:
        folder = shutil.copytree(tmp_path / "clean", tmp_path / variant)
        for path in folder.glob("*.csv"):
            save_as(variant, path)
        if variant == "letter case":
            with pytest.raises(RegardError, match="has a condition that the study does not"):
                measures(folder)
        else:
            assert measures(folder) == clean, variant


DESIGN = """title: Étude
conditions: {contrôle: {}}
participants: {per_condition: 5}
power: {effect: 0.25}
pages:
  - {type: instructions, name: début, title: Début, text: Lisez., conditions: [contrôle]}
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ufeff" + DESIGN, None),
        (DESIGN.replace("\n", "\r\n"), None),
        (DESIGN.replace("\n", "  \n\n").replace(": ", " :  "), None),
        (DESIGN.replace("[contrôle]", decomposed("[contrôle]")), None),
        (decomposed(DESIGN), None),
        (DESIGN.replace("title: Étude", "Title: Étude"), "Line 1 .*Did you mean 'title'"),
        (DESIGN.replace(" {effect: 0.25}", "\n  effect: 0,25"), "Line 5 .*must be a number, not '0,25'"),
        (DESIGN.replace("0.25", "0,25"), "Line 4 .*decimal point"),
        ("My study\n\n" + DESIGN, "Line 1 .*Start a comment with #"),
    ],
)
def test_a_design_as_it_was_typed(tmp_path, text, message):
    (tmp_path / "clean.yaml").write_bytes(DESIGN.encode())
    (tmp_path / "study.yaml").write_bytes(text.encode())
    if message:
        with pytest.raises(RegardError, match=message):
            read_design(tmp_path / "study.yaml")
    else:
        assert read_design(tmp_path / "study.yaml") == read_design(tmp_path / "clean.yaml")


def test_a_design_finds_its_files_however_the_disk_spells_them(tmp_path, materials):
    shutil.copytree(materials, tmp_path / decomposed("Matériel"))
    paths = {"images": "matériel\\Photos", "stimuli": "Matériel/stimuli.CSV"}
    design = kit.write_design(tmp_path, materials, explanations={"saliency": {"maps": "matériel/maps.npz"}}, **paths)
    assert check_study(design).passed
