"""The tour's bookkeeping on stand-in stops, and its real stops on a tiny network."""

import re
import shlex

import pytest
import typer.main

import regard
from regard.cli import app
from regard.workflows.demo_route import ROUTE, Stop
from regard.workflows.demo_stops import Seen
from regard.workflows.demo_tour import tour


def stand_in(name, visits, needs=(), stopped=()):
    def visit(site):
        if name in stopped:
            raise KeyboardInterrupt
        visits.append(name)
        (site / f"{name}.html").write_text("")
        return Seen([f"<{name}> was found."], site / f"{name}.html")

    visit.__name__ = name
    return Stop(visit, f"{name}?", "Nothing.", ["demo"], needs)


def test_a_stopped_tour_continues_where_it_was(tmp_path):
    visits = []
    with pytest.raises(KeyboardInterrupt):
        tour(tmp_path, route=[stand_in(name, visits, stopped="b") for name in "abc"])
    assert not (tmp_path / "result.json").exists()
    route = [stand_in(name, visits) for name in "abc"]
    assert tour(tmp_path, route=route)["status"] == "complete" and visits == list("abc")
    assert "&lt;a&gt; was found" in (tmp_path / "index.html").read_text()
    (tmp_path / "b.html").unlink()
    with pytest.raises(regard.RegardError, match=r"b\.html is gone"):
        tour(tmp_path, route=route)
    tour(tmp_path, route=route, overwrite=True)
    assert visits == list("abcabc")


def test_a_stop_without_its_extra_is_listed_and_added_later(tmp_path):
    visits = []
    info = tour(tmp_path, route=[stand_in("a", visits, [("no_such_module", "drive")]), stand_in("b", visits)])
    assert (info["status"], list(info["missing"]), visits) == ("partial", ["a"], ["b"])
    assert re.search(r"pip install .*\[drive\]", (tmp_path / "index.html").read_text())
    assert tour(tmp_path, route=[stand_in(name, visits) for name in "ab"])["missing"] == {} and visits == ["b", "a"]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "audit").mkdir()
    with pytest.raises(regard.RegardError, match="a folder of its own"):
        tour(tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["audit"]


@pytest.mark.parametrize("line", [line for stop in ROUTE for line in stop.commands])
def test_the_commands_on_the_index_parse(line):
    command, words = typer.main.get_command(app), shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert not command.make_context("regard", words).args


def test_the_real_stops_on_a_tiny_network(tmp_path):
    # The others download a model, or take long, and their workflows have tests of their own.
    route = [stop for stop in ROUTE if stop.name in ("train", "gaze", "compare")]
    info = tour(tmp_path, route=route, backbone="test_resnet", pretrained=False, per_class=10)
    page = (tmp_path / "index.html").read_text()
    assert info["status"] == "complete" and str(tmp_path) not in page + (tmp_path / "result.json").read_text()
    for section, stop in zip(page.split("<h2")[1:], route, strict=True):
        assert stop.question in section.replace("&#39;", "'") and "Simulated" in section and "<img" in section
        report, *others = (tmp_path / link for link in re.findall('href="(.*?)"', section))
        assert report.is_file() and len(others) == len(stop.then) and all(link.exists() for link in others)
