"""Renders every picture that a study will show."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from regard.data.framing import WHOLE, Window, resample
from regard.data.images import ImageSet, Sample
from regard.data.layouts import open_images
from regard.data.map_files import load_maps
from regard.data.photos import photo_pixels
from regard.data.seeds import stream
from regard.data.text_files import file_named
from regard.errors import RegardError, some_of
from regard.render.overlays import display_limits, overlay, picture
from regard.study.bundle import MAP_SIDE
from regard.study.design import PLACEBO, Design
from regard.study.pages import Lesson, Trials
from regard.study.stimuli import PHOTO, Stimulus, blurred, fitted

PICTURE_SIDE = 512
_PLACEBO_GRID = (4, 4)  # a few broad blobs, like Grad-CAM's; finer noise would give itself away


def _resized(image: Image.Image, window: Window = WHOLE) -> Image.Image:
    box = (
        window.left * image.width,
        window.top * image.height,
        window.right * image.width,
        window.bottom * image.height,
    )
    height, width = fitted((box[3] - box[1], box[2] - box[0]), PICTURE_SIDE)
    return image.resize((width, height), Image.Resampling.BICUBIC, box)


def _photo(images: ImageSet, position: int) -> Image.Image:
    pixels = images.load(position).pixels
    return picture(pixels, display_limits(pixels))


@contextmanager
def _about(explanation: str) -> Iterator[None]:
    try:
        yield
    except RegardError as error:
        raise RegardError(f"Explanation {explanation!r}: {error}") from None


def _find(images: ImageSet, image: str) -> int:
    if (position := images.find(image)) is None:
        raise RegardError(f"{images.name} has no image {image!r}, only such as {some_of(images.ids, 2)}. Add it.")
    return position


class Painter:
    """Where maps record the model's crop, people see that crop, so that picture and map line up."""

    def __init__(self, design: Design, stimuli: Sequence[Stimulus], root: Path) -> None:
        self._design, self._stimuli = design, stimuli
        photos = open_images(file_named(root, design.images))
        self._photos = photos.subset(_find(photos, stimulus.image) for stimulus in stimuli)
        self._wanted: dict[str, dict[str, None]] = defaultdict(dict)
        self._blurs: dict[str, set[float]] = defaultdict(set)
        for page in design.pages:
            if isinstance(page, Trials | Lesson):
                self._wanted[page.set] |= dict.fromkeys(design.explanations_on(page))
            if isinstance(page, Trials) and page.examples:
                self._wanted[page.examples] |= {}
            if isinstance(page, Trials) and page.task == "reveal":
                self._blurs[page.set].add(page.blur)
        self._drawn = {page.set for page in design.trial_pages if page.task == "draw"}  # the reader model needs these
        self._maps, self._folders = {}, {}
        for name, source in design.explanations.items():
            with _about(name):
                if source.maps:
                    maps = load_maps(file_named(root, source.maps))
                    self._maps[name] = maps, maps.locate(self._photos)
                else:
                    self._folders[name] = open_images(file_named(root, str(source.pictures)))
        self.shown_maps: dict[str, dict[str, np.ndarray]] = defaultdict(dict)

    def _window(self, row: int) -> Window:
        views = (maps.views[at[row]] for maps, at in self._maps.values() if maps.views is not None and at[row] >= 0)
        return Window(*next(views, np.array(WHOLE))[:4].tolist())

    def _map(self, name: str, sample: Sample) -> np.ndarray:
        if name == PLACEBO:
            noise = stream(self._design.seed, sample.id, PLACEBO).random(_PLACEBO_GRID, np.float32)
            return resample(noise, sample.shape) ** 3
        maps, positions = self._maps[name]
        if positions[sample.index] < 0:
            raise RegardError(f"There is no map for image {sample.id!r}. Add it, or leave the image out.")
        return maps.on_input(positions[sample.index], sample)

    def paint(self, row: int, save: Callable[[bytes], str]) -> Stimulus:
        """The stimulus with its pictures, each handed to `save` as a JPEG without metadata."""
        stimulus = self._stimuli[row]
        if stimulus.set not in self._wanted:
            return stimulus
        whole, window = _photo(self._photos, row), self._window(row)
        photo = _resized(whole, window)
        sample = Sample(row, stimulus.image, photo_pixels(photo), 1.0, (whole.height, whole.width), window)
        pictures = {PHOTO: photo}
        for blur in sorted(self._blurs[stimulus.set]):
            pictures[blurred(blur)] = photo.filter(ImageFilter.GaussianBlur(blur * PICTURE_SIDE))
        for name in self._wanted[stimulus.set]:
            with _about(name):
                if folder := self._folders.get(name):
                    pictures[name] = _resized(_photo(folder, _find(folder, stimulus.image)))
                else:
                    values = self._map(name, sample).clip(min=0)
                    pictures[name] = overlay(photo, values)
                    if stimulus.set in self._drawn:
                        self.shown_maps[name][stimulus.image] = resample(values, fitted(sample.shape, MAP_SIDE))
        files = {name: save(_jpeg(each)) for name, each in pictures.items()}
        return replace(stimulus, pictures=files, photo_shape=sample.photo_shape, shape=sample.shape, window=window)


def _jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()
