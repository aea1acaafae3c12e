"""Assignment, order, what is shown, what is kept, and what is exported."""

import json
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from study import kit
from study.kit import trials

from regard.errors import RegardError
from regard.study.answers import Answer, Refusal
from regard.study.assignment import latin_square
from regard.study.bundle import Bundle
from regard.study.store import STORE_FORMAT
from regard.workflows.study_export import export_study, simulate_study
from regard.workflows.study_serve import withdraw_participant

THREE = {"a": {}, "b": {"explanation": "saliency"}, "c": {"explanation": "random"}}


@pytest.fixture(scope="module")
def every_page(tmp_path_factory, materials):
    return kit.freeze(tmp_path_factory.mktemp("every"), materials, pages=kit.EVERY_PAGE)


@given(st.integers(2, 24))
def test_latin_squares_balance_places_and_neighbors(size):
    rows = latin_square(size)
    places = Counter(pair for row in rows for pair in enumerate(row))
    neighbors = Counter(pair for row in rows for pair in pairwise(row))
    assert all(sorted(row) == list(range(size)) for row in rows)
    assert (len(places), len(set(places.values()))) == (size**2, 1)
    assert (len(neighbors), len(set(neighbors.values()))) == (size * (size - 1), 1)


def test_assignment_is_balanced_and_random_and_refills_after_a_withdrawal(frozen):
    with kit.fieldwork(frozen(conditions=THREE)) as work, work.store.atomic():
        for number in range(90):
            work.join(f"t{number}", None)
            work.join(f"t{number}", None)
            sizes = [work.store.arm_sizes()[0].get(arm, 0) for arm in range(3)]
            assert (sum(sizes), max(sizes) - min(sizes) <= 1) == (number + 1, True)
        arms = [person.arm for person in work.store.people()]
        assert len(set(zip(arms[::3], arms[1::3], strict=True))) > 2
        gone = work.person("t40")
        work.withdraw("t40")
        work.join("new", None)
        assert (work.person("new").arm, work.person("new").turn) == (gone.arm, gone.turn)


def test_within_subjects_each_image_meets_each_condition_equally_often(frozen, tmp_path):
    conditions = {name: each | {"factors": {"style": name * 2}} for name, each in THREE.items()}
    pages = [trials("predict", 4, each_condition=True), kit.SCALE | {"each_condition": True}, kit.EVERY_PAGE[1]]
    bundle = frozen(conditions=conditions, assignment="within", pages=pages)
    simulate_study(bundle, tmp_path / "out", participants=12)
    rows, items = kit.table(tmp_path / "out", "trials"), kit.table(tmp_path / "out", "items")
    assert rows.groupby(["image", "condition"]).size().tolist() == [2] * 24 * 3
    assert set(rows.groupby(["round", "condition"])["participant"].nunique()) == {4}
    assert not rows.duplicated(["participant", "image"]).any()
    assert set(rows.groupby(["participant", "condition"])["model_correct"].mean()) == {0.5}
    assert (rows["style"] == rows["condition"] * 2).all()
    assert items["condition"].isna().tolist() == (items["page"] == "about").tolist()


def test_enrollment_closes_when_enough_have_finished_and_an_id_works_once(frozen):
    with kit.fieldwork(frozen(participants={"per_condition": 1, "id_parameter": "PID"})) as work:
        kit.take_part(work, "first", external_id="A")
        work.join("slow", "B")
        unnamed = [("other", placeholder, "no_id") for placeholder in (None, "ID", "id", "PID")]
        for token, external_id, reason in [("other", "A", "id_taken"), ("other", "a", "id_taken"), *unnamed]:
            with pytest.raises(Refusal) as refused:
                work.join(token, external_id)
            assert refused.value.reason == reason
        assert [person.external_id for person in work.store.named(" b ")] == ["B"]
        kit.take_part(work, "slow", external_id="B")
        assert work.show("late") == {"kind": "closed"}
        with pytest.raises(Refusal):
            work.join("late", "C")


def test_screens_name_no_condition_file_or_answer(every_page):
    with kit.fieldwork(every_page) as work:
        shown = [kit.take_part(work, token) for token in ("one", "two")]
        pseudonyms = [person.pseudonym for person in work.store.people()]
    for secret in (
        "-arm",
        "saliency",
        "edited",
        "random",
        ".png",
        "Red_Kite",
        "grasp",
        "reverse",
        '"answer"',
        *pseudonyms,
    ):
        assert secret not in json.dumps(shown)
    before, after = (screen for screen in shown[0] if screen["kind"] == "estimate")
    assert ("87%" in str(before), len(before["pictures"]), "87%" in str(after)) == (False, 1, True)


