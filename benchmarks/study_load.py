"""Simulated participants against `regard study serve` on loopback.

    python benchmarks/study_load.py WORK [--people 500] [--seconds 40] [--kills 0]

Each joins within the first two seconds, then answers every two seconds and fetches each picture. One in ten labels
adaptive questions and asks for a live lesson, all at about the same time. The first run builds the study in WORK.
"""

import argparse
import asyncio
import json
import random
import re
import secrets
import shutil
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from harness import print_machine

import regard
from regard.study.guidelines import GUIDELINES
from regard.workflows.study_check import check_study
from regard.workflows.study_export import export_study

PACE_S = 2
QUESTIONS, EXAMPLES, TEST_IMAGES = 10, 20, 126


def build(work):
    """A teaching study of generated shapes, with a pool of about 1,000 images."""
    if (work / "bundle/result.json").exists():
        return
    if not (work / "study/result.json").exists():
        from regard.workflows.study_init import init_study

        shapes = regard.write_shapes(work / "shapes", per_class=315, size=64, overwrite=True)
        regard.train(shapes, work / "model", model="test_resnet", pretrained=False, size=64, epochs=2, overwrite=True)
        options = {"template": "teaching", "count": TEST_IMAGES, "audited": False, "overwrite": True}
        init_study(work / "model", shapes, work / "study", **options)
    freeze(work)


def freeze(work):
    """Turn the teaching study in WORK/study into the load test's bundle."""
    design = yaml.safe_load((work / "study/study.yaml").read_text())
    design["conditions"] = {f"plain-{n}": {"explanation": "gradcam"} for n in range(9)}
    design["conditions"]["taught"] = {"explanation": "gradcam", "lesson": "lookahead"}
    taught = {"conditions": ["taught"], "set": "pool"}
    questions = {"task": "label", "count": QUESTIONS, "options": "all", "adaptive": True}
    design["pages"] = [
        {"type": "trials", "name": "labels", **questions, **taught},
        {"type": "lesson", "name": "lesson", "count": EXAMPLES, **taught},
        {"type": "trials", "name": "test", "task": "predict", "set": "test"},
    ]
    design |= {"participants": {"per_condition": 10_000}, "waive": dict.fromkeys(GUIDELINES, "A load test.")}
    del design["primary"]
    (work / "study/load.yaml").write_text(yaml.safe_dump(design, sort_keys=False))
    start = time.perf_counter()
    check_study(work / "study/load.yaml", work / "bundle")
    pictures = len(list(work.glob("bundle/media/*")))
    print(f"Froze {pictures:,} pictures in {time.perf_counter() - start:.1f} s")


class Server:
    def __init__(self, bundle, program=None):
        """`program` holds Python's arguments for another server, which prints its address as regard's does."""
        self.program, self.port, self.starts = program or ["-m", "regard", "study", "serve", bundle], 0, []

    async def start(self):
        began = time.perf_counter()
        command = ["-u", *self.program, "--port", str(self.port)]
        self.process = await asyncio.create_subprocess_exec(sys.executable, *command, stdout=asyncio.subprocess.PIPE)
        async for line in self.process.stdout:
            if found := re.match(rb"Progress: http://127.0.0.1:(\d+)/", line):
                self.port = int(found[1])
                self.starts.append(time.perf_counter() - began)
                return
        sys.exit("The server did not start.")

    async def kill(self):
        self.process.kill()
        await self.process.wait()


