"""Writes the simulated drives."""

import os
from pathlib import Path

from regard.data.results import Progress, ResultFolder
from regard.data.seeds import stream
from regard.data.staging import staged
from regard.data.video_writer import writing_video
from regard.driving.maneuver.labels import MANEUVERS
from regard.driving.maneuver.synthetic import FPS, cabin_frames, road_frames
from regard.errors import check_count

_CAMERAS = {"cabin": cabin_frames, "road": road_frames}


def write_drives(
    out: str | os.PathLike[str],
    *,
    per_class: int = 40,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Write `cabin/<maneuver>/` and `road/<maneuver>/` clips of five seconds. Each stream holds half of the answer."""
    check_count("The number of clips of each maneuver", per_class, 1, 10_000)
    folder = ResultFolder(out, "data drives")
    folder.claim(overwrite=overwrite, names=_CAMERAS)
    with staged(folder) as draft:
        for number in range(per_class):
            for label, maneuver in enumerate(MANEUVERS):
                for camera, frames in _CAMERAS.items():
                    with writing_video(draft.file(f"{camera}/{maneuver}/{number:04}.mp4"), FPS) as add:
                        for frame in frames(label, stream(seed, camera, maneuver, number)):
                            add(frame)
            if progress:
                progress(number + 1, per_class)
        draft.finish(simulated=True, seed=seed, settings={"per_class": per_class})
    return folder.path
