"""How processes agree, with threads in their place, and what one process does under a launcher."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from scaling import launched
from torch import distributed
from typer.testing import CliRunner

import regard
from regard.cli import app
from regard.data.results import ResultFolder
from regard.nn import accelerating, team
from regard.nn.devices import pick_device
from regard.nn.team import Team
from regard.workflows.work_folder import working_in


def in_two(work, store=None):
    """What `work(team)` returns or raises in each."""
    store = store or distributed.HashStore()
    with ThreadPoolExecutor(2) as pool:
        ends = [pool.submit(lambda n: work(Team(team._joined(store, n, 2), n, 2)), rank) for rank in range(2)]
    return [end.exception() or end.result() for end in ends]


@pytest.fixture
def launcher(monkeypatch):
    """As the second of two processes. No rendezvous is set up, so waiting for the first would fail."""
    variables = {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    for name, value in (variables | {"ACCELERATE_USE_CPU": "True", "ACCELERATE_MIXED_PRECISION": "bf16"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(distributed, "init_process_group", lambda *_, **__: pytest.fail("It waits for the others."))


def test_what_an_earlier_attempt_left_in_the_store_is_not_read():
    store = distributed.HashStore()
    for word in ("first", "second"):
        assert in_two(lambda own, word=word: own.lead(lambda: [word, own.rank]), store) == [[word, 0]] * 2


def test_a_process_that_fell_silent_is_named(monkeypatch):
    monkeypatch.setattr(team, "_SECONDS_OF_SILENCE", 0.05)
    assert "Process 1 no longer answers" in str(in_two(lambda own: own.meet() if own.leads else None)[0])


def test_an_error_in_one_process_reaches_the_other(monkeypatch, launcher):
    store = distributed.HashStore()
    monkeypatch.setattr(team, "_launchers_store", lambda: store)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(lambda: Team(team._joined(store, 0, 2), 0, 2).meet())
        with pytest.raises(ZeroDivisionError), team.together():
            raise ZeroDivisionError
    assert "Process 1 stopped with ZeroDivisionError" in str(first.exception())


@pytest.mark.parametrize(("differing", "message"), [("folder", "do not all see the same"), ("seed", "differ in: seed")])
def test_processes_with_different_jobs_are_refused(tmp_path, differing, message):
    def work(own):
        folder = ResultFolder(tmp_path / str(own.rank * (differing == "folder")), "train")
        with working_in(folder, False, own) as scratch:
            scratch.begin({"seed": own.rank * (differing == "seed")})

    assert all(message in str(error) for error in in_two(work)) and not list(tmp_path.iterdir())


def test_a_cell_is_trained_alone_whatever_the_launcher_says(shapes, tmp_path, request):
    expected = launched.retrain(shapes, tmp_path / "plain")
    request.getfixturevalue("launcher")
    assert launched.retrain(shapes, tmp_path / "launched") == expected


def test_the_users_accelerator_is_neither_used_nor_changed():
    own = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=4)
    try:
        with accelerating.accelerating(torch.device("cpu"), Team()) as ours:
            assert (ours.mixed_precision, ours.gradient_accumulation_steps) == ("no", 1)
        assert (own.mixed_precision, own.gradient_accumulation_steps) == ("bf16", 4)
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)


def test_one_process_may_work_alone(launcher, tmp_path):
    with regard.alone():
        assert len(launched.audit(None, tmp_path)["images"]) == launched.COUNT


def test_other_commands_run_in_the_first_process_only(launcher, monkeypatch, tmp_path):
    command = ["data", "shapes", str(tmp_path / "out"), "--per-class", "10", "--size", "32"]
    second = CliRunner().invoke(app, command)
    assert (second.exit_code, second.output) == (0, "") and not (tmp_path / "out").exists()
    monkeypatch.setenv("RANK", "0")
    assert "Wrote 40 images" in CliRunner().invoke(app, command).output


def test_each_process_takes_the_gpu_of_its_local_rank(launcher, monkeypatch):
    current = [0]
    mocked = {"is_available": lambda: True, "device_count": lambda: 2, "current_device": lambda: current[-1]}
    for name, function in (mocked | {"set_device": current.append}).items():
        monkeypatch.setattr(torch.cuda, name, function)
    assert [str(pick_device(name)) for name in ("auto", "cuda", "cpu")] == ["cuda:1", "cuda:1", "cpu"]
