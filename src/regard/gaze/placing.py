"""From a recording in the file's coordinates to fixations in image pixels."""

import numpy as np
import pandas as pd

from regard.data.images import ImageSet
from regard.errors import RegardError
from regard.gaze.fixations import TRIAL_COLUMNS, Fixations
from regard.gaze.ivt import IVT, detect_fixations, sampling_interval
from regard.gaze.recording import EVENT_COLUMNS, GEOMETRY, SHOWN, Recording
from regard.gaze.setup import Setup

_SIZE, _SCREEN = ["width", "height"], ["screen_width", "screen_height"]


def place(recording: Recording, setup: Setup, ivt: IVT | None, images: ImageSet | None) -> Fixations:
    """A photo is opened only where positions cannot be placed without its size."""
    layout, notes = recording.format, list(recording.notes)
    on_screen = layout.space == "screen" or (layout.space is None and bool(setup.screen_px or setup.placement))
    trials = _described(recording, setup)
    found = {key: images.find(key) if images else None for key in trials["image"].unique() if key}
    # Screens between stimuli, and images that are not among the photos, are dropped later and need no geometry.
    trials["wanted"] = trials["image"].isin(
        [key for key, position in found.items() if not images or position is not None]
    )
    if images and (on_screen or layout.fractions or layout.origin != "top-left"):
        unsized = trials["wanted"] & trials["width"].isna()
        shapes = {
            key: images.photo_shape(at) for key in trials["image"][unsized].unique() if (at := found[key]) is not None
        }
        trials.loc[unsized, ["height", "width"]] = np.reshape(
            [shapes[key] for key in trials["image"][unsized]], (-1, 2)
        )
    trials[SHOWN] = _rectangles(recording.name, trials, setup, notes) if on_screen else np.nan

    def in_pixels(rows: pd.DataFrame) -> pd.DataFrame:
        if not layout.fractions and layout.origin == "top-left":
            return rows
        extent = trials[_SCREEN if on_screen else _SIZE]
        if extent[trials["wanted"]].isna().any(axis=None):
            remedy = "--screen-px" if on_screen else "--image-px or --images, or --screen-px for a screen's positions"
            what = "are fractions" if layout.fractions else "count from the bottom"
            raise RegardError(
                f"The positions in {recording.name} {what}, so their frame's size is needed. Pass {remedy}."
            )
        width, height = extent.to_numpy()[rows["trial"]].T
        x, y = (rows["x"] * width, rows["y"] * height) if layout.fractions else (rows["x"], rows["y"])
        return rows.assign(x=x, y=y if layout.origin == "top-left" else height - y)

    trials[["samples", "lost_samples", "rate_hz"]] = _sample_quality(recording.samples, len(trials))
    if recording.events is not None and not (setup.detect and recording.samples is not None):
        if setup.detect:
            raise RegardError(f"{recording.name} holds fixations but no raw samples. Leave --detect out.")
        if ivt is not None:
            raise RegardError(
                f"{recording.name} has its own fixations, on which I-VT's options have no effect. "
                "Leave those out, or pass --detect to find fixations in its raw samples."
            )
        events, source = in_pixels(recording.events), layout.name
    elif recording.samples is not None:
        events = _detected(recording.name, in_pixels(recording.samples), trials, setup, ivt or IVT(), on_screen)
        source = f"{layout.name}, by I-VT"
    else:
        raise RegardError(f"{recording.name} holds neither fixations nor samples. Export it again with its data.")
    zoom = np.ones((len(trials), 2))
    if on_screen:
        zoom = trials[_SIZE].to_numpy() / trials[SHOWN[2:]].to_numpy()
        at = events["trial"].to_numpy()
        x, y = ((events[["x", "y"]].to_numpy() - trials[SHOWN[:2]].to_numpy()[at]) * zoom[at]).T
        blank = (trials["image"] == "").to_numpy()[at]
        events = events.assign(x=np.where(blank, -1, x), y=np.where(blank, -1, y))
    by_angle = setup.sigma_on_screen(trials["screen_width"], trials["px_per_degree"]) * np.sqrt(zoom.prod(axis=1))
    if layout.space == "image" and setup.screen_mm:
        by_angle = by_angle * np.nan  # the screen says nothing of an image's pixels
    trials["sigma_from"] = np.where(by_angle.notna(), f"{setup.sigma_deg:g} degrees of visual angle", layout.name)
    trials["sigma_px"] = by_angle.fillna(trials["sigma_px"])
    names = trials[["image", "viewer"]].iloc[events["trial"]].set_axis(events.index)
    table = pd.concat([names, events], axis=1)
    return Fixations(table, trials.assign(off_image=0, no_position=0)[TRIAL_COLUMNS], (source,), tuple(notes))


