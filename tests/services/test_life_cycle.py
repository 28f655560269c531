"""Promotion, rollback and the rescore that follows them."""

import re
from dataclasses import replace as with_arrays

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from rich.console import Console

from ranvier.cli import ranvier
from ranvier.imaging import extra
from ranvier.models.evaluation import Estimate
from ranvier.models.model import Model
from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.networks.saved import Cnn
from ranvier.models.summary import summary
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.predictions import predictions_of
from ranvier.schemas.settings import Settings
from ranvier.services.background import Rescoring, keeping_up
from ranvier.services.pipeline import Pipeline
from ranvier.services.promotion import promote, register
from ranvier.services.rollback import roll_back
from ranvier.services.stateless import score_events
from ranvier.services.workspace import Workspace
from ranvier.store import patients, registry
from tests.deployments import risks_in, served
from tests.servers import RANVIER, wait_until
from tests.workspaces import batch_of, go_live, rows_of, send, table, visit

HISTORY = [
    visit(f"p{number:02}", f"{year}-03-01", 1 + (number + year) % 6, course="rrms")
    for number in range(70)
    for year in (2018, 2019)
]
LATER = [visit(f"p{number:02}", "2020-03-01", 4) for number in range(69, 0, -4)]


def changed(model, incidences=None, **fields):
    return Model.of(replace(model.description, **fields), incidences or model.incidences)


def with_rates(model, factor):
    incidence = model.incidences["worsening"]
    event = with_arrays(incidence.event, rates=incidence.event.rates * factor)
    return changed(model, {"worsening": with_arrays(incidence, event=event)})


def live(workspace):
    with workspace.database.read() as transaction:
        return registry.live(transaction).versions


def behind(workspace):
    with workspace.database.read() as transaction:
        return patients.count(transaction, registry.live(transaction).promotion)


def loaded_cleanly(workspace, model, events):
    send(go_live(workspace, model), *events)
    return table(workspace, "predictions", without_risk=True)


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path / "home", Settings()) as opened:
        yield opened


def test_each_rollback_goes_one_promotion_further_back(open_workspace, other_model):
    workspace = open_workspace()
    first, second, third = (with_rates(other_model, factor) for factor in (1, 2, 3))
    at_first = loaded_cleanly(workspace, first, HISTORY[:6])
    go_live(go_live(workspace, second), third)
    assert roll_back(workspace) == live(workspace) == {"worsening": second.version}
    list(Pipeline(workspace).rescore())
    assert roll_back(workspace) == live(workspace) == {"worsening": first.version}
    list(Pipeline(workspace).rescore())
    assert table(workspace, "predictions", without_risk=True) == at_first
    assert len(table(workspace, "predictions", history=True)) == 3 * len(at_first)
    with pytest.raises(RanvierError, match="nothing to roll back to"):
        roll_back(workspace)


def test_a_rollback_leaves_the_outcomes_that_had_no_earlier_model(
    workspace, other_model, simulated_model
):
    go_live(go_live(workspace, other_model), simulated_model)
    roll_back(workspace)
    kept = dict.fromkeys(("spms", "activity"), simulated_model.version)
    assert live(workspace) == kept | {"worsening": other_model.version}


def test_a_rollback_leaves_a_damaged_model_but_never_returns_to_one(workspace, other_model):
    models = [with_rates(other_model, factor) for factor in (1, 2, 3)]
    for model in models:
        go_live(workspace, model)
    for model in models[::2]:
        (workspace.models_folder / f"{model.version}.safetensors").write_bytes(b"")
    roll_back(workspace)
    with pytest.raises(RanvierError, match="damaged"):
        roll_back(workspace)
    assert live(workspace) == {"worsening": models[1].version}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("cut short", "is damaged"),
        ("another model's bytes", "holds another model"),
        ("unknown feature", "no feature 'tea_leaves'"),
        ("no number", "not numbers"),
        ("CNN cut short", "cnn.* is damaged"),
        ("CNN of another shape", "do not fit"),
        ("no torch", "needs torch"),
    ],
)
def test_an_unfit_model_is_refused_and_the_current_one_stays(
    workspace, other_model, monkeypatch, fault, message
):
    go_live(workspace, other_model)
    model = with_rates(other_model, np.nan if fault == "no number" else 2)
    if fault == "unknown feature":
        model = changed(model, features=["tea_leaves", *model.features[1:]])
    if fault.startswith(("CNN", "no torch")):
        cnn = Cnn.of(ARCHITECTURES["compact"], [{"weight": np.zeros(3, np.float32)}])
        model = changed(model, cnn_version=cnn.version)
        model.cnn = cnn
    register(workspace, model)
    workspace.model(model.version)  # a copy in memory must not vouch for the file
    file = workspace.models_folder / f"{model.version}.safetensors"
    match fault:
        case "cut short":
            file.write_bytes(model.content[:-1])
        case "another model's bytes":
            file.write_bytes(other_model.content)
        case "CNN cut short":
            (workspace.cnn_folder / f"{cnn.version}.safetensors").write_bytes(cnn.content[:-1])
        case "no torch":
            monkeypatch.setattr(extra, "find_spec", lambda _: None)
    with pytest.raises(RanvierError, match=message):
        promote(workspace, model, replace=True)
    (forecast,) = send(workspace, HISTORY[0]).forecasts
    assert [estimate.model for estimate in forecast.estimates] == [other_model.version]


