"""Design files, the guidelines and freezing."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from study import kit
from study.kit import CHECK, SCALE, trials

from regard.data.framing import Framing
from regard.data.images import InputSpec
from regard.data.layouts import open_images
from regard.errors import RegardError
from regard.study.bundle import Bundle
from regard.study.design_file import read_design
from regard.study.registration import assumptions
from regard.workflows.study_check import check_study
from regard.workflows.study_export import export_study

SMALLEST = """\
title: T
conditions:
  a:
participants: {per_condition: 5}
pages:
  - type: questions
    name: q
    questions:
      - {text: Pick, options: [Yes, No, 010, 1.50, null], answer: No}
"""
LESSON = {"type": "lesson", "name": "lesson", "set": "pool", "count": 2}
CHECKS = [
    {"type": "comprehension", "name": "grasp", "questions": [CHECK]},
    {"type": "questions", "name": "awake", "questions": [CHECK]},
]
SOUND = {
    "hypothesis": "Maps help.",
    "audit": "audit",
    "conditions": {"a": {}, "b": {"explanation": "saliency"}, "c": {"explanation": "random"}},
    "participants": {"per_condition": 400} | dict.fromkeys(["recruitment", "incentive", "ethics", "contact"], "So."),
    "pages": [*CHECKS, trials("predict", 12), SCALE],
    "primary": {"page": "predict", "baseline": "a"},
    "power": {"effect": 0.15},
    "waive": None,
}


def read(tmp_path, content):
    (tmp_path / "study.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_design(tmp_path / "study.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_options_stay_as_typed(tmp_path, encoding):
    design = read(tmp_path, SMALLEST.replace("\n", "\r\n").encode(encoding))
    assert design.pages[0].questions[0].options == ["Yes", "No", "010", "1.50", "null"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("questions:\n", "qestions:\n", r"Line 8 .*'qestions' is no setting here. Did you mean 'questions'"),
        ("answer: No", "answer: no", "Line 9 .*'no' is not among the options"),
        ("per_condition: 5", "per_condition: many", "Line 4 .*per_condition must be a whole number, not 'many'"),
        ("title: T", "title: Approved by IRB #2024-17", "Line 1 .*cut off at '#2024-17'.*quote text"),
        ("text: Pick", "text: Well, pick one", "Line 9 .*'pick one' is no setting.*quote text"),
        ("[Yes, No, 010, 1.50, null]", "No", "Line 9 .*options takes a list"),
        ("title: T", "title: T\nwaive: {power: }", "Line 2 .*power is blank"),
        ("title: T", "title: T\ntitle: U", "Line 2 .*'title' is given twice"),
        ("title: T", "title: T: U", "Line 1 .*not valid YAML"),
        ("title: T", "title: T\nformat: 2", "has format 2"),
        ("title: T\n", "", "title is missing"),
        ("type: questions", "type: quiz", "Line 6 .*type is one of"),
        ("  a:", "  a: {explanation: gradcam}", "Unknown explanation 'gradcam'"),
        ("  a:", "  a: {factors: {image: x}}", "already has a column named 'image'"),
        ("name: q", "name: ../q", "Line 7 .*cannot be a name"),
        ("name: q", "name: q\n    conditions: [b]", "Unknown condition on page 'q'"),
        ("5}", "5, completion_url: 'javascript:alert(1)'}", "completion_url must start with https://"),
        ("title: T", "title: T\nassignment: within", "each_condition"),
        ("title: T", "title: " + "[" * 5000, "Line 1 .*nested over the limit"),
        ("title: T", "title: " + "x" * 300_000, "over the limit"),
        (SMALLEST, "", "holds no design"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_named_with_their_line(tmp_path, old, new, message):
    with pytest.raises(RegardError, match=message):
        read(tmp_path, SMALLEST.replace(old, new))


@pytest.mark.parametrize("title", ["'T #1'", "T #1st draft", "T #draft", "T # 1", "T  #1"])
def test_a_number_sign_is_text_or_a_comment_or_refused(tmp_path, title):
    content = SMALLEST.replace("title: T", f"title: {title}").replace("{per_condition: 5}", "\n  per_condition: 5 #50")
    if title == "T #1st draft":
        with pytest.raises(RegardError, match="cut off"):
            read(tmp_path, content)
    else:
        assert read(tmp_path, content).title == ("T #1" if "'" in title else "T")


def test_the_manuals_example_is_a_design(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/study-design.md").read_text()
    example, registered = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    short, spelled_out = read(tmp_path, example), read(tmp_path, example.partition("primary:")[0] + registered)
    assert (spelled_out.primary, spelled_out.exclusions) == (short.primary, short.exclusions)
    assert assumptions(spelled_out) == assumptions(short)


@pytest.fixture
def checked(tmp_path, materials, small_pictures):
    def check(beats=True, out=None, **changes):
        (tmp_path / "audit").mkdir(exist_ok=True)
        audit = {"format_version": 1, "kind": "audit", "summary": [{"method": "saliency", "beats_controls": beats}]}
        (tmp_path / "audit/result.json").write_text(json.dumps(audit))
        return check_study(kit.write_design(tmp_path, materials, **SOUND | changes), out)

    return check


def flagged(check):
    return {finding.guideline: finding.verdict for finding in check.findings if finding.verdict != "met"}


def test_a_sound_design_is_frozen_with_its_preregistration(checked, tmp_path):
    check = checked(out=tmp_path / "bundle")
    assert flagged(check) == {}
    document = (check.bundle / "preregistration.md").read_text()
    for part in (check.fingerprint, "Maps help.", "compared with 'a'", "failed any attention check", "item 2 reversed"):
        assert part in document
    assert checked(out=tmp_path / "again").fingerprint == check.fingerprint
    assert checked(out=tmp_path / "other", exclusions={"min_median_rt_ms": "off"}).fingerprint != check.fingerprint
    assert not any(str(tmp_path.parent).encode() in path.read_bytes() for path in check.bundle.glob("*.*"))


def within(**more):
    return {"assignment": "within", "pages": [*CHECKS, trials("predict", 8, each_condition=True), SCALE], **more}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"conditions": {"a": {"explanation": "random"}, "b": {"explanation": "saliency"}}}, {"baseline": "unmet"}),
        ({"conditions": {"a": {}, "b": {"explanation": "saliency"}}}, {"placebo": "advice"}),
        ({"conditions": SOUND["conditions"] | {"d": {"description": "Forgot its map."}}}, {"treatment": "advice"}),
        ({"pages": [*CHECKS, trials("predict", 12, explain=False), SCALE]}, {"treatment": "advice"}),
        ({"pages": [*CHECKS, LESSON, trials("predict", 12, explain=False), SCALE]}, {}),
        ({"beats": False}, {"faithful": "unmet"}),
        ({"audit": None}, {"faithful": "unmet"}),
        ({"pages": [*SOUND["pages"], trials("advice", 1, set="pool")]}, {"balance": "unmet"}),
        ({"pages": [LESSON | {"set": "test"}, *SOUND["pages"]]}, {"unseen": "unmet"}),
        ({"pages": [LESSON, *SOUND["pages"]]}, {}),
        ({"pages": SOUND["pages"][:-1]}, {"measures": "unmet"}),
        ({"pages": [CHECKS[0], CHECKS[1] | {"conditions": ["a", "b"]}, *SOUND["pages"][2:]]}, {"attention": "unmet"}),
        ({"pages": SOUND["pages"][1:]}, {"comprehension": "advice"}),
        ({"consent": None}, {"consent": "unmet"}),
        ({"consent": None, "waive": {"consent": "Given on paper."}}, {"consent": "waived"}),
        (within(), {}),
        (within(order="fixed"), {"counterbalancing": "unmet"}),
        ({"hypothesis": None}, {"registration": "unmet"}),
        ({"participants": {"per_condition": 10}}, {"power": "unmet", "reporting": "advice"}),
    ],
)
def test_each_guideline_catches_its_own_fault(checked, changes, expected):
    assert flagged(checked(**changes)) == expected


def test_conditions_must_meet_the_same_share_of_errors(checked):
    pages = [trials("advice", 3, conditions=["a"]), trials("advice", 4, name="other", conditions=["b", "c"])]
    assert flagged(checked(pages=[*SOUND["pages"], *pages])) == {"balance": "unmet"}


def test_within_subjects_one_condition_can_give_away_anothers_answers(checked):
    lesson = LESSON | {"set": "test", "each_condition": True, "conditions": ["b"]}
    test = trials("predict", 8, each_condition=True)
    assert flagged(checked(**within(pages=[*CHECKS, test, SCALE, lesson]))) == {}
    assert flagged(checked(**within(pages=[*CHECKS, test, lesson, SCALE]))) == {"unseen": "unmet"}
    assert flagged(checked(**within(pages=[*CHECKS, test, trials("advice", 8, each_condition=True), SCALE]))) == {}
    others = test | {"conditions": ["a", "c"]}
    assert flagged(checked(**within(pages=[*CHECKS, lesson, others, SCALE])))["unseen"] == "unmet"


def test_an_unmet_guideline_freezes_nothing(checked, tmp_path):
    assert not checked(consent=None, out=tmp_path / "bundle").passed
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (trials("predict", 25), "needs 25 images, but the set 'test' allows 24"),
        (trials("predict", set="tset"), "Did you mean 'test'"),
        (trials("predict", seconds=2), "seconds is for the tasks 'compare'"),
        (trials("predict", question="Is it {class}?"), "predict has no class to put in place"),
        (trials("compare", examples="test"), "needs examples: another set"),
        (trials("choose", among=["saliency", "random"], answer="best"), r"no answer \(best\) column"),
        (SCALE | {"standard": "sus"}, "System Usability Scale has 10"),
    ],
)
def test_pages_that_cannot_run_are_refused(frozen, page, message):
    with pytest.raises(RegardError, match=message):
        frozen(pages=[page])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",test,", ",Test.,", "sets 'Test.', 'test' of slip.csv read alike"),
        (",01.Red_Kite,01", ",red kite,01", "Line 2 of slip.csv is an error of the model"),
        ("02.Green_Jay,0.87", "02.green_jay,0.87", "classes .* read alike"),
        ("0.87", "87", "Line 2 of slip.csv has a confidence outside"),
        ("test3.png", "test0.png", "Line 5 of slip.csv repeats an image"),
        ("test0.png", "lost.png", "photos has no image '01.Red_Kite/lost.png'"),
        ("02.Green_Jay,0.87", ",0.87", "needs a foil"),
    ],
)
def test_slips_in_the_stimuli_are_named(frozen, materials, tmp_path, old, new, message):
    (tmp_path / "slip.csv").write_text((materials / "stimuli.csv").read_text().replace(old, new, 1))
    with pytest.raises(RegardError, match=message):
        frozen(stimuli="slip.csv")


def test_pictures_follow_the_crop_that_the_maps_were_made_on(tmp_path, materials):
    photos, values = open_images(materials / "photos"), np.zeros((30, 30), np.float32)
    values[:15, :15] = 1
    views = [photos.load(at, InputSpec(Framing((30, 30), 60))).view for at in range(len(photos))]
    np.savez(tmp_path / "crop.npz", maps=[values] * len(photos), ids=photos.ids, geometry="input", views=views)
    explanations = {"saliency": {"maps": "crop.npz"}}
    bundle = Bundle(
        kit.freeze(tmp_path, materials, explanations=explanations, pages=[trials("predict"), trials("reveal")])
    )
    stimulus = bundle.stimuli["01.Red_Kite/test0.png"]
    photo, shown = (np.asarray(Image.open(bundle.folder / "media" / stimulus.pictures[k])) for k in ("", "saliency"))
    assert photo.shape == (512, 512, 3)
    assert (photo[256, :, 0] > 160).mean() == pytest.approx(
        20 / 30, abs=0.02
    )  # columns 25 to 45 of the crop's 25 to 55
    assert shown[:240, :240, 0].min() > shown[280:, :, 0].max()

    with kit.fieldwork(bundle.folder) as work:
        kit.take_part(work, "one")
    export_study(bundle.folder, tmp_path / "export")
    assert kit.table(tmp_path / "export", "clicks")[["x", "y"]].to_numpy().tolist() == [[32.5, 30], [40, 30], [55, 45]]


def test_a_bundle_refuses_changes(frozen, tmp_path):
    bundle = frozen()
    with pytest.raises(RegardError, match="--overwrite"):
        frozen()
    design = tmp_path / "study.yaml"
    design.write_text(design.read_text().replace("maps.npz", "lost.npz"))
    with pytest.raises(RegardError, match="Explanation 'saliency'"):
        check_study(design, bundle, overwrite=True)
    Bundle(bundle).store(create=True).close()
    with pytest.raises(RegardError, match="has been served"):
        check_study(design, bundle, overwrite=True)
    for path in (next(bundle.glob("media/*")), bundle / "frozen.json"):
        path.write_bytes(path.read_bytes() + b" ")
        with pytest.raises(RegardError, match=f"{path.name}.* changed after the study was frozen"):
            Bundle(bundle)


def test_a_missing_extra_names_the_install_command():
    code = "import sys; sys.modules['yaml'] = None; sys.argv[1:] = ['study', 'check', '.']; import regard.__main__"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, 'pip install ".[study]"' in result.stderr) == (1, True)
