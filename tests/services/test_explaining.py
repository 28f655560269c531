import json

import pytest
from click.testing import CliRunner

from ranvier.cli import ranvier
from ranvier.schemas.predictions import Forecast
from ranvier.schemas.settings import Settings
from ranvier.services.explaining import UnexplainedError, explain
from ranvier.services.pipeline import Pipeline
from ranvier.services.workspace import Workspace
from ranvier.store import forecasts
from tests.workspaces import go_live, merge, retraction, send, visit

VISITS = [visit("p", "2019-01-01", 2, course="rrms"), visit("p", "2020-01-01", 6.5, id="second")]


def edss_in(explanation):
    (reasons,) = (each.reasons for each in explanation.outcomes if each.outcome == "worsening")
    (edss,) = (r.value for d in reasons.drivers for r in d.readings if r.feature == "edss")
    return edss


def test_a_superseded_prediction_is_explained_by_its_own_events_and_model(
    open_workspace, simulated_model, other_model
):
    workspace = go_live(open_workspace(), simulated_model)
    sequence = send(workspace, *VISITS).forecasts[-1].sequence
    at_the_time = explain(workspace, "p")
    assert (at_the_time.date, edss_in(at_the_time)) == ("2020-01-01", 6.5)

    send(workspace, visit("p", "2020-01-01", 5.5, id="second"), visit("q", "2021-01-01", 1))
    send(workspace, merge("p", "q"))
    list(Pipeline(go_live(workspace, other_model)).rescore())
    now = explain(workspace, "p", "2020-01-01")
    assert (now.patient, edss_in(now)) == ("q", 5.5)
    assert now.outcomes[-1].predictions[0].model == other_model.version
    assert explain(workspace, "p", "2020-01-01", sequence) == at_the_time


def test_later_visits_leave_an_explanation_alone(open_workspace, simulated_model):
    workspace = go_live(open_workspace(), simulated_model)
    send(workspace, *VISITS)
    send(alone := go_live(open_workspace(), simulated_model), VISITS[0])
    with_later, without = (explain(each, "p", "2019-01-01") for each in (workspace, alone))
    assert [o.reasons for o in with_later.outcomes] == [o.reasons for o in without.outcomes]


def test_what_was_not_predicted_is_not_explained(open_workspace, simulated_model):
    workspace = go_live(open_workspace(), simulated_model)
    send(workspace, *VISITS, visit("progressive", "2020-01-01", 6, course="ppms"))
    send(workspace, retraction("second"))
    by_outcome = {o.outcome: o.reasons for o in explain(workspace, "progressive").outcomes}
    assert by_outcome["spms"] is None
    assert by_outcome["worsening"].drivers
    with pytest.raises(UnexplainedError, match=r"the dates are 2019-01-01\)"):
        explain(workspace, "p", "2020-01-01")
    with pytest.raises(UnexplainedError, match="has no prediction"):
        explain(workspace, "p", sequence=-1)
    with pytest.raises(UnexplainedError, match="no event has named"):
        explain(workspace, "nobody")


def test_a_risk_that_cannot_be_reproduced_gets_no_drivers(open_workspace, other_model):
    workspace = go_live(open_workspace(), other_model)
    (issued,) = send(workspace, VISITS[0]).forecasts
    issued.estimates[0].risk += 0.001
    other = Forecast("p", issued.day, issued.sequence + 1, "live", issued.estimates)
    workspace.database.write(lambda transaction: forecasts.add(transaction, [other]))
    with pytest.raises(UnexplainedError, match="cannot be reproduced"):
        explain(workspace, "p")


def test_the_command_tells_the_risk_its_drivers_and_what_is_out_of_range(tmp_path, simulated_model):
    old = {"type": "patient", "patient": "p", "date": "2019-01-01", "birth_date": "1920-01-01"}
    with Workspace(tmp_path, Settings()) as workspace:
        issued = send(go_live(workspace, simulated_model), old, *VISITS).forecasts[-1]
    told, as_json = (
        CliRunner().invoke(ranvier, ["explain", "p", "--home", str(tmp_path), *options]).stdout
        for options in ([], ["--json"])
    )
    assert f"{issued.estimates[-1].risk:.1%} within 5 years" in told
    assert "Outside the training range: Age: 100 years" in told
    assert (
        json.loads(as_json)["outcomes"][-1]["predictions"][-1]["risk"] == issued.estimates[-1].risk
    )
