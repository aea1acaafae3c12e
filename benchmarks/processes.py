"""One process against two under torchrun, on two cores and generated images.

python benchmarks/processes.py [audit explain train freeze retrain]
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import print_machine, print_rows

import regard

MODEL = "timm/resnet18.a1_in1k"
SETUPS = {"1 process, 1 thread": (1, 1), "1 process, 2 threads": (1, 2), "2 processes, 1 thread each": (2, 1)}


def audit(shapes, out):
    result = regard.audit(MODEL, shapes, out, methods="gradcam", labels=False, limit=4, gallery=False)
    return result.summary.loc["gradcam", "gap"]


def explain(shapes, out):
    regard.save_explanations(MODEL, shapes, out, methods="ig", labels=False, steps=8, limit=8)
    return abs(regard.load_maps(out / "ig.npz")[0]).sum()


def train(shapes, out):
    return regard.train(shapes, out, model=MODEL, size=128, epochs=2, batch_size=32).history["loss"].iloc[-1]


def freeze(shapes, out):
    return regard.train(shapes, out, model=MODEL, size=320, freeze=True).history["loss"].iloc[-1]


def retrain(shapes, out):
    options = {"methods": "gradcam", "retraining": "each", "fractions": [0.3, 0.7], "seeds": 1, "announce": str}
    return regard.retrain(shapes, out, size=32, epochs=4, **options).curves["probability"].mean()


JOBS = {job.__name__: job for job in (audit, explain, train, freeze, retrain)}


def work(shapes, out, names):
    """Each call is timed whole, from loading the model to writing the result, but after the imports."""
    regard.audit, regard.save_explanations, regard.train, regard.retrain  # noqa: B018
    for name in names:
        start = time.perf_counter()
        value = JOBS[name](shapes, out / name)
        if os.environ.get("RANK", "0") == "0":
            (out / f"{name}.json").write_text(json.dumps([time.perf_counter() - start, float(value)]))


def launch(processes, threads, arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        rendezvous = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", str(processes), *rendezvous] * (processes > 1)
    variables = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
    variables["GLOO_SOCKET_IFNAME"] = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    subprocess.run([sys.executable, *launcher, __file__, "work", *arguments], env=os.environ | variables, check=True)


def main(names):
    print_machine()
    with tempfile.TemporaryDirectory() as root:
        shapes = regard.write_shapes(Path(root) / "shapes", per_class=25, size=64)
        folders = [Path(root) / str(number) for number in range(len(SETUPS))]
        for setup, folder in zip(SETUPS.values(), folders, strict=True):
            launch(*setup, [shapes, folder, *names])
        rows = []
        for name in names:
            seconds, values = zip(*(json.loads((each / f"{name}.json").read_text()) for each in folders), strict=True)
            rows.append((name, *seconds, *(f"{abs(value / values[0] - 1):.0e}" for value in values[1:])))
    print_rows("Seconds", ["Job", *SETUPS, "Result's relative change: 2 threads", "2 processes"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["work"]:
        work(Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
    else:
        main(sys.argv[1:] or list(JOBS))
