"""The commands, each run as a real process."""

import datetime as dt
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ranvier.cli import ranvier as commands
from ranvier.schemas.settings import Settings
from ranvier.services.workspace import read_settings
from tests.servers import RANVIER, ROOT, free_ports, running, wait_for_start
from tests.workspaces import environment, ranvier, rows_of, visit


@pytest.fixture
def run(tmp_path):
    def command(*arguments, home="home", status=0, **settings):
        env = environment(tmp_path / home, **settings)
        return ranvier(env, *arguments, status=status, cwd=tmp_path)

    return command


def test_a_real_clinic_file_goes_from_ingest_to_risks_at_its_visits(run, public_data):
    file = public_data / "clinical/msoutcomes_visits.csv"
    source = rows_of(file.read_text())
    visits = {(row["ID"], row["dateEDSS"]) for row in source}
    relapses = {
        (row["ID"], str(dt.date.fromisoformat(row["dateEDSS"]) - dt.timedelta(abs(int(days)))))
        for row in source
        if (days := row["daysPostRelapse"]) != "NA"
    }
    loaded = run("ingest", file, "--map", ROOT / "examples/msoutcomes.toml")
    assert f"{len(visits) + len(relapses)} stored" in loaded.stdout
    assert "ranvier train" in loaded.stderr

    trained = run("train").stdout
    for expected in (
        "AUC",
        "Brier",
        "O/E",
        "EDSS history",
        "base rate",
        "spms at 2 years is left out",
    ):
        assert expected in trained

    exported = run("export", "predictions").stdout
    assert exported.startswith("patient,date,outcome,horizon_years,risk,model,no_better_than")
    assert all(0 < float(row["risk"]) < 1 for row in rows_of(exported))
    worsening = [
        r
        for r in rows_of(run("export", "predictions", "--reasons").stdout)
        if r["outcome"] == "worsening"
    ]
    assert {(row["patient"], row["date"]) for row in worsening} == visits | relapses
    long_after_a_relapse = {
        (row["ID"], row["dateEDSS"])
        for row in source
        if row["EDSS"] != "NA" and row["daysPostRelapse"] not in map(str, range(-29, 1))
    }
    assert long_after_a_relapse <= {(r["patient"], r["date"]) for r in worsening if r["risk"]}
    assert run("export", "outcomes").stdout.startswith("patient,date,outcome,event,days")
    assert "PIRA" in run("export", "episodes").stdout


def test_the_readmes_mapping_file_loads_the_real_file(run, public_data, tmp_path):
    mapping = re.search(r"(?s)```toml\n(.*?)```", (ROOT / "README.md").read_text())[1]
    (tmp_path / "clinic.toml").write_text(mapping)
    loaded = run("ingest", public_data / "clinical/msoutcomes_visits.csv", "--map", "clinic.toml")
    assert "912 stored" in loaded.stdout


