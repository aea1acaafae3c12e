"""`ReaderFit`: lambda, the model comparison, fidelity, and the poster's seven hypotheses."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from regard.errors import RegardError, some_of
from regard.reader import wording
from regard.reader.model import posterior
from regard.reader.rate import fit_rate
from regard.reader.trials import Measures, Trials
from regard.reader.variants import FULL, PRIOR_ONLY, VARIANTS, LeastSquares
from regard.stats.intervals import ALPHA, Estimate, holm
from regard.stats.ranks import spearman

UNKNOWN = Estimate(np.nan, np.nan, np.nan, np.nan)
_FEWEST_TO_COMPARE = 3
_HYPOTHESES = {
    "H1": ("People name the AI's label less often when it is wrong", "control fidelity, AI right minus AI wrong"),
    "H2": ("Explanations raise fidelity, most of all when the AI is wrong", "gain, AI wrong minus AI right"),
    "H3": ("The theory predicts that pattern", "predicted gain, AI wrong minus AI right"),
    "H4": ("The full model beats the prior alone", "held-out error, prior-only minus full"),
    "H5": ("Cosine similarity beats L1 distance", "held-out error, L1 minus full"),
    "H6": ("Exponential decay beats a Beta density", "held-out error, Beta minus full"),
    "H7": ("Predictions rank the responses", "Spearman's correlation, held out"),
}


def positive(estimate: Estimate) -> bool:
    return bool(estimate.mean > 0 and estimate.p < ALPHA)


def variance_from_rate(effect: Callable[[float], float], low: float, high: float) -> float:
    """What the uncertainty of lambda adds to the variance of something computed from it."""
    return 0.0 if np.isnan(low) else float((effect(high) - effect(low)) / (2 * ndtri(1 - ALPHA / 2))) ** 2


def _rank_correlation(predicted: np.ndarray, observed: np.ndarray) -> Estimate:
    """With Bonett and Wright's interval (2000)."""
    rho = spearman(predicted, observed)
    if len(observed) <= 3:
        return Estimate(rho, np.nan, np.nan, np.nan)
    center, error = np.arctanh(np.clip(rho, -1 + 1e-12, 1 - 1e-12)), ((1 + rho**2 / 2) / (len(observed) - 3)) ** 0.5
    margin = ndtri(1 - ALPHA / 2) * error
    return Estimate(rho, np.tanh(center - margin), np.tanh(center + margin), 2 * ndtr(-abs(center) / error))


