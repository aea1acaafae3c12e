"""The two guidelines about a study's images: the model's errors are balanced, and no answer is given away."""

from collections import defaultdict

from regard.errors import some_of
from regard.study.assignment import arms
from regard.study.design import Design
from regard.study.evidence import ADVICE, MET, UNMET, Evidence, Outcome
from regard.study.pages import Lesson, Trials

_FAIR_SHARES = (0.25, 0.75)
_ASKS_FOR = {"predict": "predicted", "failure": "predicted", "choose": None, "draw": None}  # others: the true label


def balance(study: Evidence) -> Outcome:
    design = study.design
    pages = [p for p in design.trial_pages if p.task in ("predict", "failure", "advice", "estimate") and not p.feedback]
    if not pages:
        return MET, "No trial depends on whether the model is right."
    counts = {page.name: study.errors_on(page) for page in pages}
    if lopsided := [name for name, (wrong, count) in counts.items() if wrong in (0, count)]:
        return UNMET, f"On {some_of(lopsided)} the model is always right, or always wrong. Put both kinds in the set."
    shares: dict[str, set[float]] = defaultdict(set)
    for condition in design.conditions:
        for task in {page.task for page in pages if page.shown_to(condition)}:
            mine = [counts[page.name] for page in pages if page.task == task and page.shown_to(condition)]
            shares[task].add(round(sum(wrong for wrong, _ in mine) / sum(count for _, count in mine), 6))
    if uneven := [task for task, each in shares.items() if len(each) > 1]:
        return UNMET, f"The model's share of errors in the task {some_of(uneven)} differs by condition. Use one set."
    found = "; ".join(f"{wrong} of {count} trials on {name!r}" for name, (wrong, count) in counts.items())
    fair = all(_FAIR_SHARES[0] <= wrong / count <= _FAIR_SHARES[1] for wrong, count in counts.values())
    return MET if fair else ADVICE, f"For everyone, the model errs in {found}." + " Aim nearer half." * (not fair)


def _gives_away(page: Trials | Lesson) -> set[tuple[str | None, str | None]]:
    """Each set whose labels a page shows, with the kind of label."""
    if isinstance(page, Lesson):
        return {(page.set, "predicted")}
    told: set[tuple[str | None, str | None]] = {(page.examples, "label")}
    if page.task in ("advice", "estimate", "choose") or (page.task, page.about) == ("draw", "predicted"):
        told.add((page.set, "predicted"))
    if page.task == "failure" or (page.task, page.about) == ("draw", "label"):
        told.add((page.set, "label"))
    if page.feedback:
        told.add((page.set, _ASKS_FOR.get(page.task, "label")))
    return told


def _dealt_alike(design: Design, *pages: Trials | Lesson) -> bool:
    """Such pages share their images within a round, and none across rounds."""
    return len({(page.set, page.count, *design.viewers(page)) for page in pages}) == 1


def unseen(study: Evidence) -> Outcome:
    for arm in arms(study.design):
        told: dict[tuple[str | None, str | None], list[tuple[int, Trials | Lesson]]] = defaultdict(list)
        for number, page in study.showings(arm):
            if isinstance(page, Trials):
                for then, earlier in told[page.set, _ASKS_FOR.get(page.task, "label")]:
                    if then == number or not _dealt_alike(study.design, earlier, page):
                        found = f"{earlier.name!r} gives away answers that {page.name!r} asks for."
                        return UNMET, f"{found} Give each its own set."
            if isinstance(page, Trials | Lesson):
                for answers in _gives_away(page):
                    told[answers].append((number, page))
    return MET, "No page gives away an answer that a later one asks for."
