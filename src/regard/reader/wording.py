"""What a fit of the reader model found, and what to keep in mind, as sentences."""

from typing import TYPE_CHECKING

import numpy as np

from regard.reader.model import MAX_RATE
from regard.reader.variants import FULL, PRIOR_ONLY
from regard.render.page import number

if TYPE_CHECKING:
    from regard.reader.fit import ReaderFit

SIMULATED_NOTE = "These data come from simulated participants, and say nothing about real people."
_FEW_IMAGES = 20
_ROUNDING = 1e-9  # a table made from the formula has an interval of no width, which can miss 0 by this


def _verdict(fit: "ReaderFit") -> str:
    if abs(fit.rate) == MAX_RATE:
        return (
            "Lambda has no finite estimate: wherever the groups disagree, those who saw the map named the class "
            f"whose drawings are {'more' if fit.rate > 0 else 'less'} like it."
        )
    if np.isnan(fit.low):
        return f"Lambda is {number(fit.rate)}, from too few images for an interval or a test."
    if fit.low > _ROUNDING:
        lead = "Explanations move people toward the class that they would have explained alike"
    elif fit.high < -_ROUNDING:
        lead = "Against the theory, explanations move people away from the class that they would explain alike"
    else:
        lead = "These data do not show that similarity to people's own drawings moves their answers"
    return f"{lead}: lambda is {number(fit.rate)} (95% interval {number(fit.low)} to {number(fit.high)})."


def findings(fit: "ReaderFit") -> list[str]:
    found, models = [_verdict(fit)], fit.models
    if not np.isnan(fit.compared(PRIOR_ONLY).p):
        found.append(
            f"On held-out images the full model {'beats' if fit.beats_prior else 'is not shown to beat'} the "
            f"prior alone, with a mean squared error of {number(models['error'][FULL], 4)} against "
            f"{number(models['error'][PRIOR_ONLY], 4)}."
        )
        full, prior = models["spearman"][[FULL, PRIOR_ONLY]]
        if not np.isnan(full):  # equal values have no ranks
            beside = "" if np.isnan(prior) else f", and the prior's is {number(prior)}"
            found[-1] += f" Its rank correlation with the responses is {number(full)}{beside}."
    outcomes = fit.hypotheses.groupby("outcome").groups
    kinds = [kind for kind in ("supported", "not shown", "contradicted", "not tested") if kind in outcomes]
    return [*found, " ".join(f"{kind.capitalize()}: {', '.join(outcomes[kind])}." for kind in kinds)]


def notes(fit: "ReaderFit") -> list[str]:
    trials = fit.trials
    certain = int((trials.offered & (trials.measures.prior == 0)).any(axis=1).sum())
    unproven = fit.compared(PRIOR_ONLY).mean > _ROUNDING and not fit.beats_prior
    reason = (
        "since a table holds none" if trials.ready_made else "which takes at least two people's drawings of a class"
    )
    remarks = {
        SIMULATED_NOTE: trials.simulated,
        f"With no finite estimate, lambda stands at its limit of {number(fit.rate, 0)} in the files and "
        "predictions. Collect more answers.": abs(fit.rate) == MAX_RATE,
        f"The comparisons of models count images, and {len(trials)} are few: even answers that follow the formula "
        "exactly can fail to show H4.": unproven and len(trials) < _FEW_IMAGES,
        "The comparisons of models keep lambda at 0 or above, as the theory does, so the full model gains nothing "
        "from a negative one.": fit.high < -_ROUNDING,
        f"Lambda is not corrected for noise in the drawings, {reason}.": not trials.has_spare_drawings,
        "The intervals allow for differences between images only. Give each answer with its participant to allow "
        "for people too.": not trials.answered,
        f"On {certain:,} of the images, nobody in the control group named some class. Predictions raise such a "
        "prior slightly above 0, so that it can move.": certain,
        "H1 to H3 need images on which the AI is right and others on which it is wrong, marked by a label or "
        "ai_right column.": not {0, 1} <= set(trials.right),
        "H5 needs the maps, or L1 similarities in the table.": "l1" not in fit.variants,
    }
    return [remark for remark, applies in remarks.items() if applies] + fit.left_out() + trials.notes