class ReaderFit:
    """`rate` is lambda, and `low` and `high` its 95% interval. Fidelity is the chance of naming the AI's label."""

    def __init__(self, trials: Trials) -> None:
        self.all_trials = trials
        measures = trials.measures
        blank = (
            "a blank similarity" if trials.ready_made else "a blank map, or a class with only blank drawings or none"
        )
        self._lacking = {
            "no answers from the control group": np.isnan(measures.prior).any(axis=1),
            "no answers from the explanation group": np.isnan(measures.response).any(axis=1),
            blank: np.isnan(measures.cosine).any(axis=1),
        }
        usable = ~np.any(list(self._lacking.values()), axis=0)
        if not usable.any():
            raise RegardError(f"No image can be used. {' '.join(self.left_out())} Each image needs all three groups.")
        self.trials = trials.keep(usable)
        self._estimate, self.uncorrected_rate = fit_rate(self.trials)
        self.rate, self.low, self.high, _ = self._estimate

    def left_out(self) -> list[str]:
        images = np.array(self.all_trials.images)
        return [
            f"Left out for having {what}: {some_of(images[rows])}."
            for what, rows in self._lacking.items()
            if rows.any()
        ]

    @cached_property
    def variants(self) -> dict[str, LeastSquares]:
        names = [name for name in VARIANTS if name != "l1" or not np.isnan(self.trials.measures.l1).any()]
        return {name: LeastSquares(self.trials, name) for name in names}

    def _excess_error(self, name: str) -> Estimate:
        if name not in self.variants or name == FULL or len(self.trials) < _FEWEST_TO_COMPARE:
            return UNKNOWN
        return self.trials.estimate(lambda rows: self.variants[name].error(rows) - self.variants[FULL].error(rows))

    @cached_property
    def models(self) -> pd.DataFrame:
        """Each variant's held-out error, and how far that exceeds the full model's."""
        measures, rows = self.trials.measures, {}
        for name, variant in self.variants.items():
            rho = spearman(variant.held_out(measures)[:, 0], measures.response[:, 0])
            rows[name] = (variant.rate, variant.error(measures).mean(), rho, *self._excess_error(name))
        columns = ["lambda", "error", "spearman", "excess", "low", "high", "p"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("model")

    def compared(self, name: str) -> Estimate:
        return Estimate(*self.models.loc[name, "excess":]) if name in self.variants else UNKNOWN

    @property
    def beats_prior(self) -> bool:
        return positive(self.compared(PRIOR_ONLY))

    def predicted(self, rows: Measures, rate: float | None = None) -> np.ndarray:
        return posterior(self.trials.movable_prior(rows), rows.cosine, self.rate if rate is None else rate)

    def _modelled(self, signs: np.ndarray, *, gain: bool) -> Estimate:
        def fidelity(rate: float, rows: Measures) -> np.ndarray:
            return self.predicted(rows, rate)[:, 0] - gain * self.trials.movable_prior(rows)[:, 0]

        weights = signs / np.where(signs > 0, max(1, (signs > 0).sum()), max(1, (signs < 0).sum()))
        variance = variance_from_rate(lambda rate: weights @ fidelity(rate, self.trials.measures), self.low, self.high)
        return self.trials.estimate(partial(fidelity, self.rate), signs, variance)

    @cached_property
    def fidelity(self) -> pd.DataFrame:
        """Without an explanation, with it, and as the theory predicts, split by whether the AI was right."""
        trials, rows = self.trials, []
        subsets = {"all": np.ones(len(trials), bool), "right": trials.right == 1, "wrong": trials.right == 0}
        for ai, signs in ((name, subset.astype(int)) for name, subset in subsets.items() if subset.any()):
            found = {
                "control": trials.estimate(lambda rows: rows.prior[:, 0], signs),
                "explanation": trials.estimate(lambda rows: rows.response[:, 0], signs),
                "predicted": self._modelled(signs, gain=False),
            }
            rows += [(ai, source, signs.sum(), *np.clip(each[:3], 0, 1)) for source, each in found.items()]
        return pd.DataFrame(rows, columns=["ai", "source", "images", "fidelity", "low", "high"])

    def _by_outcome(self) -> dict[str, tuple[Estimate, ...]]:
        trials = self.trials
        right, wrong = (trials.right == 1).astype(int), (trials.right == 0).astype(int)
        if not (right.any() and wrong.any()):
            return dict.fromkeys(("H1", "H2", "H3"), (UNKNOWN,))
        # A larger gain on the AI's errors could be a smaller loss, so the gain there must be positive too.
        contrasts = (wrong - right, wrong)
        return {
            "H1": (trials.estimate(lambda rows: rows.prior[:, 0], right - wrong),),
            "H2": tuple(trials.estimate(lambda rows: (rows.response - rows.prior)[:, 0], each) for each in contrasts),
            "H3": tuple(self._modelled(each, gain=True) for each in contrasts),
        }

    @cached_property
    def hypotheses(self) -> pd.DataFrame:
        """The poster's hypotheses. Each holds if its estimate is above zero."""
        measures = self.trials.measures
        tests = self._by_outcome()
        tests |= {key: (self.compared(name),) for key, name in (("H4", PRIOR_ONLY), ("H5", "l1"), ("H6", "beta"))}
        tests["H7"] = (_rank_correlation(self.variants[FULL].held_out(measures)[:, 0], measures.response[:, 0]),)
        rows = {key: (*_HYPOTHESES[key], *parts[0], _outcome(parts)) for key, parts in tests.items()}
        columns = ["claim", "measure", "estimate", "low", "high", "p", "outcome"]
        table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("hypothesis")
        table.insert(6, "p_holm", holm(table["p"]))
        return table

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each image and class, in a layout that can be fitted again."""
        trials, measures = self.trials, self.trials.measures
        image, place = np.nonzero(trials.offered)
        by_class = {
            "prior": measures.prior,
            "similarity": measures.cosine,
            "l1_similarity": measures.l1,
            "response": measures.response,
            "predicted": self.predicted(measures),
            "held_out": self.variants[FULL].held_out(measures),
        }
        by_image = {"ai_right": trials.right, "controls": trials.controls, "readers": trials.readers}
        names = {
            "image": np.array(trials.images, object)[image],
            "class": [name for names in trials.classes for name in names],
            "prediction": np.array([names[0] for names in trials.classes], object)[image],
        }
        numbers = {name: values[image, place] for name, values in by_class.items()}
        numbers |= {name: values[image] for name, values in by_image.items()}
        return pd.DataFrame({**names, **numbers, "simulated": trials.simulated})

    @property
    def findings(self) -> list[str]:
        return wording.findings(self)

    @property
    def notes(self) -> list[str]:
        return wording.notes(self)

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes])


def _outcome(parts: tuple[Estimate, ...]) -> str:
    if np.isnan(parts[0].p):
        return "not tested"
    if all(map(positive, parts)):
        return "supported"
    return "contradicted" if any(part.mean < 0 and part.p < ALPHA for part in parts) else "not shown"
