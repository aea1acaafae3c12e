"""The metrics against pysaliency on OSIE: the largest difference, and the time for all of them together."""

import numpy as np
import pandas as pd
import pysaliency
from harness import best_time, data_folder, print_machine
from pysaliency import metrics
from pysaliency.roc import general_rocs_per_positive
from scipy.stats import spearmanr

from regard.data.framing import resample
from regard.gaze import map_metrics, open_gaze

IMAGES = 40
np.trapz = np.trapezoid  # pysaliency still calls it by the name that NumPy dropped


def simulated_maps(heatmaps):
    """Stand-ins for attributions, in turn: smooth, noisy and signed, and mostly tied at zero."""
    random, maps = np.random.default_rng(0), []
    for at, heatmap in enumerate(heatmaps):
        smooth = resample(random.random((7, 7)), heatmap.shape) + heatmap / heatmap.max()
        maps.append([smooth, smooth + random.normal(size=smooth.shape), np.maximum(smooth - 0.7, 0)][at % 3])
    return np.array(maps, np.float32)


def peer(maps, heatmaps, points, *, rank=True):
    """pysaliency's own functions, without its model and dataset classes, which only add time."""
    rows, pixels = [], [each.astype(int) for each in points]
    for at, (values, heatmap) in enumerate(zip(maps, heatmaps, strict=True)):
        (x, y), (other_x, other_y) = pixels[at].T, np.concatenate(pixels[:at] + pixels[at + 1 :]).T
        density = metrics.convert_saliency_map_to_density(values)
        with np.errstate(divide="ignore"):
            row = {"cc": metrics.CC(values, heatmap), "kl": metrics.MIT_KLDiv(values, heatmap)}
        row |= {
            "sim": metrics.SIM(values, heatmap),
            "nss": metrics.NSS(values, x, y).mean(),
            "auc": general_rocs_per_positive(values[y, x], values.ravel()).mean(),
            "sauc": general_rocs_per_positive(values[y, x], values[other_y, other_x]).mean(),
            "info_gain": np.log2((2.2204e-16 + density[y, x]) * density.size).mean(),
        }
        rows.append(row | ({"rank": spearmanr(values.ravel(), heatmap.ravel()).statistic} if rank else {}))
    return pd.DataFrame(rows)


def peer_models(maps, points):
    """The fixation metrics as pysaliency's model classes give them, averaged over all fixations."""
    stimuli = pysaliency.Stimuli([np.full(values.shape, at, np.uint8) for at, values in enumerate(maps)])
    x, y = np.concatenate(points).T
    owners = np.arange(len(points)).repeat([len(each) for each in points])
    fixations = pysaliency.Fixations.create_without_history(x, y, owners)

    class Stored(pysaliency.SaliencyMapModel):
        def _saliency_map(self, stimulus):
            return maps[stimulus[0, 0]]

    class StoredDensity(pysaliency.Model):
        def _log_density(self, stimulus):
            return np.log(2.2204e-16 + metrics.convert_saliency_map_to_density(maps[stimulus[0, 0]]))

    return {
        "nss": Stored().NSS(stimuli, fixations),
        "auc": Stored().AUC(stimuli, fixations),
        "sauc": Stored().sAUC(stimuli, fixations),
        "info_gain": StoredDensity().information_gain(stimuli, fixations),
    }


def run(gaze, shape):
    heatmaps = np.array([gaze.render(at, shape) for at in range(IMAGES)])
    points = [gaze.fixations_on(at, shape)[["x", "y"]].to_numpy() for at in range(IMAGES)]
    maps = simulated_maps(heatmaps)
    wide = maps.astype(float), heatmaps.astype(float)  # pysaliency computes in the type that it is given
    ours = map_metrics(maps, heatmaps, points)
    print(f"{IMAGES} images at {shape[1]}x{shape[0]} px. Largest difference from pysaliency's functions:")
    print("  " + ", ".join(f"{name} {gap:.0e}" for name, gap in (ours - peer(*wide, points)).abs().max().items()))
    weights = [len(each) for each in points]
    gaps = {
        name: abs(np.average(ours[name], weights=weights) - mean) for name, mean in peer_models(wide[0], points).items()
    }
    print("  from its model classes: " + ", ".join(f"{name} {gap:.0e}" for name, gap in gaps.items()))
    for label, rank in (("the seven that pysaliency has", False), ("with scipy's spearmanr as its eighth", True)):
        own = best_time(lambda rank=rank: map_metrics(maps, heatmaps, points, rank=rank)) / IMAGES * 1e3
        theirs = best_time(lambda rank=rank: peer(*wide, points, rank=rank)) / IMAGES * 1e3
        print(f"  {label}: regard {own:.1f} ms an image, pysaliency {theirs:.1f} ms, {theirs / own:.1f}x")


if __name__ == "__main__":
    print_machine()
    osie = open_gaze(data_folder("osie") / "fixations.csv", sigma_px=24)
    for size in ((224, 224), (600, 800)):
        run(osie, size)