def test_neither_position_nor_order_gives_the_models_label_away(frozen, tmp_path):
    with kit.fieldwork(bundle := frozen(pages=[trials("predict", 24)])) as work, work.store.atomic():
        for number in range(40):
            kit.take_part(work, f"t{number}")  # always the first option
    export_study(bundle, tmp_path / "out")
    rows = kit.table(tmp_path / "out", "trials")
    assert rows["correct"].mean() == pytest.approx(0.5, abs=0.08)
    assert rows.query("trial <= 12")["model_correct"].mean() == pytest.approx(0.5, abs=0.08)
    assert rows.groupby("participant")["image"].agg(tuple).nunique() == 40


def test_the_export_scores_what_was_on_the_screen(frozen, tmp_path):
    """This participant reads the picture's color, which is the true class, and trusts the model."""

    def respond(screen):
        color = np.asarray(Image.open(bundle / screen["pictures"][0]["src"])).mean(axis=(0, 1)).argmax()
        wanted = {["Red Kite", "Green Jay", "Blue Tit"][color], "Yes, it will be right", "Accept its label"}
        return kit.any_answer(screen, choice=[option in wanted for option in screen["options"]].index(True))

    pages = [trials(task, 6) for task in ("predict", "failure", "advice", "label")] + [
        trials("compare", 6, examples="pool")
    ]
    with kit.fieldwork(bundle := frozen(pages=pages)) as work:
        kit.take_part(work, "one", respond)
    export_study(bundle, tmp_path / "out")
    rows = kit.table(tmp_path / "out", "trials")
    truthful = rows["task"].isin(["label", "compare"])
    assert (rows["correct"] == rows["model_correct"].where(~truthful, 1)).all()
    assert rows.groupby("task")["agreed"].mean().dropna().to_dict() == {
        "advice": 1,
        "compare": 0.5,
        "label": 0.5,
        "predict": 0.5,
    }
    labels = kit.table(tmp_path / "out", "labels")
    assert labels["label"].tolist() == [image.split("/")[0] for image in labels["image"]] != []


def test_checks_count_and_exclusions_keep_people_out_of_what_feeds_other_commands(frozen, tmp_path):
    pages = [
        kit.EVERY_PAGE[2],
        {"type": "questions", "name": "awake", "questions": [kit.CHECK]},
        trials("reveal", max_clicks=3),
    ]
    answers = {"good": [1, 1], "second-try": [0, 1, 1], "lost": [0, 0, 1], "asleep": [1, 0]}
    with kit.fieldwork(bundle := frozen(pages=pages, participants={"per_condition": 9, "id_parameter": "ID"})) as work:
        for name, values in answers.items():

            def respond(screen, values=values):
                return kit.any_answer(screen, **({"values": [values.pop(0)]} if values else {}))

            kit.take_part(work, name, respond, external_id=f"{name}-id")
        work.join("left", "left-id")
    info = export_study(bundle, tmp_path / "out")
    people = kit.table(tmp_path / "out", "participants")
    counts = people[["finished", "failed_comprehension", "failed_attention"]].to_numpy().tolist()
    assert counts == [[1, 0, 0], [1, 0, 0], [1, 1, 0], [1, 0, 1], [0, 0, 0]]
    assert info["participants"] == {"started": 5, "finished": 4, "included": 2}
    assert kit.table(tmp_path / "out", "items").query("page == 'grasp'")["attempt"].tolist() == [1, 2, 2, 1]
    assert set(kit.table(tmp_path / "out", "clicks")["viewer"]) == set(people["participant"][:2])
    assert not any(b"-id" in path.read_bytes() for path in (tmp_path / "out").iterdir())
    export_study(bundle, tmp_path / "out", payments=True, overwrite=True)
    payments = kit.table(tmp_path / "out", "payments").set_index("id")
    assert payments["completion_code"].isna().to_dict() == {f"{name}-id": False for name in answers} | {"left-id": True}
    assert not any(name in payments.to_csv() for name in people["participant"])


