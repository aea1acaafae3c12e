"""`regard study analyze` on the exports of simulated studies."""

import json
import shutil

import pandas as pd
import pytest
from study import kit
from study.kit import trials

from regard.errors import RegardError
from regard.workflows.study_analysis import analyze_study
from regard.workflows.study_export import simulate_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FOUR = {
    f"{shown}-{lesson}": {"explanation": shown, "factors": {"map": shown, "pace": lesson}}
    for shown in ("none", "saliency")
    for lesson in ("slow", "fast")
}
SUS = {"type": "likert", "name": "usable", "standard": "sus", "high": 5, "items": [f"Item {n}" for n in range(10)]}


def pilot(folder, materials, count, **design):
    simulate_study(kit.freeze(folder, materials, **design), folder / "export", participants=count)
    return folder / "export"


@pytest.fixture(scope="module")
def export(tmp_path_factory, materials):
    pages = [kit.EVERY_PAGE[1], trials("predict", 12), trials("advice", 4), trials("estimate", 2), kit.SCALE, SUS]
    return pilot(
        tmp_path_factory.mktemp("pilot"),
        materials,
        48,
        conditions=FOUR,
        pages=pages,
        primary={"page": "predict", "trials": "model_wrong", "baseline": "none-slow"},
        power={"effect": 0.45, "baseline": 0.3, "attrition": 0.2},
        participants={"per_condition": 12, "recruitment": "a <mailing> list"},
    )


def test_the_registered_exclusions_and_test_apply(export, tmp_path):
    found = analyze_study(export, tmp_path, mediators=["trust"])
    people, rows, items = (pd.read_csv(export / f"{name}.csv") for name in ("participants", "trials", "items"))
    careless = people.participant[people.failed_attention > 0]
    assert len(careless) and set(found.exclusions.participant) == set(careless)
    rows, items = (table[~table.participant.isin(careless)] for table in (rows, items))

    def means(rows, column):
        return pytest.approx(
            rows.groupby(["condition", "participant"])[column].mean().groupby(level=0).mean().to_dict()
        )

    assert dict(found.conditions[["condition", "mean"]].to_numpy()) == means(
        rows.query("block == 'predict' and model_correct == 0"), "correct"
    )
    others = {name: dict(table[["condition", "mean"]].to_numpy()) for name, table in found.measures.groupby("measure")}
    assert others["over_reliance (advice)"] == means(rows.query("block == 'advice' and model_correct == 0"), "agreed")
    sus = items.query("page == 'usable'")
    points = (sus.value - 1).where(sus.groupby("participant").cumcount() % 2 == 0, 5 - sus.value)
    assert others["usable"] == means(sus.assign(points=25 * points), "points")
    assert {"simulatability (predict)", "weight_of_advice (estimate)", "trust"} <= set(others)

    assert found.findings[0].startswith("Simulated: Compared with none-slow, simulatability_on_errors is higher")
    assert set(found.comparisons.status) == {"registered"} and set(found.exploratory.status) == {"exploratory"}
    assert "no exclusions" in set(found.exploratory.family) and "map \N{MULTIPLICATION SIGN} pace" in set(
        found.anova.term
    )
    assert (found.reliability.query("of == 'usable'").value > 0.7).all()
    for told in (f"{len(careless)} who failed any attention check", "a <mailing> list", "[Incentive:", "Shapiro-Wilk"):
        assert told in found.methods
    page = found.report.read_text()
    assert "<mailing>" not in page and "The registered test" in page and careless.iloc[0] not in page
    assert all(pd.read_csv(path).simulated.all() for path in tmp_path.glob("*.csv"))


def test_the_registered_analysis_cannot_be_changed(export):
    for options in ({"test": "t"}, {"outcome": "rt_ms"}, {"stimulus": False}):
        with pytest.raises(RegardError, match="as it was registered"):
            analyze_study(export, **options)
    with pytest.raises(RegardError, match="would replace"):
        analyze_study(export, export, overwrite=True)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("trials", lambda table: table.assign(simulated=table.index % 2), "mixes simulated"),
        ("participants", lambda table: table[1:], "who gave answers"),
        ("participants", lambda table: table.assign(finished=0), "0 of 48 participants are left"),
    ],
)
def test_an_export_that_cannot_be_analyzed_is_refused(export, tmp_path, name, change, message):
    copy = shutil.copytree(export, tmp_path / "copy")
    change(pd.read_csv(copy / f"{name}.csv")).to_csv(copy / f"{name}.csv", index=False)
    with pytest.raises(RegardError, match=message):
        analyze_study(copy)


def test_dropouts_do_not_count_towards_the_planned_sample(export, tmp_path):
    assert not any("planned" in note for note in analyze_study(export).notes)
    copy = shutil.copytree(export, tmp_path / "copy")
    people = pd.read_csv(copy / "participants.csv")
    people.loc[people.query("condition == 'none-fast'").index[:5], "finished"] = 0
    people.to_csv(copy / "participants.csv", index=False)
    assert any(note.startswith("7 of the 12 participants that were planned") for note in analyze_study(copy).notes)


def test_the_methods_paragraph_accounts_for_a_group_outside_the_test(tmp_path, materials):
    conditions = {"a": {}, "b": {"explanation": "saliency"}, "aside": {}}
    pages = [kit.EVERY_PAGE[1], trials("predict", 4, conditions=["a", "b"]), trials("label", conditions=["aside"])]
    design = {"primary": {"page": "predict", "baseline": "a"}, "power": {"attrition": 0}}
    methods = analyze_study(pilot(tmp_path, materials, 12, conditions=conditions, pages=pages, **design)).methods
    for told in ("The 12 who were kept answered: age", "4 (in aside) gave no answers", "covers 8 participants"):
        assert told in methods


def test_a_score_within_subjects_gets_a_paired_rank_test(tmp_path, materials):
    pages = [trials("advice", 4, each_condition=True), kit.SCALE | {"each_condition": True}, SUS]
    primary = {"page": "trust", "outcome": "score", "baseline": "plain-arm"}
    found = analyze_study(
        pilot(tmp_path, materials, 12, assignment="within", pages=pages, primary=primary), tmp_path / "out"
    )
    assert found.comparisons.test.tolist() == ["Wilcoxon signed-rank"] and "within-subjects" in found.methods
    assert found.measures.query("measure == 'usable'").condition.tolist() == ["all"]


def test_a_study_without_a_test_is_described(tmp_path, materials):
    export = pilot(tmp_path, materials, 5, conditions={"everyone": {}}, pages=[trials("label", 24)])
    found = analyze_study(export, tmp_path / "out")
    assert found.comparisons.empty and found.reliability.coefficient.tolist() == ["Fleiss' kappa"]
    assert not json.loads((tmp_path / "out/result.json").read_text())["registered"]
