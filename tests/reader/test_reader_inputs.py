"""Tables, drawings and maps as a study hands them over."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from regard import Maps, RegardError
from regard.reader import ReaderFit, load_reader, simulate_study
from regard.workflows.reader import fit_reader, predict_reader, simulate_reader_study

DESIGN = {"images": 8, "people": 6, "classes": 3}
HEADER = "prior,similarity,foil_similarity,response\n"
LEFT, RIGHT = np.array([[1.0, 0], [1, 0]]), np.array([[0.0, 1], [0, 1]])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    simulate_reader_study(folder / "study", count=8, per_condition=6, choices=3)
    return folder, fit_reader(folder / "study", folder / "fit")


def answers(images="ab"):
    """On each image half of the control group says cat, and four in five of the explanation group."""
    said = {"control": ["cat", "dog"] * 2, "map": ["cat"] * 4 + ["dog"]}
    rows = [(f"{group}{n}", group, i, each) for group in said for n, each in enumerate(said[group]) for i in images]
    return pd.DataFrame(rows, columns=["participant", "condition", "image", "response"]).assign(
        prediction="cat", foil="dog", label="cat"
    )


def both(values, **options):
    return Maps([values, values], ids=["a", "b"], **options)


def by_hand(rows=None, **changes):
    given = {"drawings": {"cat": both(LEFT), "dog": both(RIGHT)}, "maps": both(LEFT)} | changes
    return fit_reader(answers() if rows is None else rows, **given)


def test_a_study_on_disk_equals_the_one_in_memory_and_is_labelled_simulated(study):
    folder, fit = study
    direct = ReaderFit(simulate_study(**DESIGN).trials())
    assert (fit.rate, fit.low, fit.high) == pytest.approx((direct.rate, direct.low, direct.high), rel=1e-4)
    text = (folder / "fit" / "result.json").read_text()
    assert json.loads(text)["lambda"] == fit.rate and json.loads(text)["simulated"] and str(folder) not in text
    assert "simulated participants" in (folder / "fit" / "report.html").read_text()


def test_its_predictions_can_be_fitted_again(study):
    folder, fit = study
    again = fit_reader(folder / "fit" / "predictions.csv")
    assert again.rate == pytest.approx(fit.uncorrected_rate) and again.trials.simulated
    assert again.models["error"].tolist() == pytest.approx(fit.models["error"].tolist())


def test_predicting_the_shown_maps_gives_the_fitted_predictions(study):
    folder, fit = study
    found = predict_reader(folder / "fit", {"shown": folder / "study" / "maps.npz"})
    expected = fit.predictions.query("`class` == prediction")["predicted"]
    assert found.scores["fidelity"].tolist() == pytest.approx(expected.tolist(), abs=1e-5) and found.simulated


def test_a_row_for_each_answer_equals_a_row_for_each_image():
    images = pd.DataFrame({"prior": [0.5, 0.2, 0.9, 1], "similarity": [0.9, 0.7, 0.2, 0.3], "foil_similarity": 0.5})
    said = np.arange(10) < np.array([[8], [5], [7], [9]])
    each = images.loc[images.index.repeat(10)].assign(response=said.ravel().astype(int))
    expected = fit_reader(images.assign(response=said.mean(axis=1)))
    for rows in (each, each.assign(image=each.index), each.sample(frac=1, random_state=0)):
        fit = fit_reader(rows)
        assert len(fit.trials) == 4 and (fit.rate, fit.low) == pytest.approx((expected.rate, expected.low))
    assert fit_reader(each.assign(participant=list(range(10)) * 4)).low < expected.low


def test_lambda_from_maps_by_hand():
    assert by_hand().rate == pytest.approx(math.log(4))  # similarities of 1 and 0
    assert by_hand(maps=both(3 * LEFT + 4 * LEFT.T - 7 * LEFT * LEFT.T - RIGHT * RIGHT.T)).rate == pytest.approx(
        math.log(4) / (3 / 50**0.5 - 4 / 50**0.5)  # the map is 0, 4 above 3, -1, whose negative part is cut
    )
    one_for_each_class = {"Cat": both(LEFT), "dog": both(LEFT.T)}
    assert by_hand(maps=one_for_each_class).rate == pytest.approx(math.log(4) / 0.5)
    assert by_hand(maps=both(1e-30 * LEFT)).rate == pytest.approx(math.log(4))


def test_a_map_of_the_crop_is_lined_up_with_drawings_of_the_whole_photo():
    cat, dog = np.zeros((2, 8, 16))
    cat[:, 4:8], dog[:, 8:], dog[:, :4] = 1, 1, 1
    cropped = both(LEFT.repeat(4, 0).repeat(4, 1), geometry="input", views=[[0.25, 0, 0.75, 1]] * 2)
    drawings = {"cat": both(cat), "dog": both(dog)}
    assert by_hand(drawings=drawings, maps=cropped).rate == pytest.approx(math.log(4))
    with pytest.raises(RegardError, match="cannot be lined up"):
        by_hand(drawings=drawings)


def test_maps_for_each_class_come_from_a_table_of_files(tmp_path):
    np.savez(tmp_path / "cat.npz", maps=[LEFT, LEFT], ids=["a", "b"])
    Image.fromarray(np.uint8(255 * LEFT.T)).save(tmp_path / "dog.png")
    (tmp_path / "maps.csv").write_text("image,class,file\na,cat,cat.npz\nb,cat,cat.npz\na,dog,dog.png\nb,dog,dog.png\n")
    assert by_hand(maps=tmp_path / "maps.csv").rate == pytest.approx(math.log(4) / 0.5)


def test_blank_drawings_and_maps_are_named_and_left_out():
    spare = Maps([LEFT, 0 * LEFT, LEFT], ids=["a", "a", "b"])
    fit = by_hand(drawings={"cat": spare, "dog": Maps([RIGHT, 0 * RIGHT], ids=["a", "b"])})
    assert fit.trials.images == ["a"] and fit.rate == pytest.approx(math.log(4))
    assert "only blank drawings or none: 'b'" in repr(fit) and "blank: 2 of the drawings" in repr(fit)
    with pytest.raises(RegardError, match="No image can be used"):
        by_hand(maps=both(-LEFT))


def test_labels_and_drawings_that_match_nothing_are_named():
    fit = by_hand(answers().assign(label="7"), drawings={"cat": both(LEFT), "dog": both(RIGHT), "dgo": both(LEFT)})
    assert "was not on offer: '7'" in repr(fit) and "that no answer has: 2 of the drawings" in repr(fit)


def test_one_of_several_conditions_is_chosen():
    rows = pd.concat([answers(), answers().query("condition == 'map'").assign(condition="placebo", response="dog")])
    with pytest.raises(RegardError, match="--treatment"):
        by_hand(rows)
    assert by_hand(rows, treatment="Map").rate == pytest.approx(math.log(4))
    with pytest.raises(RegardError, match="--baseline"):
        by_hand(answers().replace("control", "none"))


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [("response", "fox", "not on offer"), ("foil", "fox", "differs in its"), ("foil", "cat", "needs a second class")],
)
def test_a_wrong_answer_row_is_named(column, value, cause):
    rows = answers()
    rows.loc[5, column] = value
    with pytest.raises(RegardError, match=f"Line 7 .*{cause}"):
        by_hand(rows)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "no rows"),
        (HEADER + "50,0.8,0.3,0.8", "Line 2 .* not counts or percentages"),
        (HEADER + "0.5,8,0.3,0.8", "no cosine"),
        (HEADER + "0.5,0.3,0.3,0.8", "say nothing about lambda"),
        ("prior,similarity,response\n0.5,0.3,0.8", "no foil_similarity column"),
        ("image," + HEADER + "a,0.5,0.8,0.3,1\na,0.6,0.8,0.3,0", "Line 3 .* differs in its prior"),
        ("image,class,prediction,prior,similarity,response\na,x,x,0.5,1,1\na,y,x,0.2,0,0", "do not sum to 1"),
        ("image,condition,prediction,foil,response\na,control,x,y,x\na,map,x,y,x", "--drawings"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_written(tmp_path, text, cause):
    (tmp_path / "trials.csv").write_text(text)
    with pytest.raises(RegardError, match=cause):
        fit_reader(tmp_path / "trials.csv", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "My study\r\n\r\nPrior;Similarity;Foil Similarity;Response\r\n0,5;0,8;0,3;0,8\r\n;;;\r\n"
    (tmp_path / "predictions.csv").write_text(text, encoding="utf-8-sig")
    assert fit_reader(tmp_path / "predictions.csv").rate == pytest.approx(math.log(4) / 0.5)
    with pytest.raises(RegardError, match="its own input"):
        fit_reader(tmp_path / "predictions.csv", tmp_path, overwrite=True)


def test_prediction_ranks_methods_and_lists_where_they_mislead(tmp_path):
    methods = {"<b>wrong": Maps([RIGHT, LEFT], ids=["b", "a"]), "good": both(LEFT), "blank": both(0 * LEFT)}
    found = predict_reader(by_hand(), methods, tmp_path)
    assert found.summary["fidelity"].to_dict() == pytest.approx(
        {"good": 0.8, "<b>wrong": 0.5, "blank": 0.5, "no explanation": 0.5}
    )
    (case,) = pd.read_csv(tmp_path / "misleading.csv").itertuples()
    assert (case.method, case.image, case.rival, case.flips) == ("<b>wrong", "b", "dog", True)
    assert case.fidelity == pytest.approx(0.2) and found.summary.index[0] == "good"
    page = (tmp_path / "report.html").read_text()
    assert "<b>wrong" not in page and "Drawn for dog" in page and "For blank, 2 of the images stay" in page
    with pytest.raises(RegardError, match="--overwrite"):
        predict_reader(by_hand(), methods, tmp_path)


def test_prediction_leaves_out_images_that_lack_a_map_or_explain_another_class():
    fit = by_hand(maps=both(LEFT, targets=[3, 3]))
    assert predict_reader(fit, {"all": both(LEFT), "some": Maps([LEFT], ids=["b"])}).images == ["b"]
    other = predict_reader(fit, {"other": both(LEFT, targets=[3, 4])})
    assert other.images == ["a"] and "another class" in other.notes[-1]
    with pytest.raises(RegardError, match="named after an image of the study"):
        predict_reader(fit, {"elsewhere": Maps([LEFT], ids=["z"])})
    with pytest.raises(RegardError, match="no image names"):
        predict_reader(fit, {"bare": np.stack([LEFT, LEFT])})


def test_a_fit_on_similarities_predicts_from_similarities(tmp_path):
    rows = pd.DataFrame({"image": ["a", "b"], "prior": 0.5, "similarity": 0.8, "foil_similarity": 0.3, "response": 0.8})
    fit_reader(rows, tmp_path)
    found = predict_reader(
        tmp_path, similarities=rows.assign(method="new", similarity=[1, 0], foil_similarity=[0, 0.5])
    )
    assert found.scores["fidelity"].tolist() == pytest.approx([16 / 17, 0.2])
    with pytest.raises(RegardError, match="no drawings"):
        predict_reader(tmp_path, {"new": both(LEFT)})


def test_a_fit_that_lost_its_drawings_is_refused(study, tmp_path):
    (tmp_path / "result.json").write_bytes((study[0] / "fit" / "result.json").read_bytes())
    with pytest.raises(RegardError, match="Fit it again"):
        load_reader(tmp_path)


def test_the_commands_run_without_torch(tmp_path):
    script = """
import sys
from regard.cli import app
for line in ("simulate --count 6 --per-condition 4 -o s", "fit s -o f", "predict f --maps s/sharper.npz -o p"):
    app(["reader", *line.split()], standalone_mode=False)
assert "torch" not in sys.modules
"""
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "lambda is" in printed.stdout and "sharper" in pd.read_csv(tmp_path / "p" / "summary.csv")["method"].values
