import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard.data import tables
from regard.data.tables import read_table, write_table
from regard.errors import RegardError

COLUMNS = {"name": ("name", "label"), "x": ("x [*]",), "time": ("time [*]",)}


@pytest.fixture
def read(tmp_path):
    def read_text(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, COLUMNS, required=["name", "x"], numeric=["x", "time"])

    return read_text


@pytest.mark.parametrize(
    "content",
    [
        "name,x\na,512.5\nb,1234\n",
        "\ufeffName ; X \r\n a ; 512,5 \r\nb;1234",
        "name\tx\ra\t512,5\rb\t1.234\r",
        'name,x\na,"512,5"\nb,"1 234"\n',
        'name,x\na,512.5\nb,"1,234"\n',
        "My study, day 2\n\nname,x,\n\na,512.5,\n,,\nb,1.234e3,,,\n\n",
        'note|x|label\n"two\nlines | here"|512.5|a\n|1234|b\n',
        "sep=;\nname;x;note\na;512,5\nb;1234;short rows are fine\n",
    ],
)
def test_spellings_of_one_table(read, content):
    table = read(content)
    assert table.text("name") == ["a", "b"]
    assert table.numbers("x").tolist() == [512.5, 1234]
    assert "time" not in table


@pytest.mark.parametrize(
    ("heading", "unit"),
    [("time_ms", "ms"), ("Time [µs]", "μs"), ("Time (in secs)", "secs"), ("timeMs", "ms"), ("time", "")],
)
def test_unit_in_heading(read, heading, unit):
    assert read(f"name,x,{heading}\na,1,2\n").unit("time") == unit


def test_text_stays_text_and_missing_numbers_are_nan(read):
    table = read("name,x\n007,\nNA,.\n1e3,NaN\n")
    assert table.text("name") == ["007", "NA", "1e3"]
    assert np.isnan(table.numbers("x", blank=True)).all()
    with pytest.raises(RegardError, match=r"Line 2 .* has no x"):
        table.numbers("x")


def test_header_without_rows(read):
    assert read("name,x\n").text("name") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("name,y\na,1\n", "no x column.*'name', 'y'"),
        ("name,x,X\na,1,2\n", "2 columns for x"),
        ("name,x [px],x [mm]\na,1,2\n", "2 columns for x"),
        ("name,x\na,1\n\nb,12px\n", "Line 4 .*'12px', which is not a number"),
        ("name,x\na,inf\n", "not a finite number"),
        ("name;x\na;1,234\nb;7\n", "Line 2 .*decimals or thousands"),
        ("name,x\na,512,5\n", "Line 2 .*more cells than the header"),
        ("name,x\n" + "a,1\n" * 70 + "a,1,2,3,4\n", "Line 72 .*more cells than the header"),
        ('name,x\n"a,1\nb,2\n', "never closed"),
        ("name,x\né,1\n".encode("cp1252"), "not UTF-8"),
        ("name,x\na,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_table_names_the_cause(read, content, message):
    with pytest.raises(RegardError, match=message):
        read(content)


def test_rows_and_line_numbers_survive_chunking(read, monkeypatch):
    monkeypatch.setattr(tables, "_CELLS_AT_ONCE", 21)
    body = "name;x\n" + "".join(f"n{row % 9};{row}{',5' * (row > 60)}\n" for row in range(80))
    table = read(body)
    assert table.numbers("x").tolist() == [row + 0.5 * (row > 60) for row in range(80)]
    assert table.text("name") == [f"n{row % 9}" for row in range(80)]
    with pytest.raises(RegardError, match="Line 82 "):
        read(body + "z;oops\n")


def test_spreadsheet(tmp_path, read):
    path, rows = tmp_path / "book.xlsx", pd.DataFrame({"Name": [7, "b"], "X": [512.5, "3,5"]})

    def save(**sheets):
        with pd.ExcelWriter(path) as book:
            for name, frame in sheets.items():
                frame.to_excel(book, sheet_name=name, startrow=2, index=False)
        return read_table(path, COLUMNS, required=["name", "x"], numeric=["x"])

    table = save(notes=pd.DataFrame({"about": ["nothing"]}), data=rows)
    assert (table.text("name"), table.numbers("x").tolist()) == (["7", "b"], [512.5, 3.5])
    assert table.cells.index.tolist() == [4, 5]
    with pytest.raises(RegardError, match="sheets 'one', 'two'"):
        save(one=rows, two=rows)
    with pytest.raises(RegardError, match="does not open as a spreadsheet"):
        read("name,x\n", "text.xlsx")


@given(
    st.lists(
        st.tuples(st.text("ab=+-@',;\"\n é1", min_size=1).map(str.strip).filter(bool), st.floats(-1e9, 1e9)), min_size=1
    )
)
def test_written_tables_read_back_and_hold_no_formula(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    frame = pd.DataFrame(rows, columns=["name", "x"])
    write_table(frame, path)
    table = read_table(path, COLUMNS, required=["name", "x"], numeric=["x"])
    assert table.text("name") == frame["name"].tolist()
    np.testing.assert_allclose(table.numbers("x"), frame["x"], rtol=1e-12, atol=1e-12)
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(file))