@pytest.mark.parametrize(
    ("kind", "wrong"),
    [
        ("text", {"choice": 0}),
        ("form", {"values": [17, "x", 1]}),
        ("form", {"values": [20, " \0 ", 1]}),
        ("form", {"values": [20, "x" * 2001, 1]}),
        ("form", {"values": [20, "x", -1]}),
        ("form", {"values": ["20", "x", 1]}),
        ("form", {"values": [20, "x"]}),
        ("choice", {"choice": 3}),
        ("choice", {"choice": None}),
        ("estimate", {"percent": None}),
        ("draw", {"regions": None}),
        ("reveal", {"clicks": [(0, 0, 1)]}),
        ("reveal", {"clicks": [(0, 0, 5), (0, 0, 1)]}),
    ],
)
def test_an_answer_that_does_not_fit_its_step_is_refused(every_page, kind, wrong):
    with kit.fieldwork(every_page) as work, work.store.atomic():
        work.join(token := f"{kind}{wrong}", None)
        while (screen := work.show(token))["kind"] != kind:
            work.answer(token, Answer(**kit.any_answer(screen)))
        with pytest.raises(Refusal) as refused:
            work.answer(token, Answer(**kit.any_answer(screen, **wrong)))
        assert (refused.value.status, work.show(token)) == (422, screen)


def test_withdrawal_leaves_no_byte_behind_even_after_a_crash(frozen):
    def traces(person):
        stored = b"".join(path.read_bytes() for path in bundle.glob("responses.sqlite*"))
        marks = (person.pseudonym, person.token_hash, person.code, person.external_id, f"said-{person.external_id}")
        return [mark.encode() in stored for mark in marks]

    page = {"type": "questions", "name": "q", "questions": ["A?", "B?", "C?"]}
    with kit.fieldwork(
        bundle := frozen(pages=[page], participants={"per_condition": 99, "id_parameter": "ID"})
    ) as work:
        for name in (f"person{number:03}" for number in range(60)):
            texts = [f"said-{name} " * 130] * 3  # spills over several of the database's pages
            kit.take_part(work, name, lambda screen, texts=texts: kit.any_answer(screen, values=texts), None, name)
        asked, crashed, stays = map(work.person, ("person007", "person030", "person031"))
        withdraw_participant(bundle, "person007")
        assert not any(traces(asked))
        work.withdraw("person030")  # deleted, but the process dies before it scrubs
        assert any(traces(crashed))
        Bundle(bundle).store().close()
        assert not any(traces(crashed))
        assert all(traces(stays))
        assert len(work.store.people()) == 58
    with pytest.raises(RegardError, match="No participants have that id"):
        withdraw_participant(bundle, "person007")


def test_a_database_knows_its_format_its_study_and_whether_it_is_real(frozen, every_page):
    bundle = Bundle(frozen())
    real = bundle.folder / "responses.sqlite"
    with pytest.raises(RegardError, match="serve` first"):
        bundle.store()
    bundle.store(preview=True, create=True).close()
    (bundle.folder / "preview.sqlite").rename(real)
    with pytest.raises(RegardError, match="never share a database"):
        bundle.store()
    Bundle(every_page).store(preview=True, create=True).close()
    (every_page / "preview.sqlite").replace(real)
    with pytest.raises(RegardError, match="another version of the study"):
        bundle.store()
    assert real.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(real)) as database:
        database.execute(f"PRAGMA user_version = {STORE_FORMAT + 1}")
    with pytest.raises(RegardError, match="Upgrade"):
        bundle.store()
    real.write_bytes(b"not a database" * 100)
    with pytest.raises(RegardError, match="Restore a backup"):
        bundle.store()


def test_simulated_people_are_marked_repeatable_and_never_stored(frozen, tmp_path):
    bundle = frozen(pages=kit.EVERY_PAGE)
    before = set(bundle.rglob("*"))
    info = simulate_study(bundle, tmp_path / "one", participants=4)
    simulate_study(bundle, tmp_path / "two", participants=4)
    assert (info["simulated"], set(bundle.rglob("*"))) == (True, before)
    for name in ("participants", "trials", "items", "lessons", "labels", "clicks", "drawings", "responses"):
        rows = kit.table(tmp_path / "one", name)
        assert set(rows["simulated"]) == {1}
        assert rows.iloc[:, 0].str.startswith("sim-").all()
        assert rows.equals(kit.table(tmp_path / "two", name))


@pytest.mark.parametrize(("effect", "expected"), [(None, 0.25), (0, 0)])
def test_a_simulation_has_the_assumed_effect(frozen, tmp_path, effect, expected):
    plan = {"primary": {"page": "predict", "baseline": "plain-arm"}, "power": {"effect": 0.25}}
    simulate_study(frozen(pages=[trials("predict", 24)], **plan), tmp_path / "out", participants=100, effect=effect)
    means = kit.table(tmp_path / "out", "trials").groupby("condition")["correct"].mean()
    assert means["shown-arm"] - means["plain-arm"] == pytest.approx(expected, abs=0.09)
