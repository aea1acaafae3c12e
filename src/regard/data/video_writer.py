"""Writes a video frame by frame, whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from regard.data.files import replacing
from regard.errors import RegardError, import_extra

VIDEO_FILE = "annotated.mp4"


def spare_source(source: Path, out: Path) -> None:
    if source.resolve() == (out / VIDEO_FILE).resolve():
        raise RegardError(f"The result would replace {source}. Choose another output folder.")


@contextmanager
def writing_video(path: Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds an RGB or grey uint8 frame to an H.264 video. All take the size of the first."""
    av = import_extra("av", "drive")
    with replacing(path) as draft, av.open(draft.resolve(), "w") as container:
        stream = container.add_stream("h264", Fraction(fps).limit_denominator(1001), options={"preset": "superfast"})
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"  # what browsers play; it needs even sides

        def add(pixels: np.ndarray) -> None:
            if not codec.is_open:
                codec.height, codec.width = (side + side % 2 for side in pixels.shape[:2])
            frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24")
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
