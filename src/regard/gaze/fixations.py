"""`Fixations`: the one table that every format is read into."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from regard.data.images import ImageSet
from regard.errors import RegardError, UnreadableImageError, some_of

COLUMNS = ["image", "viewer", "x", "y", "start_ms", "duration_ms"]
_COUNTS = ["samples", "lost_samples", "off_image", "no_position"]
TRIAL_COLUMNS = ["image", "viewer", "width", "height", "sigma_px", "sigma_from", "rate_hz", *_COUNTS]
_FEWEST_TO_JUDGE = 20


@dataclass(frozen=True, repr=False)
class Fixations:
    """Fixations in image pixels from the top left, with what is known of their images. Made by `read_fixations`."""

    rows: pd.DataFrame  # COLUMNS and trial, a row number in `trials`
    trials: pd.DataFrame  # TRIAL_COLUMNS, for each time that a viewer saw an image
    formats: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # every assumption made in reading, as sentences

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        images, viewers = (self.rows[column].nunique() for column in ("image", "viewer"))
        return f"Fixations({len(self):,} fixations, {images:,} images, {viewers:,} viewers)"

    @cached_property
    def table(self) -> pd.DataFrame:
        """image, viewer, x, y, start_ms and duration_ms. Times are NaN where the file gives none."""
        return self.rows[COLUMNS].reset_index(drop=True)

    @cached_property
    def images(self) -> pd.DataFrame:
        """The width, height and sigma_px of each image that has fixations; NaN where unknown."""
        groups = self.trials.groupby("image", sort=False)
        sizes = groups[["width", "height"]].first().assign(sigma_px=groups["sigma_px"].mean())
        return sizes.loc[self.rows["image"].unique()]

    @cached_property
    def quality(self) -> pd.DataFrame:
        """For each viewer: the images and fixations kept, and what was lost or dropped."""
        kept = self.rows.groupby("viewer", sort=False).agg(images=("image", "nunique"), fixations=("x", "size"))
        groups = self.trials.groupby("viewer", sort=False)
        counts = groups[_COUNTS].sum()
        counts = kept.reindex(counts.index, fill_value=0).join(counts).astype(int)
        return counts.assign(rate_hz=groups["rate_hz"].median().round(1)).reset_index()

    def to_frame(self) -> pd.DataFrame:
        """`table` with each image's size and sigma where known, so that reading it back needs no options."""
        known = self.images.dropna(axis=1, how="all").rename(columns={"width": "image_width", "height": "image_height"})
        return self.table.join(known, on="image")

    def noting(self, *notes: str) -> "Fixations":
        return replace(self, notes=(*self.notes, *notes))

    def without_strays(self) -> "Fixations":
        """Drop and count the fixations that have no position or lie off their image."""
        sizes = self.trials.groupby("image", sort=False)[["width", "height"]]
        if (clash := (sizes.nunique() > 1).any(axis=1).drop("", errors="ignore")).any():
            raise RegardError(
                f"Image {clash.idxmax()!r} is given different sizes. Correct them, or name each image apart."
            )
        trial, points = self.rows["trial"].to_numpy(), self.rows[["x", "y"]].to_numpy()
        lost = np.isnan(points).any(axis=1)
        beyond = points >= sizes.transform("first").to_numpy()[trial]
        off = ~lost & (((points < 0) | beyond).any(axis=1) | (self.rows["image"] == "").to_numpy())
        counts = {
            name: self.trials[name] + np.bincount(trial[dropped], minlength=len(self.trials))
            for name, dropped in (("off_image", off), ("no_position", lost))
        }
        return replace(self, rows=self.rows[~(lost | off)], trials=self.trials.assign(**counts))

    def matched(self, images: ImageSet) -> "Fixations":
        """Keep the fixations on `images`, under those images' ids."""
        found = {key: images.find(key) if key else None for key in self.trials["image"].unique()}
        ids = {key: images.ids[position] for key, position in found.items() if position is not None}
        if not ids:
            raise RegardError(
                f"No image that the gaze names, such as {some_of(found, 2)}, is in {images.name}, which holds "
                f"{some_of(images.ids[:2])}. Name images by their file names, or pass --image for a single one."
            )
        kept = self.trials["image"].isin([*ids, ""]).to_numpy()
        trials = self.trials[kept].assign(image=self.trials["image"].map(ids).fillna("")).reset_index(drop=True)
        rows = self.rows[kept[self.rows["trial"]]]
        rows = rows.assign(image=rows["image"].map(ids), trial=(np.cumsum(kept) - 1)[rows["trial"]])
        others = [key for key in found if key and key not in ids]
        notes = [f"Gaze on images that are not in {images.name} was left out: {some_of(others, 3)}."] if others else []
        return replace(self, rows=rows, trials=trials).noting(*notes)

    def sized(self, images: ImageSet, most: int | None = None) -> "Fixations":
        """Take unknown sizes, or the `most` first, from matched photos, and drop the fixations that lie off them."""
        unsized = self.images.index[self.images["width"].isna()][:most]
        found = {}
        for key in unsized:
            with suppress(UnreadableImageError):  # a damaged photo is named when its own turn comes
                if (position := images.find(key)) is not None:
                    found[key] = images.photo_shape(position)
        shapes = pd.DataFrame(list(found.values()), index=list(found), columns=["height", "width"], dtype=float)
        sizes = {side: self.trials[side].fillna(self.trials["image"].map(shapes[side])) for side in shapes}
        sized = replace(self, trials=self.trials.assign(**sizes)).without_strays()
        judged, off = int(self.rows["image"].isin(unsized).sum()), len(self) - len(sized)
        if judged >= _FEWEST_TO_JUDGE and off > judged / 2:
            raise RegardError(
                f"{off:,} of {judged:,} fixations lie outside their photos, so they are not in these photos' pixels. "
                "For screen positions pass --screen-px and --placement; for photos since resized, pass --image-px."
            )
        return sized


def join_fixations(parts: Sequence[Fixations]) -> Fixations:
    offsets = np.cumsum([0, *(len(part.trials) for part in parts)])
    rows = [part.rows.assign(trial=part.rows["trial"] + offset) for part, offset in zip(parts, offsets, strict=False)]
    return Fixations(
        pd.concat(rows, ignore_index=True),
        pd.concat([part.trials for part in parts], ignore_index=True),
        tuple(dict.fromkeys(name for part in parts for name in part.formats)),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
