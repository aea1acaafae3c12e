"""What the guidelines are checked against, and the verdicts that a check gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from regard.study.analysis.power import SampleSize
from regard.study.design import Design
from regard.study.pages import Page, Trials
from regard.study.stimuli import Stimulus, trial_count, wrong_count

MET, ADVICE, UNMET, WAIVED = "met", "advice", "unmet", "waived"


@dataclass(frozen=True)
class Evidence:
    design: Design
    stimuli: Sequence[Stimulus]
    size: SampleSize | None
    audit: Mapping[str, bool] | None  # whether each audited method beat the controls

    def compared(self) -> list[str]:
        design = self.design
        return design.viewers(design.page(design.primary.page)) if design.primary else list(design.conditions)

    def pages_of(self, condition: str) -> list[Page]:
        return [page for page in self.design.pages if page.shown_to(condition)]

    def showings(self, arm: Sequence[str]) -> list[tuple[int, Page]]:
        """The pages that someone meets over all of their conditions, in order, each with its round."""
        met: list[tuple[int, Page]] = []
        for repeated, group in groupby(self.design.pages, lambda page: page.each_condition):
            run = list(group)
            for number, condition in enumerate(arm if repeated else arm[:1]):
                met += [(number, page) for page in run if page.shown_to(condition)]
        return met

    def showing(self, explanation: str) -> list[str]:
        return [name for name in self.compared() if self.design.conditions[name].explanation == explanation]

    def errors_on(self, page: Trials) -> tuple[int, int]:
        pool = [stimulus for stimulus in self.stimuli if stimulus.set == page.set]
        count = trial_count(self.design, page, len(pool))
        return wrong_count(count, pool, self.design.rounds(page)), count


Outcome = tuple[str, str]  # a verdict, and what was found
