"""Two real processes on the loopback interface, against one."""

import json
import os
import socket
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
from scaling import launched
from toys import random_images

import regard

TESTS = Path(__file__).parents[1]


def launch(launcher, *arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = {
        "torchrun": "torch.distributed.run --nproc-per-node 2 --max-restarts 1 --master-addr 127.0.0.1 --master-port",
        # Without MPI, accelerate launch starts several processes only under --multi_gpu, on a CPU too.
        "accelerate": "accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 "
        "--main_process_port",
    }[launcher]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    variables = {"PYTHONPATH": str(TESTS), "GLOO_SOCKET_IFNAME": loopback, "CUDA_VISIBLE_DEVICES": ""}
    words = [sys.executable, "-m", *command.split(), *map(str, [port, *arguments])]
    return subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, timeout=600)


def assert_alike(found, expected):
    assert found["images"] == expected["images"]
    np.testing.assert_allclose(found["numbers"], expected["numbers"], rtol=1e-4, atol=1e-6)


def test_two_processes_give_the_results_of_one_and_lose_only_unfinished_work(shapes, tmp_path):
    ended = launch("torchrun", launched.__file__, shapes, tmp_path)
    assert (tmp_path / "abandoned.killed").exists(), ended.stderr[-6000:]
    found = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.json")}
    expected = {name: call(shapes, tmp_path / "one" / name) for name, call in launched.CALLS.items()}
    for name, rank in product(expected, range(2)):
        assert_alike(found[f"{name}-{rank}"], expected[name])
    for name in ("audit", "explain"):  # six steps, each taken once
        steps = [done for rank in range(2) for done, _ in found[f"{name}-{rank}"]["steps"] if done]
        assert sorted(steps) == [2, 4, 6, 8, 10, 11]

    steps = [(done, total) for stage, done, total in found["fine_tune-0"]["steps"] if stage == "kfn: training"]
    assert (tmp_path / "fine_tune.killed").exists() and steps[0][0] == steps[0][1] / 2 + 1  # the second epoch

    steps = []
    assert not (tmp_path / "abandoned/result.json").exists()
    assert_alike(launched.audit(shapes, tmp_path / "abandoned", lambda done, _: steps.append(done)), expected["audit"])
    assert steps[0] == 4  # one process goes on from the steps of both


def test_the_command_line_under_accelerate_prints_once(tmp_path):
    np.save(tmp_path / "images.npy", random_images(launched.COUNT))
    model = f"{launched.__file__}:model"
    options = ["--methods", "ixg", "--batch-size", 16, "-o", tmp_path / "two"]
    ended = launch("accelerate", "-m", "regard", "audit", model, tmp_path / "images.npy", *options)
    assert ended.returncode == 0, ended.stderr[-6000:]
    assert ended.stdout.count("Report:") == 1
    found = regard.load_audit(tmp_path / "two").scores["probability"]
    np.testing.assert_allclose(found, launched.audit(None, tmp_path / "one")["numbers"], atol=1e-6)