def _described(recording: Recording, setup: Setup) -> pd.DataFrame:
    """The trials, with what the user says in place of what the file says."""
    trials = recording.trials.reindex(columns=["image", "viewer", "anchor", *GEOMETRY])
    trials = trials.astype(dict.fromkeys(["anchor", *GEOMETRY], float))
    wrong = trials[[*_SIZE, *_SCREEN, *SHOWN[2:], "sigma_px"]][trials["image"] != ""] <= 0
    wrong[_SIZE] |= trials[_SIZE] % 1 > 0  # 2.048 is 2048 with a point between the thousands
    if wrong.any(axis=None):
        what, image = wrong.any().idxmax(), trials["image"][wrong.any(axis=1).idxmax()]
        raise RegardError(f"{recording.name} gives image {image!r} a {what} that is no size in pixels. Correct it.")
    if (trials["image"] == "").all() and not setup.image:
        raise RegardError(f"{recording.name} leaves the image blank on every row. Name it with --image.")
    for columns, given in ((_SCREEN, setup.screen_px), (_SIZE, setup.image_px)):
        if given:
            trials[columns] = np.array(given, float)
    for column in ("image", "viewer", "px_per_degree"):
        if getattr(setup, column):
            trials[column] = getattr(setup, column)
    trials["sigma_px"] = trials["sigma_px"].fillna(recording.format.sigma_px or np.nan)
    if setup.screen_mm and trials["screen_width"].isna().any():
        raise RegardError(f"{recording.name} does not give the screen's resolution. Pass --screen-px with --screen-mm.")
    return trials


def _rectangles(name: str, trials: pd.DataFrame, setup: Setup, notes: list[str]) -> np.ndarray:
    """Where each image sat on the screen. Fills in the size of images for which only that rectangle is known."""
    size, screen, shown = (trials[columns].to_numpy(copy=True) for columns in (_SIZE, _SCREEN, SHOWN))
    anchor, named = trials[["anchor"]].to_numpy(), trials["wanted"].to_numpy()
    shown[:, 2:] = np.where(np.isnan(shown[:, 2:]) & ~np.isnan(anchor), size, shown[:, 2:])
    shown[:, :2] -= np.nan_to_num(anchor) * shown[:, 2:]
    if setup.placement:
        shown[:] = np.nan if isinstance(setup.placement, str) else setup.placement
    unplaced = np.isnan(shown).any(axis=1) & named
    if np.isnan(screen[unplaced]).any():
        raise RegardError(f"{name} gives positions on a screen, but not its resolution. Pass --screen-px WIDTHxHEIGHT.")
    unsized = np.isnan(size).any(axis=1) & named
    if unsized.any():
        notes.append(
            "The images' own size is unknown, so positions are in screen pixels. "
            "If an image did not fill the screen, pass --images or --image-px, with --placement."
        )
    size[unsized] = np.where(unplaced[:, None], screen, shown[:, 2:].round())[unsized]
    differs = unplaced & (size != screen).any(axis=1)
    if differs.any() and not setup.placement:
        at = differs.argmax()
        raise RegardError(
            f"Image {trials['image'][at]!r} is {size[at, 0]:g}x{size[at, 1]:g} px and the screen {screen[at, 0]:g}x"
            f"{screen[at, 1]:g}, and {name} does not say how it was shown. Pass --placement fit (letterboxed), center "
            "(at its own size), stretch, or LEFT,TOP,WIDTH,HEIGHT."
        )
    fitted = size * (screen / size).min(axis=1, keepdims=True)
    drawn = {"fit": fitted, "center": size}.get(str(setup.placement), screen)
    shown[unplaced] = np.hstack([(screen - drawn) / 2, drawn])[unplaced]
    trials[_SIZE] = size
    return shown


def _sample_quality(samples: pd.DataFrame | None, count: int) -> np.ndarray:
    """For each trial: samples, lost samples and their rate."""
    quality = np.tile([0, 0, np.nan], (count, 1))
    if samples is not None:
        trial, time = samples["trial"].to_numpy(), samples["time_ms"].to_numpy()
        quality[:, 0] = np.bincount(trial, minlength=count)
        quality[:, 1] = np.bincount(trial[samples["x"].isna()], minlength=count)
        for number, rows in _rows_by_trial(trial).items():
            quality[number, 2] = 1000 / sampling_interval(time[rows][:100_000])
    return quality


def _rows_by_trial(trial: np.ndarray) -> dict:
    return {trial[0]: slice(None)} if (trial == trial[0]).all() else pd.Series(trial).groupby(trial).indices


def _detected(
    name: str, samples: pd.DataFrame, trials: pd.DataFrame, setup: Setup, ivt: IVT, on_screen: bool
) -> pd.DataFrame:
    trial, time, *pixels = (samples[column].to_numpy() for column in ("trial", "time_ms", "x", "y"))
    screens, scales = trials[_SCREEN].to_numpy(), trials["px_per_degree"].to_numpy()
    # An EyeLink block that is cut off states no scale, and the other blocks' holds for it.
    scales = np.where(np.isnan(scales), trials["px_per_degree"].mean(), scales)
    if not (setup.screen_mm and on_screen) and np.isnan(scales).any():
        geometry = "--screen-px, --screen-mm and --distance-mm, or " if on_screen or not setup.screen_mm else ""
        raise RegardError(
            f"{name} holds raw samples, and finding fixations needs their speed in degrees. Pass {geometry}"
            "--px-per-degree. If its rows are fixations already, give them a duration_ms column."
        )
    found = []
    for number, rows in _rows_by_trial(trial).items():
        x, y = (track[rows] for track in pixels)
        degrees = [
            setup.degrees(track, axis, screens[number, axis]) if setup.screen_mm else track / scales[number]
            for axis, track in enumerate((x, y))
        ]
        found.append(detect_fixations(time[rows], x, y, degrees=degrees, ivt=ivt).assign(trial=number))
    return pd.concat(found, ignore_index=True)[EVENT_COLUMNS]
