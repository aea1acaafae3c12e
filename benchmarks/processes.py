"""One process against two under torchrun, on two cores and generated images.

python benchmarks/processes.py [SCALE]    SCALE multiplies the audited images and the epochs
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
SETUPS = ((2, 1), (1, 1), (1, 2))  # processes, and the threads of each


def audit(shapes, out, scale):
    result = regard.audit(MODEL, shapes, out, methods="gradcam", labels=False, limit=4 * scale, gallery=False)
    return result.summary.loc["gradcam", "gap"]


def train(shapes, out, scale):
    result = regard.train(shapes, out, model=MODEL, size=128, epochs=2 * scale, batch_size=32)
    return result.history["loss"].iloc[-1]


def work(scale, shapes, out):
    """Each call is timed whole, from loading the model to writing the result, but after the imports."""
    regard.audit, regard.train  # noqa: B018
    found = []
    for job in (audit, train):
        start = time.perf_counter()
        value = job(shapes, out / job.__name__, scale)
        found += [time.perf_counter() - start, f"{value:.5f}"]
    if os.environ.get("RANK", "0") == "0":
        (out / "found.json").write_text(json.dumps(found))


def launch(processes, threads, scale, shapes, out):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        rendezvous = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", str(processes), *rendezvous] * (processes > 1)
    variables = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
    variables["GLOO_SOCKET_IFNAME"] = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    subprocess.run([sys.executable, *launcher, __file__, scale, shapes, out], env=os.environ | variables, check=True)
    return processes, threads, *json.loads((out / "found.json").read_text())


def main(scale="1"):
    print_machine()
    with tempfile.TemporaryDirectory() as root:
        shapes = regard.write_shapes(Path(root) / "shapes", per_class=25, size=64)
        rows = (launch(*setup, scale, shapes, Path(root) / str(number)) for number, setup in enumerate(SETUPS))
        print_rows("ResNet-18", ["Processes", "Threads each", "Audit, s", "Gap", "Training, s", "Last loss"], rows)


if __name__ == "__main__":
    work(int(sys.argv[1]), *map(Path, sys.argv[2:])) if sys.argv[2:] else main(*sys.argv[1:])
