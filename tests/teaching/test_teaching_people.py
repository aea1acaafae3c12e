import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from regard import RegardError
from regard.cli import app
from regard.teaching.answers import read_answers
from regard.teaching.diagnosis import describe_concepts, diagnose
from regard.teaching.strategies import STRATEGIES
from regard.teaching.teacher import Teacher, load_teacher, picture_names
from regard.workflows.teach_lesson import write_lessons, write_questions


@pytest.fixture(scope="module")
def teacher(concepts):
    return Teacher(concepts)


def interview(teacher, count=20):
    """Someone who takes bees for ants."""
    answers = {}
    for _ in range(count):
        image = teacher.next_question(answers)
        answers[image] = teacher.true_label(image).replace("002.Bee", "001.Ant")
    return answers


def command(*arguments):
    result = CliRunner().invoke(app, ["teach", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_twenty_answers_reveal_a_confusion_and_the_lesson_addresses_it(teacher):
    answers = interview(teacher)
    assert len(answers) == 20 and not set(answers) & set(teacher.test_images)
    predicted = teacher.predict_labels(answers)
    assert all(label == teacher.true_label(i).replace("002.Bee", "001.Ant") for i, label in predicted.items())
    (user,) = teacher.users([answers])
    lesson = teacher.examples(user, 4)
    found = diagnose(teacher.pool, user, lesson, np.ones(len(user.expertise), bool))
    assert describe_concepts(teacher.concepts)["supports"][found.missed[0]] == "002.Bee"
    assert teacher.model_label(teacher.ids[lesson[0]]) == "002.Bee" and found.after > found.before


def test_with_all_labels_the_fit_is_equation_6_4(teacher):
    rows, model = teacher.pool.rows, teacher.concepts.user_model
    labels = np.random.default_rng(0).integers(4, size=len(rows))
    answers = dict(zip(teacher.pool_images, np.take(teacher.classes, labels), strict=True))
    expected = model.fit(model.expert, rows[None], labels[None])[0]
    np.testing.assert_array_equal(teacher.users([{}, answers])[1].expertise, expected)
    assert teacher.next_question(answers) is None


def test_threads_and_the_order_of_answers_change_nothing(teacher):
    answers = interview(teacher, 6)
    with ThreadPoolExecutor(4) as threads:
        orders = [answers, dict(reversed(answers.items()))] * 4
        found = list(threads.map(lambda given: (teacher.next_question(given), *teacher.lesson(given)), orders))
    assert len(set(found)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "participant,image,label\nP1,a/0.png,001.Ant\nP1,b/1.png,003.Cow\n",
        "My labels\n\nUser ; Picture ; Answer\nP1;picture-{0};ant\n\np1;Picture {1};COW\nP1;c/2.png;\n",
        "label\tfile\tperson\n2\t0.png\tP1\n1\ta\\0.PNG\tP1\n3\t1\tP1\n",
    ],
)
def test_labels_are_read_as_people_save_them(teacher, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text.format(*(name.split("-")[1] for name in teacher.picture_names)))
    assert read_answers(tmp_path / "labels.csv", teacher) == {"P1": {"a/0.png": "001.Ant", "b/1.png": "003.Cow"}}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a/0.png,elk", "Line 2 .*'elk' is not one of the classes"),
        ("x.png,ant", "Line 2 .*'x.png'.*picture-703503349"),
        ("a/0.png,", "no labels"),
    ],
)
def test_bad_labels_are_named(teacher, tmp_path, rows, message):
    (tmp_path / "labels.csv").write_text(f"image,label\n{rows}\n")
    with pytest.raises(RegardError, match=message):
        read_answers(tmp_path / "labels.csv", teacher)


def test_a_picture_keeps_its_name_whatever_other_images_there_are(teacher, monkeypatch):
    assert picture_names(teacher.ids[::-3]) == teacher.picture_names[::-3]
    monkeypatch.setattr("regard.teaching.teacher._PICTURE_NUMBERS", 30)
    assert len(set(picture_names(teacher.ids[:30]))) == 30