def test_bad_lines_are_refused_alone_with_their_place_and_cause(run, tmp_path):
    lines = [
        json.dumps(visit("a", "2020-01-01", 2)),
        "{oops",
        json.dumps(visit("a", "2020-02-01", 3)),
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    (tmp_path / "b.csv").write_text("patient,date,edss\nb,2020-01-01,3.3\nb,2020-02-01,4\n")
    for summary in ("5 events: 3 stored, 2 refused", "5 events: 3 duplicate, 2 refused"):
        done = run("ingest", "a.jsonl", "b.csv", status=3)
        assert summary in done.stdout
    assert "b.csv row 2: EDSS 3.3 is not on the scale" in done.stderr

    rejected = rows_of(run("export", "rejected").stdout)
    assert [(row["place"], row["input"]) for row in rejected] == [
        ("a.jsonl line 2", "{oops"),
        ("b.csv row 2", "b,2020-01-01,3.3"),
    ]
    assert [row["edss"] for row in rows_of(run("export", "visits").stdout)] == ["2.0", "3.0", "4.0"]


def test_a_corrected_spreadsheet_corrects_and_the_old_one_needs_to_be_called_current(run, tmp_path):
    for name, edss in (("old.csv", 2), ("new.csv", 3)):
        (tmp_path / name).write_text(f"patient,date,edss\np,2020-01-01,{edss}\n")
    assert "1 stored, 1 corrected" in run("ingest", "old.csv", "new.csv").stdout
    assert "repeats a superseded version" in run("ingest", "old.csv").stderr
    assert "1 corrected" in run("ingest", "old.csv", "--current").stdout


def test_nothing_is_stored_when_one_file_cannot_be_read(run, tmp_path):
    (tmp_path / "good.csv").write_text("patient,date,edss\np,2020-01-01,2\n")
    (tmp_path / "bad.csv").write_text("")
    run("ingest", "good.csv", "bad.csv", status=1)
    assert rows_of(run("export", "visits").stdout) == []


def test_exported_visits_keep_text_as_text_and_load_again(run, tmp_path):
    events = [
        visit("=1+1", "2020-01-01", 2, symptoms=[], routine=True),
        visit('é,"', "2020-01-01", course="cis", unable=["sdmt", "pasat"]),
    ]
    (tmp_path / "a.json").write_text(json.dumps(events))
    run("ingest", "a.json")
    exported = run("export", "visits").stdout
    assert rows_of(exported)[0]["patient"] == "'=1+1"
    (tmp_path / "again.csv").write_text(exported)
    run("ingest", "again.csv", home="second")
    assert run("export", "visits", home="second").stdout == exported
    assert (
        json.loads(run("export", "visits", "--format", "jsonl").stdout.splitlines()[0])["patient"]
        == "=1+1"
    )


def test_a_simulated_cohort_is_the_same_in_both_formats_and_scores_only_in_a_demo_workspace(run):
    def load(format, home):
        run(
            "ingest",
            *run("simulate", "--patients", 80, "--format", format).stdout.split(),
            home=home,
        )
        return run("train", "--no-report", home=home)

    run("init", "--demo", home="demo")
    demo, real = load("jsonl", "demo"), load("csv", "real")
    assert demo.stdout == real.stdout
    assert "simulated" in demo.stdout
    assert rows_of(run("export", "predictions", home="demo").stdout)
    assert "not live" in real.stderr
    assert rows_of(run("export", "predictions", home="real").stdout) == []


def test_a_second_model_waits_for_its_promotion(run, tmp_path):
    def live_models():
        rows = rows_of(run("export", "predictions").stdout)
        return {row["model"] for row in rows if row["outcome"] == "worsening"}

    run("init", "--demo")
    run("ingest", *run("simulate", "--patients", 80).stdout.split())
    (tmp_path / "short.toml").write_text("[outcomes.worsening]\nhorizons_years = [1]\n")
    run("train", "--no-report")
    first = live_models()
    second = re.search(
        r"models promote (\w+)", run("train", "--no-report", "--recipe", "short.toml").stderr
    )[1]
    assert live_models() == first != {second}
    run("models", "promote", second)
    assert live_models() == {second}
    assert re.search(f"{second} .* live for worsening\n", run("models", "list").stdout)


def test_the_demo_streams_risks_and_leaves_the_users_store_alone(run, tmp_path):
    unused_broker = f"127.0.0.1:{free_ports(1)[0]}"
    done = run("demo", "--patients", 100, "--events", 8, "--rate", 100, kafka_brokers=unused_broker)
    assert len(re.findall(r"sim-\d+ .* [\d.]+% -> [\d.]+%", done.stdout)) >= 4
    assert not (tmp_path / "home").exists()


def test_ctrl_c_ends_the_demo_quietly_and_removes_its_workspace(tmp_path):
    command, log = [*RANVIER, "demo", "--patients", 100, "--rate", 1000], tmp_path / "demo.log"

    def heed_ctrl_c():  # a background job inherits SIGINT as ignored
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with running(command, log, preexec_fn=heed_ctrl_c) as demo:
        wait_for_start(demo, log, lambda: "% ->" in log.read_text())
        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
    assert "Traceback" not in log.read_text()
    assert not Path(re.search(r"patients in (\S+)", log.read_text())[1]).exists()


def test_init_writes_every_setting_at_its_default_and_keeps_an_edited_file(run, tmp_path):
    run("--home", "elsewhere", "init")
    path = tmp_path / "elsewhere/ranvier.toml"
    uncommented, count = re.subn(r"(?m)^# (\w+ = )", r"\1", path.read_text())
    path.write_text(uncommented)
    assert count == len(Settings.__struct_fields__)
    assert read_settings(path.parent, {}) == Settings()
    assert read_settings(path.parent, {"RANVIER_PORT": "81"}).port == 81
    run("init", "--home", "elsewhere")
    assert path.read_text() == uncommented


@pytest.mark.parametrize(
    ("arguments", "settings", "status", "message"),
    [
        (["ingest", "absent.csv"], {}, 1, "absent.csv: No such file"),
        (["train"], {}, 1, "has no events yet"),
        (["train", "--recipe", "absent"], {}, 1, "absent"),
        (["models", "promote", "abc"], {}, 1, "there is no model 'abc'"),
        (["worker"], {}, 1, "no Kafka broker is configured"),
        (["export", "visits"], {"port": "eighty"}, 1, "RANVIER_PORT"),
        (["export", "visits"], {"database_url": "mysql://x"}, 1, "must look like postgresql://"),
        (["export", "everything"], {}, 2, "'predictions'"),
        (["export", "visits", "--history"], {}, 2, "go with predictions"),
        (["worker"], {"scorer_url": "http://127.0.0.1:39x"}, 1, "RANVIER_SCORER_URL"),
        (["token", "create"], {}, 2, "--role"),
        (["demo", "--home", ROOT], {}, 1, "is not empty"),
    ],
)
def test_a_users_mistake_gets_a_message_and_no_traceback(run, arguments, settings, status, message):
    assert message in run(*arguments, status=status, **settings).stderr


@pytest.mark.parametrize("name", sorted(commands.commands))
def test_help_does_not_load_the_heavy_libraries(name):
    command = [sys.executable, "-X", "importtime", "-m", "ranvier", name, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"Usage: ranvier {name}" in done.stdout
    assert not re.search(r"\| +(numpy|sqlalchemy|bentoml)\n", done.stderr)
