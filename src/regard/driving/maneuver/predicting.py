"""Predictions on held-out clips: the network's, and those of controls that see no picture."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from regard.data.batches import sliced
from regard.driving.maneuver.design import TIMES
from regard.driving.maneuver.labels import MANEUVERS
from regard.driving.maneuver.network import Anticipator
from regard.driving.maneuver.scores import MAJORITY, MISSING_FRAMES
from regard.driving.maneuver.timelines import SeenClips
from regard.driving.maneuver.training import next_flow, predictable

_BATCH = 16


def _table(seen: SeenClips, rows: np.ndarray, stream: str, time: int, probabilities: np.ndarray) -> pd.DataFrame:
    clips, names = seen.clips.iloc[rows], np.array(MANEUVERS)
    about = {"clip": clips["clip"], "recording": clips["recording"], "stream": stream, "time": time}
    answers = {"maneuver": names[clips["label"]], "predicted": names[probabilities.argmax(axis=1)]}
    return pd.DataFrame(about | answers | dict(zip(MANEUVERS, probabilities.T, strict=True)))


def _steps(seen: SeenClips, rows: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each second, its step, and the clips that had begun by then."""
    for time in TIMES:
        step = seen.design.step_at(time)
        if len(begun := rows[seen.clips["begins"].to_numpy()[rows] <= step]):
            yield time, step, begun


def predict(network: Anticipator, seen: SeenClips, rows: np.ndarray) -> pd.DataFrame:
    return pd.concat(
        _table(seen, batch, output, time, probabilities.cpu().numpy())
        for time, step, begun in _steps(seen, rows)
        for batch in sliced(begun, _BATCH)
        for output, probabilities in network(seen.windows(batch, step, network.device)).items()
    )


def majority(seen: SeenClips, train: np.ndarray, test: np.ndarray) -> pd.DataFrame:
    shares = np.bincount(seen.clips["label"].to_numpy()[train], minlength=len(MANEUVERS)) / len(train)
    return pd.concat(
        _table(seen, rows, MAJORITY, time, np.tile(shares, (len(rows), 1))) for time, _, rows in _steps(seen, test)
    )


def controls(seen: SeenClips, train: np.ndarray, test: np.ndarray, seed: int) -> pd.DataFrame:
    """The commonest maneuver, and a random forest that is told only which frames are blank or before the clip began."""
    from sklearn.ensemble import RandomForestClassifier

    tables = [majority(seen, train, test)]
    for time, step, rows in _steps(seen, test):
        present = np.hstack([timeline.present[:, : step + 1] for timeline in seen.timelines.values()])
        if (present == present[0]).all():  # it would be the majority again
            continue
        forest = RandomForestClassifier(50, random_state=seed % 2**32)
        forest.fit(present[train], seen.clips["label"].to_numpy()[train])
        probabilities = np.zeros((len(rows), len(MANEUVERS)))
        probabilities[:, forest.classes_] = forest.predict_proba(present[rows])
        tables.append(_table(seen, rows, MISSING_FRAMES, time, probabilities))
    return pd.concat(tables)


@torch.no_grad()
def flow_errors(network: Anticipator, seen: SeenClips, rows: np.ndarray) -> pd.DataFrame:
    """How near the predicted flow is to the true one at each second, beside repeating the last flow (table 4.4)."""
    from skimage.metrics import structural_similarity

    found = []
    for time, step, begun in _steps(seen, rows) if "road" in seen.timelines else ():
        for batch in sliced(begun[predictable(seen)[begun, step]], _BATCH):
            predicted, last, true = (each.clamp(0, 1).cpu().numpy() for each in next_flow(network, seen, batch, step))
            for predictor, guesses in (("predicted", predicted), ("last flow", last)):
                for row, guess, truth in zip(batch, guesses, true, strict=True):
                    error = float(np.square(guess - truth).mean())
                    ssim = structural_similarity(guess, truth, data_range=1, channel_axis=0)
                    psnr = -10 * np.log10(max(error, 1e-10))
                    found.append((*seen.clips.loc[row, ["clip", "recording"]], time, predictor, error, ssim, psnr))
    return pd.DataFrame(found, columns=["clip", "recording", "time", "predictor", "mse", "ssim", "psnr"])
