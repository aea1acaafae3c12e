"""CUB-GHA's heatmaps against scipy's gaussian_filter, in memory and written as files."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import best_time, data_folder, print_machine
from PIL import Image
from scipy.ndimage import gaussian_filter

from regard.gaze import open_gaze

SAMPLED = 200


def baseline(shape, sigma, x, y, duration):
    canvas = np.zeros(shape)
    np.add.at(canvas, (y.astype(int), x.astype(int)), duration)
    return gaussian_filter(canvas, sigma, mode="constant")


def write_baseline(cases, folder):
    for at, case in enumerate(cases):
        values = baseline(*case)
        Image.fromarray((values * (255 / values.max())).round().astype(np.uint8)).save(Path(folder, f"{at}.png"))


def main():
    print_machine()
    runs = data_folder("cub/gha")
    gaze = open_gaze(runs)
    chosen = np.random.default_rng(0).choice(len(gaze), SAMPLED, replace=False).tolist()
    cases = [
        (gaze.shape(at), gaze.sigma_px(at), *gaze.fixations_on(at)[["x", "y", "duration_ms"]].to_numpy().T)
        for at in chosen
    ]
    pairs = ((gaze[at], baseline(*case)) for at, case in zip(chosen, cases, strict=True))
    gap = max(np.abs(ours / ours.max() - theirs / theirs.max()).max() for ours, theirs in pairs)
    own = best_time(lambda: [gaze[at].shape for at in chosen]) / SAMPLED
    peer = best_time(lambda: [baseline(*case).shape for case in cases], 1) / SAMPLED
    print(f"In memory, per map: regard {own * 1e3:.2f} ms, gaussian_filter {peer * 1e3:.1f} ms, {peer / own:.0f}x")
    print(f"Largest difference on {SAMPLED} maps: {gap:.1e} of the peak")
    with tempfile.TemporaryDirectory() as folder:
        written = best_time(lambda: write_baseline(cases, folder), 1) / SAMPLED * len(gaze)
        command = [sys.executable, "-m", "regard", "gaze", "heatmaps", runs, "-o", Path(folder, "maps")]
        whole = best_time(lambda: subprocess.run(command, check=True, capture_output=True), 1)
        count = len(list(Path(folder, "maps").glob("*.png")))
    print(f"{count:,} PNG files: regard gaze heatmaps {whole:.1f} s, start to exit")
    print(f"  baseline with files, scaled up from {SAMPLED}: {written:.0f} s, {written / whole:.1f}x")
    print(f"  baseline's filtering alone: {peer * len(gaze):.0f} s, {peer * len(gaze) / whole:.1f}x")


if __name__ == "__main__":
    main()
