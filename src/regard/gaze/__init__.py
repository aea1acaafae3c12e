"""From an eye tracker's export to heatmaps, and whether maps agree with where people look. Imports no torch."""

from regard.data.map_metrics import METRICS, map_metrics
from regard.gaze.fixations import Fixations
from regard.gaze.heatmaps import GazeMaps
from regard.gaze.ivt import IVT, detect_fixations
from regard.gaze.opening import Heatmaps, open_gaze
from regard.gaze.parts import discriminative_parts, hit_rates, part_dwell, part_shares
from regard.gaze.reading import read_fixations
from regard.gaze.reference import CEILING, FLOOR, GazeReference
from regard.gaze.setup import Setup
from regard.gaze.summary import GazeComparison, summarize_gaze

__all__ = [
    "CEILING",
    "FLOOR",
    "IVT",
    "METRICS",
    "Fixations",
    "GazeComparison",
    "GazeMaps",
    "GazeReference",
    "Heatmaps",
    "Setup",
    "detect_fixations",
    "discriminative_parts",
    "hit_rates",
    "map_metrics",
    "open_gaze",
    "part_dwell",
    "part_shares",
    "read_fixations",
    "summarize_gaze",
]
