"""`ranvier study`, as a real process."""

import json
from pathlib import Path

import pytest

from tests.studies.trials import planted_trial
from tests.workspaces import environment, ranvier, rows_of


@pytest.fixture
def run(tmp_path):
    env = environment(tmp_path / "home")
    return lambda *arguments, status=0: ranvier(env, *arguments, status=status, cwd=tmp_path)


def test_a_control_run_writes_a_report_that_says_what_it_is(run, tmp_path):
    events = (json.dumps(event | {"simulated": True}) for event in planted_trial(90))
    (tmp_path / "trial.jsonl").write_text("\n".join(events))
    run("ingest", "trial.jsonl")
    done = run("study", "law2019", "--quick", "--shuffle", "--seed", 3)

    page = Path(done.stdout.strip())
    assert page == tmp_path / "home/studies/law2019/report.html"
    assert "90 simulated patients" in done.stderr
    assert "seed 3. OUTCOMES SHUFFLED" in page.read_text()
    scores = rows_of((page.parent / "paper_scores.csv").read_text())
    aucs = [float(row["This cohort"]) for row in scores if row["Measure"] == "AUC"]
    assert len(aucs) == 7
    assert max(aucs) < 0.75  # unshuffled, the planted cause gives over 0.85


def test_an_empty_workspace_and_a_needless_option_are_explained(run):
    assert "has no events yet" in run("study", "law2019", status=1).stderr
    assert "takes no --epochs" in run("study", "law2019", "--epochs", 2, status=2).stderr


def test_a_trial_in_spms_can_be_simulated(run, tmp_path):
    def visits(days):
        options = ("--course", "spms", "--visit-days", days, "--format", "csv", "--out", days)
        run("simulate", "--patients", 10, *options)
        return rows_of((tmp_path / f"{days}/simulated_visit.csv").read_text())

    quarterly, yearly = visits(91), visits(364)
    assert {row["course"] for row in quarterly} - {""} == {"spms"}
    assert len(quarterly) > 2 * len(yearly)