def test_a_saved_folder_teaches_without_torch(concept_folder):
    code = (
        "import sys; from regard.workflows.teach_lesson import load_teacher; teacher = load_teacher(sys.argv[1]);"
        "assert teacher.map_picture(teacher.lesson({})[0]).is_file() and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, str(concept_folder)], check=True)
    assert str(concept_folder.parent) not in (concept_folder / "result.json").read_text()


def test_questions_then_a_lesson(concept_folder, tmp_path):
    command("questions", concept_folder, "-n", 6, "-o", tmp_path / "first")
    sheet = tmp_path / "first/labels.csv"
    assert "cube" not in sheet.read_text()
    pd.read_csv(sheet).assign(label="Red Cube").to_csv(sheet, index=False)
    more = write_questions(concept_folder, tmp_path / "second", answers=sheet, count=4)
    assert more["image"].is_unique and (more["label"] == "").tolist() == [False] * 6 + [True] * 4
    printed = command("lesson", concept_folder, sheet, "-n", 3, "-o", tmp_path / "lesson")
    assert str(tmp_path / "lesson/lesson.html") in printed
    assert (tmp_path / "lesson/lesson.html").read_text().count("The model says") == 3
    with pytest.raises(RegardError, match="--overwrite"):
        write_lessons(concept_folder, sheet, tmp_path / "lesson")
    with pytest.raises(RegardError, match="strategy"):
        write_lessons(concept_folder, sheet, tmp_path / "lesson", strategy="best", overwrite=True)
    assert (tmp_path / "lesson/result.json").is_file()


def test_missed_concepts_speak_only_for_classes_that_the_person_got_wrong(teacher, tmp_path, monkeypatch):
    Image.new("RGB", (32, 32)).save(tmp_path / "blank.jpg")
    monkeypatch.setattr(teacher, "_file", lambda name: tmp_path / "blank.jpg")
    monkeypatch.setattr("regard.workflows.teach_lesson.load_teacher", lambda *_, **__: teacher)
    rows = [("right", image, teacher.model_label(image)) for image in teacher.questions({}, 4)]
    rows += [("wrong", *each) for each in interview(teacher, 6).items()]
    people = write_lessons("planted", pd.DataFrame(rows, columns=["participant", "image", "label"]), tmp_path)
    right, wrong = ((tmp_path / page).read_text() for page in people["lesson"])
    assert people["missed_concepts"][0] == 0 and "show no pattern" in right
    assert set(re.findall(r"which speaks for ([\w.]+)", wrong)) == {"002.Bee"}


def test_new_questions_never_erase_answers(concept_folder, tmp_path):
    write_questions(concept_folder, tmp_path, count=2)
    blank, sheet = write_questions(concept_folder, tmp_path, count=3, overwrite=True), tmp_path / "labels.csv"
    for typed in ("red cueb", "red cube"):
        blank.assign(label=typed).to_csv(sheet, index=False)
        with pytest.raises(RegardError, match="would erase"):
            write_questions(concept_folder, tmp_path, overwrite=True)
        assert sheet.read_text().count(typed) == 3
    write_questions(concept_folder, tmp_path, answers=sheet, count=2, overwrite=True)
    assert pd.read_csv(sheet)["label"].fillna("").tolist() == ["red-cube"] * 3 + [""] * 2


def test_each_participant_gets_a_page_and_names_stay_text(concept_folder, tmp_path):
    teacher = load_teacher(concept_folder)
    names = ["<b>one</b>", "../two", "=three"]
    labels = pd.DataFrame({"participant": names, "image": teacher.pool_images[:3], "label": "red-cube"})
    people = write_lessons(concept_folder, labels, tmp_path, count=32, held_out=0)
    assert {path.parent for path in tmp_path.rglob("*.html")} == {tmp_path / "lessons"}
    assert "&lt;b&gt;one" in (tmp_path / people["lesson"][0]).read_text()
    assert "'=three" in (tmp_path / "participants.csv").read_text()
    assert set(pd.read_csv(tmp_path / "lessons.csv")["image"]) == set(teacher.pool_images)
    assert len(load_teacher(concept_folder, held_out=1).pool_images) == 40


def test_simulate_writes_every_strategy_s_curve(shapes, tmp_path):
    (tmp_path / "model.py").write_text("from toys import small_cnn as build")
    options = ["--mean", 0.5, "--std", 0.25, "--size", 16, "--concepts", 4, "--seeds", 1, "--no-images"]
    printed = command(
        "simulate", f"{tmp_path}/model.py:build", shapes, "--classes", "0,2", *options, "-o", tmp_path / "out"
    )
    assert "orange-cube, red-cube" in printed and "new linear head" in printed and "other learners" in printed
    curves, result = pd.read_csv(tmp_path / "out/curves.csv"), json.loads((tmp_path / "out/result.json").read_text())
    assert set(curves["strategy"]) == set(STRATEGIES) and {2, 4, 8} <= set(curves["examples"])
    assert (curves["low"] <= curves["simulatability"]).all() and (
        curves["simulatability"] <= curves["high"] + 1e-9
    ).all()
    assert result["default_strategy"] == "lookahead" and result["simulated"]
    assert "image/jpeg" not in (tmp_path / "out/report.html").read_text()
