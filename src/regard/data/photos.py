"""Image files, read as a viewer shows them."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from regard.data.framing import Framing, Shape
from regard.data.unfinished import RESULT_FILE, UNFINISHED_FILE, refuse_unfinished
from regard.errors import UnreadableImageError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm"}
)
MAX_PIXELS = 120_000_000
# Pillow picks its decoder by content, and its EPS decoder would run Ghostscript on a file named photo.jpg.
_DECODERS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")


def list_files(root: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[str]:
    """Paths below `root` sorted as text, without hidden files or result folders saved there."""
    found: list[str] = []
    visited: set[str] = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        real = os.path.realpath(folder)
        if real in visited or (here != root and (RESULT_FILE in names or UNFINISHED_FILE in names)):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX", "@eaDir")))
        prefix = "" if here == root else f"{here.relative_to(root).as_posix()}/"
        found += [prefix + n for n in names if not n.startswith(".") and n[n.rfind(".") :].lower() in suffixes]
    refuse_unfinished(root, found)
    return sorted(found, key=lambda name: name.split("/"))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    Image.init()
    try:
        with Image.open(path, formats=[name for name in _DECODERS if name in Image.OPEN]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError("it is not an image file") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error)) from error


def open_photo(path: Path) -> Image.Image:
    with _opened(path) as image:
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return image


def photo_shape(path: Path) -> Shape:
    """The upright height and width, without decoding the pixels."""
    with _opened(path) as image:
        exif = Image.Image.getexif(image)  # PNG's own method would decode the image to look for a late tag
        turned = (
            exif.get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8) and image.format != "TIFF"
        )  # TIFF turns its size
        return (image.width, image.height) if turned else (image.height, image.width)


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def photo_pixels(image: Image.Image, framing: Framing | None = None, channels: int = 3) -> np.ndarray:
    """A (C, H, W) float32 array in [0, 1]. Transparent areas show white."""
    if is_deep(image):
        grey = np.asarray(image, np.float32) / (1 if image.mode == "F" else 65535)
        if not (grey.min() >= 0 and grey.max() <= 1):
            raise UnreadableImageError("its 32-bit values have no known white level; save it with 8 or 16 bits")
        if framing:
            grey = np.asarray(framing.apply(Image.fromarray(grey))).clip(0, 1)
        return np.repeat(grey[None], channels, axis=0)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    mode = "L" if channels == 1 else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    levels = np.atleast_3d(np.asarray(framing.apply(image) if framing else image))
    return np.divide(levels.transpose(2, 0, 1), np.float32(255), dtype=np.float32, order="C")
