"""The guidelines for user studies of explanations (Rong, section 5.3.2), as checks on a design."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from regard.errors import check_choice, some_of
from regard.study.assignment import arms
from regard.study.design import NO_EXPLANATION, PLACEBO, checks_on
from regard.study.evidence import ADVICE, MET, UNMET, WAIVED, Evidence, Outcome
from regard.study.pages import Lesson, Likert, Page, Trials
from regard.study.registration import to_recruit
from regard.study.trial_guidelines import balance, unseen

_FEWEST_ITEMS = 3


class Finding(NamedTuple):
    guideline: str
    verdict: str
    found: str
    reason: str


def _baseline(study: Evidence) -> Outcome:
    if names := study.showing(NO_EXPLANATION):
        return MET, f"{some_of(names)} shows no explanation."
    return UNMET, "Every compared condition shows an explanation. Add one with explanation: none."


def _treatment(study: Evidence) -> Outcome:
    design = study.design
    alike: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for name in study.compared():
        condition, pages = design.conditions[name], study.pages_of(name)
        own = [page for page in pages if name in design.viewers(page)]
        taught = any(isinstance(page, Lesson) for page in own)
        explained = taught or any(isinstance(page, Trials) and page.explained for page in own)
        if condition.explanation != NO_EXPLANATION and not explained:
            return ADVICE, f"No page shows {name!r} its explanation. Add a lesson, or trials with explain: true."
        alike[condition.explanation, taught and condition.lesson, *(page.name for page in pages)].append(name)
    if same := next((names for names in alike.values() if len(names) > 1), None):
        return ADVICE, f"People in {some_of(same)} see the same. Give each its own explanation, lesson or page."
    return MET, "No two compared conditions see the same."


def _placebo(study: Evidence) -> Outcome:
    if names := study.showing(PLACEBO):
        return MET, f"{some_of(names)} shows random maps."
    return ADVICE, "No condition shows random maps. Consider one with explanation: random."


def _faithful(study: Evidence) -> Outcome:
    design = study.design
    shown = {name for page in design.pages for name in design.explanations_on(page)} - {PLACEBO}
    maps = sorted(name for name in shown if design.explanations[name].maps)
    if not maps:
        return (ADVICE, "Ready-made pictures cannot be audited.") if shown else (MET, "No explanation is shown.")
    if missing := [name for name in maps if name not in (study.audit or {})]:
        return UNMET, f"No audit covers {some_of(missing)}. Run `regard audit`, and name its folder under audit."
    if beaten := [name for name in maps if not (study.audit or {})[name]]:
        return UNMET, f"The audit does not show that {some_of(beaten)} beats every control. Choose a method that does."
    return MET, f"{some_of(maps)} beat every control in the audit."


def _measures(study: Evidence) -> Outcome:
    for condition in study.compared():
        pages = study.pages_of(condition)
        if not any(isinstance(page, Trials) for page in pages):
            return UNMET, f"Nothing observes what people in {condition!r} do. Add a trials page."
        if not any(isinstance(page, Likert) and page.scored for page in pages):
            return UNMET, f"People in {condition!r} report nothing themselves. Add a likert page."
    scales = [page for page in study.design.pages if isinstance(page, Likert)]
    if short := [page.name for page in scales if 0 < len(page.scored) < _FEWEST_ITEMS]:
        return ADVICE, f"{some_of(short)} has under {_FEWEST_ITEMS} items, too few to cover what it measures."
    return MET, "Every compared condition has trials and a rating scale."


def _unchecked(study: Evidence, *, comprehension: bool) -> list[str]:
    def checks(page: Page) -> bool:
        return checks_on(page) > 0 and (page.type == "comprehension") == comprehension

    return [name for name in study.design.conditions if not any(map(checks, study.pages_of(name)))]


def _attention(study: Evidence) -> Outcome:
    if names := _unchecked(study, comprehension=False):
        return UNMET, f"{some_of(names)} has no attention check. Give a question or a Likert item an answer."
    return MET, "Everyone meets an attention check."


def _comprehension(study: Evidence) -> Outcome:
    if names := _unchecked(study, comprehension=True):
        return ADVICE, f"Nothing checks that people in {some_of(names)} understood the task. Add a comprehension page."
    return MET, "Everyone is asked whether they understood the task."


def _consent(study: Evidence) -> Outcome:
    if study.design.consent:
        return MET, "Nothing is stored until a person agrees, and they can withdraw on any page."
    return UNMET, "There is no consent text. Add it under consent."


def _counterbalancing(study: Evidence) -> Outcome:
    if not study.design.within:
        return MET, "Each person has one condition, and their own order of trials and options."
    if study.design.order == "fixed":
        return UNMET, "Everyone meets the conditions in one order. Use order: latin."
    return MET, f"People are spread over the {len(arms(study.design))} orders of a balanced Latin square."


def _registration(study: Evidence) -> Outcome:
    if missing := [name for name in ("hypothesis", "primary") if getattr(study.design, name) is None]:
        return UNMET, f"The design lacks {' and '.join(missing)}. State what you expect, and the test that decides it."
    return MET, "The hypothesis, the primary test and the exclusions are stated."


def _power(study: Evidence) -> Outcome:
    if study.size is None:
        return UNMET, "Without a primary test there is no power analysis. Add primary."
    needed, planned = to_recruit(study.design, study.size), study.design.participants.per_condition
    if needed is None:
        return UNMET, study.size.reason
    if planned < needed:
        return UNMET, f"{study.size.reason} Raise per_condition from {planned:,} to {needed:,}."
    return MET, study.size.reason


def _reporting(study: Evidence) -> Outcome:
    people = study.design.participants
    if missing := [name for name in ("recruitment", "incentive", "ethics", "contact") if not getattr(people, name)]:
        return ADVICE, f"Under participants, fill in: {', '.join(missing)}."
    return MET, "Recruitment, incentive, ethics approval and a contact are stated."


GUIDELINES: dict[str, tuple[Callable[[Evidence], Outcome], str]] = {
    "baseline": (_baseline, "Among explanations one always wins; only a group without any shows that they help."),
    "treatment": (_treatment, "Conditions that people cannot tell apart differ only by chance."),
    "placebo": (_placebo, "Any heatmap can raise trust. A random one separates its content from its presence."),
    "faithful": (_faithful, "People cannot learn about the model from a map that says nothing true of it."),
    "balance": (balance, "People assume that the model sees what they see. Only its errors test an explanation."),
    "unseen": (unseen, "An answer shown earlier measures memory, not understanding."),
    "measures": (_measures, "What people say and what they do agree only weakly, so measure both."),
    "attention": (_attention, "Unsupervised participants sometimes click without reading."),
    "comprehension": (_comprehension, "Predicting the model's label is easily mistaken for giving the true one."),
    "consent": (_consent, "People must know what they agree to, before anything about them is kept."),
    "counterbalancing": (_counterbalancing, "People learn as they go, which would favor whatever comes last."),
    "registration": (_registration, "A test chosen after seeing the data finds effects that are not there."),
    "power": (_power, "Too small a study misses real effects and overstates those that it finds."),
    "reporting": (_reporting, "Readers judge a study by who took part and why, and participants need someone to ask."),
}


def apply_guidelines(study: Evidence) -> list[Finding]:
    waivers = study.design.waive
    for name in waivers:
        check_choice("guideline to waive:", name, GUIDELINES)
    findings = []
    for name, (check, reason) in GUIDELINES.items():
        verdict, found = check(study)
        if verdict != MET and name in waivers:
            verdict, found = WAIVED, waivers[name]
        findings.append(Finding(name, verdict, found, reason))
    return findings
