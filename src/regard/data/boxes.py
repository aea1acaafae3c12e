"""Bounding boxes as maps."""

from pathlib import Path

import numpy as np

from regard.data.cub import read_cub_list
from regard.data.images import ImageSet
from regard.data.map_files import LazyMaps
from regard.data.maps import Maps
from regard.data.tables import read_table
from regard.errors import RegardError

_SIDE = 112  # of the map, which covers the whole photo
_BOX_COLUMNS = {
    "image": ("image", "path", "file name"),
    "x": ("x", "left"),
    "y": ("y", "top"),
    "width": ("width", "w"),
    "height": ("height", "h"),
}


def box_maps(path: Path, images: ImageSet) -> Maps:
    """Bounding boxes as maps that are 1 inside: CUB's bounding_boxes.txt, or a table of image, x, y, width, height."""
    if not path.is_file():
        raise RegardError(
            f"There is no file {str(path)!r}. Pass --boxes with a table of image, x, y, width and height."
        )
    if path.name == "bounding_boxes.txt":
        lines = read_cub_list(path)
        try:
            keys, boxes = list(lines), np.array([line.split() for line in lines.values()], float).reshape(len(lines), 4)
        except ValueError:
            raise RegardError(f"{path.name} must hold an id, x, y, width and height on each line.") from None
    else:
        sides = list(_BOX_COLUMNS)[1:]
        table = read_table(path, _BOX_COLUMNS, required=list(_BOX_COLUMNS), numeric=sides).with_rows("boxes")
        keys, boxes = table.text("image"), np.stack([table.numbers(side) for side in sides], axis=1)
        table.refuse((boxes[:, 2:] <= 0).any(axis=1), "has an empty box. Give its width and height in pixels.")
        if boxes.max() <= 1:
            raise RegardError(f"The boxes in {path.name} look like fractions. Give them in the photo's pixels.")
    by_image: dict[int, list[np.ndarray]] = {}
    for key, box in zip(keys, boxes, strict=True):
        if (row := images.find(key)) is not None:
            by_image.setdefault(row, []).append(box)
    if not by_image:
        raise RegardError(f"{path.name} has no box for any image of {images.name}. Name them as in {images.ids[0]!r}.")
    rows = list(by_image)

    def draw(position: int) -> np.ndarray:
        height, width = images.photo_shape(rows[position])
        canvas = np.zeros((_SIDE, _SIDE), np.float32)
        for box in by_image[rows[position]]:
            x, y, wide, tall = box * _SIDE / [width, height, width, height]
            canvas[max(round(y), 0) : round(y + tall) + 1, max(round(x), 0) : round(x + wide) + 1] = 1
        return canvas

    return Maps(LazyMaps(len(rows), draw), ids=[images.ids[row] for row in rows], geometry="photo")
