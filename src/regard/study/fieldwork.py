"""A running study: admits people, shows each their next step and takes their answers. Knows nothing of HTTP."""

import random
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from regard.data.seeds import digest
from regard.data.words import fold
from regard.study.answers import Answer, Refusal, record_of
from regard.study.assignment import arms, smallest_arm, wanted_per_arm
from regard.study.bundle import Bundle
from regard.study.pages import Lesson, Questions, Trials
from regard.study.plan import Step
from regard.study.screens import Screen, farewell, screen_of, welcome
from regard.study.store import Person, Store

ID_PLACEHOLDER = "ID"  # in the link that `regard study serve` prints
_PLANS_KEPT = 4096


class Pick(NamedTuple):
    """What the teacher is asked: a lesson by `strategy`, or without one the next image to label."""

    place: int
    strategy: str | None
    labels: dict[str, str]  # the participant's own, by image
    candidates: list[str]
    wanted: int


Teacher = Callable[[Pick], list[str]]


class Fieldwork:
    """Each method is one transaction's worth of work. The caller commits before it lets a result out."""

    def __init__(self, bundle: Bundle, store: Store, chance: random.Random | None = None) -> None:
        self.bundle, self.store = bundle, store
        self._chance = chance or random.SystemRandom()
        self._arms = len(arms(bundle.design))
        self._plans = lru_cache(_PLANS_KEPT)(bundle.planner.steps)

    def _plan(self, person: Person) -> list[Step]:
        return self._plans(person.arm, person.turn, person.pseudonym)

    def person(self, token: str) -> Person | None:
        return self.store.with_token(digest(token))

    def _is_full(self, finished: dict[int, int]) -> bool:
        wanted = wanted_per_arm(self.bundle.design)
        return not self.store.simulated and all(finished.get(arm, 0) >= wanted for arm in range(self._arms))

    def join(self, token: str, external_id: str | None) -> None:
        """Asking again with the same token changes nothing, so a lost reply is harmless."""
        if self.person(token):
            return
        parameter = self.bundle.design.participants.id_parameter
        if parameter is None or fold(external_id or "") in (fold(ID_PLACEHOLDER), fold(parameter)):
            external_id = None  # a link that nobody filled in names nobody
        if parameter is not None and external_id is None and not self.store.simulated:
            raise Refusal(422, "no_id")
        # An id is no secret, so it must not open anyone's session.
        if external_id is not None and self.store.has_external_id(external_id):
            raise Refusal(409, "id_taken")
        started, finished = self.store.arm_sizes()
        if self._is_full(finished):
            raise Refusal(403, "closed")
        pseudonym = f"{'sim' if self.store.simulated else 'p'}-{self._chance.getrandbits(48):012x}"
        self.store.enroll(pseudonym, digest(token), external_id, smallest_arm(started, self._arms, self._chance))

    def step_at(self, person: Person, place: int) -> Step:
        """A step, with the teacher's pick if it has been made."""
        step = self._plan(person)[place]
        return step._replace(images=self.store.pick(person, place) or ()) if step.live else step

    def show(self, token: str) -> Screen | Pick:
        person = self.person(token)
        if person is None:
            return welcome(self.bundle, closed=self._is_full(self.store.arm_sizes()[1]))
        return self._screen(person) or self._pick(person)

    def _screen(self, person: Person) -> Screen | None:
        plan = self._plan(person)
        if person.place == len(plan):
            return farewell(self.bundle, person)
        step = self.step_at(person, person.place)
        if step.live and not step.images:
            return None
        lesson = None
        if isinstance(step.page, Trials) and step.page.lesson_beside:
            mine = (at for at in reversed(range(person.place)) if plan[at].condition in (step.condition, None))
            lesson = next((self.step_at(person, at) for at in mine if isinstance(plan[at].page, Lesson)), None)
        initial = self.store.records(person, person.place - 1)[0]["percent"] if step.stage == "advice" else None
        screen = screen_of(self.bundle, step, person.pseudonym, lesson=lesson, initial=initial)
        if step.page.type == "comprehension" and self.store.records(person, person.place):
            screen["note"] = self.bundle.words["try_again"]
        return screen | {"step": person.step, "progress": round(person.place / len(plan), 3)}

    def _pick(self, person: Person) -> Pick:
        step, design = self._plan(person)[person.place], self.bundle.design
        page, records = step.page, self.store.records(person)
        assert isinstance(page, Trials | Lesson)
        labelling = {page.name for page in design.trial_pages if page.task == "label"}
        labels = {r["images"][0]: r["response"] for r in records if r["page"] in labelling and "response" in r}
        seen = {image for record in records if record["page"] == page.name for image in record["images"]}
        candidates = [stimulus.image for stimulus in self.bundle.sets[page.set] if stimulus.image not in seen]
        if isinstance(page, Lesson):
            return Pick(person.place, design.conditions[step.condition or ""].lesson, labels, candidates, page.count)
        return Pick(person.place, None, labels, [image for image in candidates if image not in labels] or candidates, 1)

    def accept_pick(self, token: str, pick: Pick, images: list[str]) -> None:
        if len(set(images) & set(pick.candidates)) != pick.wanted or len(images) != pick.wanted:
            raise RuntimeError(f"The teacher did not pick {pick.wanted} of the images on offer.")
        if person := self.person(token):
            self.store.add_pick(person, pick.place, images)

    def answer(self, token: str, answer: Answer) -> Screen | None:
        """Keep an answer. Returns the next screen, or None if that waits for the teacher."""
        person, request_hash = self.person(token), digest(answer.model_dump_json())
        if person is None:
            raise Refusal(401, "Nobody takes part under this token.")
        if answer.step < person.step and self.store.request_hash(person, answer.step) == request_hash:
            return self._screen(person)  # sent again, because the reply was lost
        if answer.step != person.step or person.finished:
            raise Refusal(409, "That is not the current step.")
        step = self.step_at(person, person.place)
        if step.live and not step.images:
            raise Refusal(409, "That step has not been shown yet.")
        record = record_of(self.bundle, step, person.pseudonym, answer)
        advance, page = True, step.page
        if isinstance(page, Questions) and page.type == "comprehension" and not all(record["passed"].values()):
            advance = len(self.store.records(person, person.place)) + 1 >= page.attempts
        last = advance and person.place + 1 == len(self._plan(person))
        record |= {} if advance else {"tried_again": True}
        return self._screen(self.store.add_answer(person, request_hash, record, advance=advance, last=last))

    def withdraw(self, token: str) -> None:
        if person := self.person(token):
            self.store.erase(person)
            self._plans.cache_clear()
