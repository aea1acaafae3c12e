"""The pre-registration document, under the headings that AsPredicted asks for."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from regard.study.assignment import arms, wanted_per_arm
from regard.study.evidence import Evidence
from regard.study.guidelines import Finding
from regard.study.pages import Lesson, Likert, Page, Questions, Trials
from regard.study.registration import exclusions, primary_test, scales

_TASKS = {
    "predict": "predicting the model's label",
    "failure": "predicting whether the model fails",
    "advice": "accepting or rejecting the model's label",
    "estimate": "estimating a probability before and after the model's advice",
    "choose": "choosing among explanations or edited images",
    "label": "labelling an image",
    "compare": "a timed comparison game",
    "draw": "drawing the regions that matter",
    "reveal": "uncovering a blurred image by clicks",
}


def render_text(template: str, **context: Any) -> str:
    """Fill a Markdown or YAML template."""
    environment = Environment(
        loader=PackageLoader("regard.study"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(context)


def _describe(study: Evidence, page: Page) -> str:
    what = "instructions"
    if isinstance(page, Trials):
        wrong, count = study.errors_on(page)
        chosen = "chosen by the person's earlier answers" if page.adaptive else f"{wrong} of them errors of the model"
        what = f"{_TASKS[page.task]}{', with feedback' * page.feedback}; {count} images from `{page.set}`, {chosen}"
    elif isinstance(page, Lesson):
        what = f"a lesson of {page.count} examples from `{page.set}`"
    elif isinstance(page, Likert):
        what = f"{len(page.items)} statements rated from {page.low} to {page.high}"
    elif isinstance(page, Questions):
        what = "questions" if page.type == "questions" else f"a comprehension check, tried up to {page.attempts} times"
    who = f" Only in: {', '.join(page.conditions)}." if page.conditions else ""
    return f"`{page.name}`: {what}.{' Repeated in each condition.' * page.each_condition}{who}"


def preregistration(study: Evidence, findings: Sequence[Finding], fingerprint: str) -> str:
    design = study.design
    return render_text(
        "preregistration.md",
        design=design,
        fingerprint=fingerprint,
        procedure=[_describe(study, page) for page in design.pages],
        lessons=any(isinstance(page, Lesson) for page in design.pages),
        primary=primary_test(design),
        scales=scales(design),
        exclusions=exclusions(design).describe(),
        size=study.size,
        arms=len(arms(design)),
        wanted=wanted_per_arm(design),
        findings=findings,
    )
