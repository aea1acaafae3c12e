"""Times every feature through Python and the command line, beside a peer or a baseline, on Linux or macOS.

    python benchmarks/all.py [--only NAME ...] [--small] [--cpu] [--again] [--work FOLDER]

Each figure comes from a fresh process and is kept in the work folder, so a stopped run continues. suite/features.py
lists the features. This process imports little, because a child's peak memory counts its parent's.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from harness import REGARD, print_machine, print_rows, run_measured
from suite.features import FEATURES

WAYS = ("python", "command", "peer")


def cpu_time():
    return time.process_time() + os.times().children_user + os.times().children_system


def act(work, name, count, way, out):
    """In the fresh process: make the inputs, or time one call, after the imports that prepare it."""
    from suite.inputs import Inputs

    feature, inputs = FEATURES[name], Inputs(work / "inputs", int(count))
    if way == "inputs":
        print(json.dumps({need: str(getattr(inputs, need)) for need in feature.needs}))
        return
    call = getattr(feature, way)(inputs, Path(out))
    wall, cpu = time.perf_counter(), cpu_time()
    call()
    print(json.dumps({"seconds": time.perf_counter() - wall, "cpu_seconds": cpu_time() - cpu}))


def in_fresh_process(work, feature, count, way, out=""):
    """What `act` printed last, and the whole process's figures."""
    figures, printed = run_measured([sys.executable, __file__, "--work", work, "--act", feature.name, count, way, out])
    return json.loads(printed.splitlines()[-1]), figures


def measure(work, feature, count, way, paths):
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        out = Path(scratch, "out")
        if way == "command" and isinstance(feature.command, str):
            return run_measured([*REGARD, *(word.format(**paths, out=out) for word in feature.command.split())])[0]
        of_call, of_process = in_fresh_process(work, feature, count, way, out)
        return of_process | of_call


def measured_row(work, feature, count):
    """The figures of each way that the feature has. A slow peer's are those of the small size, scaled."""
    row, paths = {}, None
    for way in (way for way in WAYS if getattr(feature, way)):
        size = feature.small if way == "peer" and feature.scaled else count
        kept = work / "times" / feature.name / f"{size}-{way}.json"
        if not kept.exists():
            paths = paths or in_fresh_process(work, feature, count, "inputs")[0]
            figures = measure(work, feature, size, way, paths)
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.with_suffix(".new").write_text(json.dumps(figures))
            kept.with_suffix(".new").replace(kept)
        row[way] = json.loads(kept.read_text()) | {"scale": count / size}
    return row


def cells(feature, count, row, clock):
    times = {way: figures[clock] * figures["scale"] for way, figures in row.items()}
    shown = {
        way: f"{times[way]:,.2f} s, {figures['megabytes']:,.0f} MB"
        if figures["scale"] == 1
        else f"≈{times[way]:,.0f} s"
        for way, figures in row.items()
    }
    ratio = times["peer"] / times.get("python", times.get("command"))
    size = f"{count:,} {feature.unit}" if feature.unit else ""
    return feature.name, size, *(shown.get(way, "") for way in WAYS), f"{ratio:,.{2 if ratio < 10 else 0}f}x"


def rows(features, options, failures):
    for feature in features:
        for count in feature.sizes[: 1 if options.small else None]:
            try:
                row = measured_row(options.work, feature, count)
                yield cells(feature, count, row, "cpu_seconds" if options.cpu else "seconds")
            except ChildProcessError as error:
                failures.append(f"{feature.name} failed: {error}")
                break


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", action="extend", choices=FEATURES, metavar="NAME", help=" ".join(FEATURES))
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    parser.add_argument("--cpu", action="store_true", help="print CPU seconds, which a busy machine disturbs less")
    parser.add_argument("--again", action="store_true", help="discard the kept figures of these features")
    parser.add_argument("--work", type=Path, default=Path(__file__).parents[1] / "build" / "benchmarks")
    parser.add_argument("--act", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.act:
        return act(options.work, *options.act)
    features, failures = [FEATURES[name] for name in options.only or FEATURES], []
    for feature in features if options.again else ():
        shutil.rmtree(options.work / "times" / feature.name, ignore_errors=True)
    options.work.mkdir(parents=True, exist_ok=True)
    print_machine()
    headings = ["Feature", "Input", "Python", "Command", "Peer", "Peer's time over ours"]
    print_rows("Time and peak memory", headings, rows(features, options, failures))
    about = [(f.name, f"{f.usual:,} {f.unit}" if f.unit else "", f.work, f.peer_name) for f in features]
    print_rows("What is timed", ["Feature", "Usual size", "Work", "Peer or baseline"], about)
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
