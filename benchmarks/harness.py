"""What the benchmark scripts share."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REGARD = [sys.executable, "-m", "regard"]


def data_folder(name):
    """A dataset below the folder that REGARD_DATA names."""
    folder = Path(os.environ.get("REGARD_DATA", "")) / name
    if "REGARD_DATA" not in os.environ or not folder.exists():
        sys.exit(f"Set REGARD_DATA to a folder that holds {name}; docs/benchmarks.md gives the layout.")
    return folder


def best_time(work, repeats=3):
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def print_machine():
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    print(f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, Python {platform.python_version()}")


def print_rows(title, headings, rows):
    print(f"\n{title}\n\n| {' | '.join(map(str, headings))} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.1f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)


def run_measured(command):
    """A process's time and peak memory, which is at least this one's, and what it printed. For Linux and macOS."""
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            raise ChildProcessError(errors.read()[-2000:])
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "megabytes": megabytes}, printed


def save_figure(drawing, path):
    """As a report would show it, on white, and the same bytes each time."""
    import matplotlib

    from regard.render.plots import STYLE

    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE | {"svg.fonttype": "none"}):
        drawing.savefig(path, metadata={"Date": None, "Creator": None})
