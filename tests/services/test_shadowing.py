import pytest
from click.testing import CliRunner
from sqlalchemy import text

from ranvier.cli import ranvier
from ranvier.schemas.settings import Settings
from ranvier.services.background import keeping_up
from ranvier.services.pipeline import Pipeline
from ranvier.services.promotion import SimulatedModelError, register
from ranvier.services.shadowing import catch_up, start_shadowing, stop_shadowing
from ranvier.services.workspace import Workspace
from ranvier.store import outbox, shadow
from tests.servers import wait_until
from tests.workspaces import go_live, merge, retraction, rows_of, send, table, visit

FIRST = [visit(patient, "2019-01-01", 2, course="rrms", id=patient) for patient in "abcde"]
THEN = [visit("a", "2020-01-01", 4), visit("f", "2020-01-01", 1), merge("b", "a"), retraction("c")]


def shadowed(workspace, live, model):
    register(go_live(workspace, live), model)
    start_shadowing(workspace, model.version)
    return workspace


def is_up_to_date(workspace):
    with workspace.database.read() as transaction:
        return not shadow.count_behind(transaction)


def test_a_shadow_says_what_it_would_say_live_and_issues_nothing(
    open_workspace, other_model, simulated_model
):
    # With a broker named, whatever is issued goes to the outbox. Nothing here connects to it.
    workspace = shadowed(open_workspace(kafka_brokers="unused:1"), other_model, simulated_model)
    send(workspace, *FIRST)
    steps = catch_up(workspace, 2)
    assert next(steps) == 2
    send(workspace, *THEN)
    issued = table(workspace, "predictions", history=True)
    with keeping_up(workspace, Pipeline(workspace)):
        wait_until(lambda: is_up_to_date(workspace), "the shadow")

    send(clean := go_live(open_workspace(), simulated_model), *FIRST, *THEN)
    expected = table(clean, "predictions", without_risk=True)
    assert table(workspace, "predictions", without_risk=True, of_shadow=True) == expected
    assert table(workspace, "predictions", history=True) == issued
    with workspace.database.read() as transaction:
        assert outbox.count(transaction) == 2


def test_a_new_shadow_never_shows_the_last_ones_risks(open_workspace, other_model, simulated_model):
    workspace = shadowed(open_workspace(), other_model, simulated_model)
    send(workspace, *FIRST)
    assert [sum(catch_up(workspace)) for _ in range(2)] == [5, 0]
    start_shadowing(workspace, other_model.version)
    assert table(workspace, "predictions", of_shadow=True) == []
    assert sum(catch_up(workspace)) == 5
    stop_shadowing(workspace)
    send(workspace, *THEN)
    assert list(catch_up(workspace)) == table(workspace, "predictions", of_shadow=True) == []


def test_a_failing_shadow_holds_up_neither_events_nor_a_rescore(
    open_workspace, other_model, simulated_model, caplog
):
    workspace = open_workspace()
    workspace.mark_as_demo()
    send(workspace, *FIRST)
    shadowed(workspace, other_model, simulated_model)
    (workspace.models_folder / f"{simulated_model.version}.safetensors").write_bytes(b"")
    with keeping_up(workspace, Pipeline(workspace)):
        wait_until(lambda: "the shadow model waits" in caplog.text, "the failure")
        assert send(workspace, THEN[0]).forecasts
        wait_until(lambda: len(table(workspace, "predictions")) == 6, "the rescore")
    assert "damaged" in caplog.text


def test_a_simulated_model_may_not_shadow_real_patients(open_workspace, other_model):
    register(workspace := open_workspace(), other_model)
    with pytest.raises(SimulatedModelError):
        start_shadowing(workspace, other_model.version)


def test_the_commands_start_show_and_stop_a_shadow(tmp_path, other_model, simulated_model):
    def run(*arguments):
        return CliRunner().invoke(ranvier, ["--home", str(tmp_path), *arguments])

    with Workspace(tmp_path, Settings()) as workspace:
        register(go_live(workspace, other_model), simulated_model)
        send(workspace, *FIRST)
        run("models", "shadow", simulated_model.version)
        send(workspace, THEN[0])
    exported = run("export", "predictions", "--shadow")
    assert {row["model"] for row in rows_of(exported.stdout)} == {simulated_model.version}
    assert "behind on 1 patient" in exported.stderr
    assert "in shadow" in run("models", "list").stdout
    assert run("models", "shadow").exit_code == 2
    run("models", "shadow", "--off")
    assert "no shadow model" in run("export", "predictions", "--shadow").stderr


def test_an_older_store_is_rescored_so_that_its_predictions_get_their_marks(
    open_workspace, other_model
):
    send(workspace := go_live(open_workspace(), other_model), *FIRST)
    for statement in (
        "DROP TABLE shadow_model",
        "DROP TABLE shadow_forecasts",
        "UPDATE alembic_version SET version_num = '0002'",
    ):
        workspace.database.write(lambda tx, sql=statement: tx.run(text(sql)))
    with Workspace(workspace.home, workspace.settings) as upgraded:
        assert sum(Pipeline(upgraded).rescore()) == len(FIRST)
        assert len(table(upgraded, "predictions", history=True)) == len(FIRST)
