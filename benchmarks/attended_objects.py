"""The figures of docs/attended-objects.md. Usage: python benchmarks/attended_objects.py [sizes] [heads] [test] [speed]

The first of heads, test and speed runs DETR over OSIE's 400 photos, into regard's usual cache.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from harness import best_time, data_folder, print_machine
from PIL import Image
from torchvision.ops import box_iou
from transformers import AutoImageProcessor

import regard
from regard.data.video import open_video
from regard.driving.attend.cache import FrameCache
from regard.driving.attend.clips import open_footage
from regard.driving.attend.detector import load_detector
from regard.driving.attend.fitting import Examples, fit_head, usual_schedule
from regard.driving.attend.heads import design_head
from regard.driving.attend.looking import Looker
from regard.driving.attend.scores import summarize
from regard.workflows.attend_result import headline

CPU, SIGMA_PX, FITTED, TIMED_FRAMES = torch.device("cpu"), 24, 300, 16
GRIDS = (2, 4, 8, 16, 32)


def osie():
    images = regard.open_images(data_folder("osie") / "images")
    splits = ["train"] * FITTED + ["test"] * (len(images) - FITTED)
    return replace(images, splits=splits), data_folder("osie") / "fixations.csv"


def sizes(detector):
    """How many of the confident detections at 800 px are found again, on five photos and five city frames."""
    files = [file for name in ("osie/images", "driving/frames") for file in sorted(data_folder(name).iterdir())[:5]]
    frames, sure = [np.array(Image.open(file)) for file in files], None
    for size in (800, 576, 480, 384, 320):
        looker = Looker(load_detector(detector, size=size), CPU)
        found = [torch.tensor(looker.look([frame])[0].objects) for frame in frames]
        sure = sure or [rows[rows[:, 4] > 0.9, :4] for rows in found]
        found = [rows[rows[:, 4] >= 0.5, :4] for rows in found]
        again = sum(int((box_iou(*pair) > 0.5).any(dim=1).sum()) for pair in zip(sure, found, strict=True))
        print(f"{size} px: {again} of {sum(map(len, sure))} found again, among {sum(map(len, found))} boxes")


def heads(detector):
    """Every head on the validation images. The test images are not scored."""
    cache = FrameCache(None, Looker(detector, CPU))
    examples = Examples(cache, cache.fill(open_footage(*osie(), SIGMA_PX))[0])
    split = examples.split("OSIE", 0)
    print(f"{len(split.train)} training and {len(split.val)} validation images")
    for kind, grid in [("conv", None), *(("grid", side) for side in GRIDS)]:
        design = design_head(kind, grid, None, None)
        head, _ = fit_head(examples, split, design, usual_schedule(design, len(split.train)), seed=0)
        scores = headline(summarize(*examples.score(head, split.val, 0.5), 0.5, 0.5))
        count = sum(weights.numel() for weights in head.parameters())
        print(f"{kind} {grid or ''}: {map_and_auc(scores)}, {count:,} parameters", flush=True)
    print(f"mean map: {map_and_auc(scores['baseline'])}")


def map_and_auc(scores):
    return ", ".join(f"{name} {scores[name]:.3f}" for name in ("kl", "cc", "auc"))


def fit(detector, out):
    return regard.fit_attention(*osie(), out, detector=detector, sigma_px=SIGMA_PX, device="cpu")


def test(detector):
    with tempfile.TemporaryDirectory() as folder:
        info = fit(detector, folder)
    for region, scores in {"all": info, "center": info["center"], "periphery": info["periphery"]}.items():
        print(f"{region}: {scores['attended']} of {scores['objects']} objects attended")
        for name, (low, high) in scores["difference"]["intervals"].items():
            head, mean_map, gain = (each[name] for each in (scores, scores["baseline"], scores["difference"]))
            if gain is not None and low is not None:
                print(f"  {name}: head {head:.3f}, mean map {mean_map:.3f}, {gain:+.3f} ({low:.3f} to {high:.3f})")
    print(f"threshold {info['model']['threshold']:.3f}; cost {info['cost']}")


def plain_loop_time(detector, frames, side):
    """Seconds a frame of what transformers' own documentation does. It reads, draws and writes nothing."""
    processor = AutoImageProcessor.from_pretrained(detector.name, size={"shortest_edge": side, "longest_edge": 1333})

    @torch.no_grad()
    def loop():
        for pixels in frames:
            outputs = detector.module(**processor(images=pixels, return_tensors="pt"))
            processor.post_process_object_detection(outputs, 0.5, [pixels.shape[:2]])

    return best_time(loop, 2) / len(frames)


def speed(detector):
    video = open_video(data_folder("driving") / "motorway.mp4")
    rate = TIMED_FRAMES / video.seconds
    frames = [frame.pixels for frame in video.frames(rate)]
    with tempfile.TemporaryDirectory() as folder:
        cache = FrameCache(None, Looker(detector, CPU))
        entries, _ = cache.fill(open_footage(*osie(), SIGMA_PX))
        start = time.perf_counter()
        fit(detector, Path(folder, "model"))
        print(f"fit on cached features, with its test and report: {time.perf_counter() - start:.1f} s")
        stored = sum(
            cache.path(*name).stat().st_size for e in entries for name in [[e.pixels], [e.gaze], [e.pixels, ".jpg"]]
        )
        print(f"cache: {stored / len(entries) / 1e3:.0f} kB a photo")
        model = regard.load_attention(Path(folder, "model"), detector=detector, device="cpu")
        (sight,) = model.looker.look(frames[:1])

        @torch.no_grad()
        def attend():
            values = model.head(model.head.stack([[sight.features]]))[0].numpy()
            model.objects(sight.objects, values, frames[0].shape, model.threshold)

        alone = best_time(lambda: model.looker.look(frames[:1]))
        added = np.median([best_time(attend, 1) for _ in range(21)])
        print(f"detector {alone * 1e3:.0f} ms; head and scores {added * 1e3:.1f} ms, or {added / alone:.1%}")
        out = Path(folder, "run")
        ours = best_time(lambda: regard.run_attention(model, video.path, out, rate=rate, overwrite=True), 2) / len(
            frames
        )
    print(f"run on {len(frames)} frames of {video.size[1]}x{video.size[0]} px: {ours * 1e3:.0f} ms a frame")
    for side, count in ((detector.size, 6), (800, 2)):
        theirs = plain_loop_time(detector, frames[:count], side)
        print(f"transformers at {side} px: {theirs * 1e3:.0f} ms a frame, {theirs / ours:.2f} times as long")


if __name__ == "__main__":
    print_machine()
    parts, detr = {part.__name__: part for part in (sizes, heads, test, speed)}, load_detector()
    for name in sys.argv[1:] or parts:
        parts[name](detr)
