"""One report, written as `ranvier train` writes it, on a clinic with one tiny site."""

import json
from collections import Counter

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from ranvier.schemas.events import Patient, Visit
from ranvier.simulation.cohort import simulate
from tests.workspaces import environment, ranvier, rows_of

PATIENTS = 240
SITES = ["Tiny Clinic"] * 9 + ["Hôpital <Nord>"] * 131 + ["St Mary's"] * 100


@pytest.fixture(scope="module")
def records():
    return [
        [replace(event, site=site) if isinstance(event, Patient) else event for event in record]
        for record, site in zip(simulate(PATIENTS, seed=3), SITES, strict=True)
    ]


@pytest.fixture(scope="module")
def trained(records, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    lines = (json.dumps(to_builtins(event)) for record in records for event in record)
    (folder / "events.jsonl").write_text("\n".join(lines))
    (folder / "recipe.toml").write_text("[outcomes.worsening]\nhorizons_years = [2]\n")
    env = environment(folder / "home")
    ranvier(env, "ingest", "events.jsonl", cwd=folder)
    done = ranvier(env, "train", "--recipe", "recipe.toml", cwd=folder)
    (report,) = (folder / "home/reports").iterdir()
    return report, done, rows_of(ranvier(env, "export", "outcomes", cwd=folder).stdout)


@pytest.fixture
def table(trained):
    return lambda name: rows_of((trained[0] / f"{name}.csv").read_text())


def test_train_names_the_report_of_its_model_and_marks_it_simulated(trained):
    folder, done, _ = trained
    assert f"Model {folder.name}" in done.stdout
    assert f"{folder}/report.html" in done.stderr
    assert "Simulated cohort" in (folder / "report.html").read_text()


def test_no_file_names_a_patient_or_a_site_of_under_ten(trained, records):
    text = "".join(file.read_text() for file in trained[0].iterdir())
    assert not any(record[0].patient in text for record in records)
    assert "Tiny" not in text
    assert "Groups hidden for having under 10 patients" in text


def test_the_flow_ends_with_the_landmarks_that_have_follow_up(trained, table):
    followed = [r for r in trained[2] if r["outcome"] == "worsening" and float(r["days"]) > 0]
    everyone, offered, *steps, analysed = table("worsening_flow")
    assert int(everyone["Patients remaining"]) == PATIENTS
    assert int(analysed["Patients remaining"]) == len({row["patient"] for row in followed})
    assert int(analysed["Landmarks remaining"]) == len(followed)
    left_out = sum(int(step["Landmarks left out"]) for step in steps)
    assert int(offered["Landmarks remaining"]) - left_out == len(followed)


def test_visit_density_is_that_of_the_events(records, table):
    counts = sorted(len({e.date for e in record if isinstance(e, Visit)}) for record in records)
    median = {row["Measure"]: float(row["Median"]) for row in table("visits")}
    assert median["Visits per patient"] in counts[PATIENTS // 2 - 1 : PATIENTS // 2 + 1]


def test_the_scores_are_those_saved_with_the_model(table):
    model, edss_history, base_rate = table("worsening_scores")
    (saved,) = table("summary")
    assert (model["AUC"], edss_history["AUC"]) == (saved["AUC"], saved["AUC of EDSS history"])
    assert float(base_rate["AUC"]) == 0.5


def test_subgroups_cover_the_five_variables_and_sites_keep_their_names(table):
    groups = {row["Group"]: int(row["Patients"]) for row in table("worsening_subgroups_2y")}
    variables = Counter(group.partition(":")[0] for group in groups)
    assert list(variables) == ["Sex", "Age", "Course", "EDSS", "Site"]
    assert min(groups.values()) >= 10
    sites = [row["Group"] for row in table("worsening_each_site_2y")]
    assert sites == ["Site: Hôpital <Nord>", "Site: St Mary's"]


@pytest.mark.parametrize("validation", ["later_years", "left_out_sites"])
def test_a_validation_has_refitted_scores_of_its_own(table, validation):
    model = table(f"worsening_{validation}")[0]
    assert model["Brier"] != table("worsening_scores")[0]["Brier"]
    assert float(model["AUC low"]) > 0.5