class Participant:
    """Speaks just enough HTTP to leave the cores to the server, and retries as the pages do."""

    def __init__(self, number, server, times):
        self.number, self.server, self.times = number, server, times
        self.token, self.streams, self.saved = secrets.token_hex(24), None, []

    async def request(self, kind, path, content=None):
        body = b"" if content is None else json.dumps(content).encode()
        head = f"{'GET' if content is None else 'POST'} /{path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        head += f"Authorization: Bearer {self.token}\r\nContent-Length: {len(body)}\r\n\r\n"
        start, wait = time.perf_counter(), 0.25
        while True:
            try:
                self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.server.port)
                self.streams[1].write(head.encode() + body)
                headers = await self.streams[0].readuntil(b"\r\n\r\n")
                reply = await self.streams[0].readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
                break
            except (OSError, EOFError):
                if self.streams:
                    self.streams[1].close()
                self.streams, kind = None, f"{kind.split(',')[0]}, retried"
                await asyncio.sleep(wait * (0.5 + random.random()))
                wait = min(2 * wait, 4)
        assert headers.startswith(b"HTTP/1.1 200"), reply
        self.times[kind].append((start, time.perf_counter()))
        return reply if kind.startswith("picture") else json.loads(reply)

    async def take_part(self, stop, pace=PACE_S):
        await asyncio.sleep(random.uniform(0, pace))
        await self.request("join", "api/join", {})
        screen, due = await self.request("first page", "api/step"), time.perf_counter()
        while screen["kind"] != "done" and not stop.is_set():
            for part in [screen, *screen["examples"]]:
                for picture in part.get("pictures", ()):
                    await self.request("picture", picture["src"])
            due = max(due + pace, time.perf_counter())
            await asyncio.sleep(due - time.perf_counter())
            mark = 1000 * (self.number + 1) + screen["step"]  # no two answers share a response time
            answer = {"step": screen["step"], "rt_ms": mark}
            if screen["kind"] == "choice":
                answer["choice"] = random.randrange(len(screen["options"]))
            screen = (await self.request("save", "api/answer", answer))["next"]
            self.saved.append((mark, answer.get("choice", -1) + 1))
            screen = screen or await self.request("lesson" if len(self.saved) == QUESTIONS else "question", "api/step")
        self.streams[1].close()


async def run(bundle, people, seconds, kills):
    server, times, stop = Server(bundle), defaultdict(list), asyncio.Event()
    await server.start()
    try:
        crowd = [Participant(number, server, times) for number in range(people)]
        everyone = asyncio.gather(*(participant.take_part(stop) for participant in crowd))
        for _ in range(kills):
            await asyncio.sleep(random.uniform(0.5, 1.5) * seconds / (kills + 1))
            await server.kill()
            await server.start()
        await asyncio.sleep(seconds / (kills + 1))
        stop.set()
        await everyone
    finally:
        await server.kill()
    return times, [answer for participant in crowd for answer in participant.saved], server.starts


def report(times, saved, starts, export):
    lessons = times["lesson"] + times["lesson, retried"]
    if lessons:
        first, last = min(start for start, _ in lessons), max(end for _, end in lessons)
        times["save, while lessons are chosen"] = [each for each in times["save"] if first <= each[0] <= last]
    print("| Request | Count | Median ms | 95th percentile | 99th | Longest |\n|---|--:|--:|--:|--:|--:|")
    for kind in sorted(kind for kind in times if times[kind]):
        figures = np.percentile(1000 * np.diff(times[kind]), [50, 95, 99, 100])
        print(f"| {kind} | {len(times[kind]):,} | {' | '.join(f'{figure:,.1f}' for figure in figures)} |")
    trials = pd.read_csv(export / "trials.csv")
    stored = Counter(zip(trials["rt_ms"], trials["position"], strict=True))
    if (export / "lessons.csv").exists():
        stored.update((mark, 0) for mark in pd.read_csv(export / "lessons.csv").query("rank == 1")["rt_ms"])
    lost, extra = (Counter(saved) - stored).total(), (stored - Counter(saved)).total()
    arrivals = pd.get_dummies(pd.read_csv(export / "participants.csv")["condition"]).cumsum()
    gap = (arrivals.max(axis=1) - arrivals.min(axis=1)).max()
    print(f"{len(starts) - 1} kills; the server starts in a median of {np.median(starts):.1f} s")
    print(f"{len(saved):,} answers acknowledged, {lost} lost, {extra} duplicated")
    print(f"{len(arrivals)} participants; at any arrival, condition sizes differ by at most {gap}")
    return not lost and not extra and gap <= 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--people", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=40, help="that the server is up, in all")
    parser.add_argument("--kills", type=int, default=0)
    options = parser.parse_args()
    print_machine()
    build(options.work)
    served, export = options.work / "served", options.work / "export"
    shutil.rmtree(served, ignore_errors=True)
    shutil.copytree(options.work / "bundle", served)
    random.seed(0)
    measured = asyncio.run(run(served, options.people, options.seconds, options.kills))
    start = time.perf_counter()
    export_study(served, export, overwrite=True)
    print(f"Exported in {time.perf_counter() - start:.2f} s")
    sys.exit(not report(*measured, export))


if __name__ == "__main__":
    main()