def test_events_sent_during_a_promotion_and_its_rescore_converge(open_workspace, other_model):
    workspace, newer = go_live(open_workspace(), other_model), with_rates(other_model, 2)
    send(workspace, *HISTORY)
    with keeping_up(workspace, Pipeline(workspace)):
        send(workspace, LATER[0])
        go_live(workspace, newer)
        wait_until(lambda: behind(workspace) < 70, "the rescore to begin")
        for event in LATER[1:]:
            send(workspace, event)
        wait_until(lambda: not behind(workspace), "the rescore")
    expected = loaded_cleanly(open_workspace(), newer, HISTORY + LATER)
    assert table(workspace, "predictions", without_risk=True) == expected


def test_a_promotion_in_the_middle_of_a_rescore_reaches_those_already_passed(
    open_workspace, other_model
):
    workspace, newest = open_workspace(), with_rates(other_model, 3)
    workspace.mark_as_demo()
    send(workspace, *HISTORY)
    rescoring = Rescoring(go_live(workspace, other_model), Pipeline(workspace))
    steps = rescoring.steps()
    assert next(steps) == 20
    send(workspace, *LATER)
    go_live(workspace, newest)
    list(steps)
    assert sum(rescoring.steps()) == 20
    expected = loaded_cleanly(open_workspace(), newest, HISTORY + LATER)
    assert table(workspace, "predictions", without_risk=True) == expected


def test_a_running_service_follows_promote_and_rollback(tmp_path, other_model):
    def run(*arguments):
        done = CliRunner().invoke(ranvier, ["--home", str(service.workspace.home), *arguments])
        assert done.exit_code == 0, done.output
        return done.stdout

    newer = with_rates(other_model, 2)
    with served(tmp_path, [*RANVIER, "serve"], other_model) as service:
        service.api.post("/v1/events", json=HISTORY).raise_for_status()
        before = risks_in(table(service.workspace, "predictions"))
        register(service.workspace, newer)
        run("models", "promote", newer.version, "--no-wait")
        for event in LATER:
            (new, *_) = reversed(service.api.post("/v1/events", json=event).json()["predictions"])
            assert (new["date"], new["model"]) == (event["date"], newer.version)
        wait_until(lambda: not behind(service.workspace), "the rescore")
        assert {row["model"] for row in table(service.workspace, "predictions")} == {newer.version}
        run("models", "rollback")
        after = risks_in(rows_of(run("export", "predictions")))
    assert after.items() > before.items()
    assert len(after) == len(HISTORY + LATER)


def test_a_worker_rescores_and_publishes_after_a_promotion(new_cluster, other_model):
    cluster, newer = new_cluster(), with_rates(other_model, 2)
    send(go_live(cluster.workspace, other_model), *HISTORY)
    go_live(cluster.workspace, newer)
    cluster.start_service()
    cluster.start_worker()
    wait_until(lambda: not behind(cluster.workspace), "the rescore")
    cluster.wait_until_drained()
    stored = table(cluster.workspace, "predictions")
    assert {row["model"] for row in stored} == {newer.version}
    assert cluster.published_risks() == risks_in(stored)
    assert all("no_better_than_base_rate" in message for message in cluster.read("predictions"))


def test_each_horizon_that_did_not_beat_the_base_rate_is_marked(open_workspace, simulated_model):
    def scoring(performance, brier):
        return replace(performance, brier=Estimate(brier, 0, 1))

    fitted = simulated_model.outcomes["worsening"]
    horizons = [
        replace(each, model=scoring(each.model, brier), base_rate=scoring(each.base_rate, 0.2))
        for each, brier in zip(fitted.evaluation.horizons, (0.21, 0.19, 0.2), strict=True)
    ]
    fitted = replace(fitted, evaluation=replace(fitted.evaluation, horizons=horizons))
    incidences = {"worsening": simulated_model.incidences["worsening"]}
    model = changed(simulated_model, incidences, outcomes={"worsening": fitted})
    workspace, expected = go_live(open_workspace(), model), {1: True, 2: False, 5: True}

    issued = predictions_of(send(workspace, HISTORY[0]).forecasts)
    unstored = score_events({"worsening": model}, batch_of(HISTORY[:1]).arrivals)
    for risks in (issued, unstored):
        assert {p.horizon_years: p.no_better_than_base_rate for p in risks} == expected
    for options in ({}, {"history": True}):
        rows = table(workspace, "predictions", **options)
        assert {row["horizon_years"]: [*row.values()][-1] for row in rows} == expected
    with (console := Console(width=200)).capture() as printed:
        console.print(summary(model))
    assert re.search(r"No better than the base rate .* 1, 5\b", printed.get())
