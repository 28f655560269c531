import itertools
import random

import pytest

from ranvier.models.files import save_model
from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.schemas.predictions import predictions_of
from ranvier.services import patients
from ranvier.services.pipeline import Pipeline
from ranvier.services.promotion import SimulatedModelError, promote
from tests.workspaces import batch_of, go_live, merge, retraction, send, table, visit


@pytest.fixture
def workspace(open_workspace, simulated_model):
    return go_live(open_workspace(), simulated_model)


def scores(workspace):
    return [(row["patient"], row["date"], row["edss"]) for row in table(workspace, "visits")]


def dates_issued(result):
    return sorted({p.date for p in predictions_of(result.forecasts)})


def test_a_new_visit_is_scored_and_earlier_ones_are_not_issued_again(workspace):
    send(workspace, visit("p", "2020-01-01", 2, course="rrms"))
    issued = list(predictions_of(send(workspace, visit("p", "2020-07-01", 3)).forecasts))
    assert [(p.date, p.outcome, p.horizon_years, p.cause) for p in issued] == [
        ("2020-07-01", outcome, years, "live")
        for outcome, horizons in (("activity", (1, 2)), ("spms", (2, 5)), ("worsening", (1, 2, 5)))
        for years in horizons
    ]
    assert 0 < issued[4].risk < issued[5].risk < issued[6].risk < 1


def test_a_late_visit_reissues_the_landmarks_after_it(workspace):
    send(workspace, visit("p", "2019-01-01", 2), visit("p", "2021-01-01", 3))
    assert dates_issued(send(workspace, visit("p", "2020-01-01", 6))) == [
        "2020-01-01",
        "2021-01-01",
    ]


def test_a_repeat_issues_nothing(workspace):
    send(workspace, visit("p", "2020-01-01", 2))
    result = send(workspace, visit("p", "2020-01-01", 2.0))
    assert (result.fates, result.forecasts) == (["duplicate"], [])


def test_a_correction_supersedes_and_the_events_behind_each_prediction_can_be_shown(workspace):
    (first,) = send(workspace, visit("p", "2020-01-01", 2)).forecasts
    result = send(workspace, visit("p", "2020-01-01", 5))
    (second,) = result.forecasts

    assert result.fates == ["corrected"]
    assert second.sequence > first.sequence
    history = table(workspace, "predictions", history=True)
    assert {row["sequence"] for row in history} == {first.sequence, second.sequence}
    with workspace.database.read() as transaction:
        behind = [patients.events_for(transaction, "p", f.sequence).events for f in (first, second)]
    assert [[event["edss"] for event in events] for events in behind] == [[2], [5]]


def test_an_unstamped_copy_of_a_superseded_version_is_a_resend_unless_it_is_the_truth(workspace):
    send(workspace, visit("p", "2020-01-01", 2))
    send(workspace, visit("p", "2020-01-01", 3))
    result = send(workspace, visit("p", "2020-01-01", 2))
    assert (result.fates, [notice.kind for notice in result.notices]) == (["resend"], ["resend"])
    assert scores(workspace) == [("p", "2020-01-01", 3)]

    assert send(workspace, visit("p", "2020-01-01", 2), is_current_truth=True).fates == [
        "corrected"
    ]
    assert scores(workspace) == [("p", "2020-01-01", 2)]


def test_versions_are_ordered_by_the_instant_and_not_by_its_spelling(workspace):
    later = visit("p", "2020-01-01", 3, recorded_at="2020-01-01T09:00:00Z")
    earlier = visit("p", "2020-01-01", 2, recorded_at="2020-01-01T10:00:00+02:00")
    assert send(workspace, later, earlier).fates == ["stored", "outdated"]


def test_a_tie_between_versions_ignores_arrival_order(open_workspace):
    tied = [visit("p", "2020-01-01", edss, id="v", recorded_at="2020-01-01") for edss in (1, 2, 3)]
    winners = set()
    for order in itertools.permutations(tied):
        send(workspace := open_workspace(), *order)
        winners.update(scores(workspace))
    assert len(winners) == 1


def test_a_retraction_withdraws_the_landmarks_predictions(workspace):
    send(workspace, visit("p", "2020-01-01", 2))
    result = send(workspace, retraction("visit/p/2020-01-01"))
    assert [(p.risk, p.withdrawn) for p in predictions_of(result.forecasts)] == [(None, True)] * 7
    assert table(workspace, "predictions", without_risk=True) == []


def test_a_retraction_of_an_unknown_event_is_kept_and_reported(workspace):
    result = send(workspace, retraction("v", recorded_at="2021-01-01"))
    assert [notice.kind for notice in result.notices] == ["unknown_target"]
    late = visit("p", "2020-01-01", 2, id="v", recorded_at="2020-01-01")
    assert send(workspace, late).fates == ["outdated"]


def test_one_id_from_two_sources_is_two_events(workspace):
    send(workspace, *(visit(source, "2020-01-01", 2, id="1", source=source) for source in "ab"))
    send(workspace, retraction("1", source="a"))
    assert scores(workspace) == [("b", "2020-01-01", 2)]


def test_a_version_that_names_another_patient_rebuilds_both(workspace):
    send(workspace, visit("wrong", "2020-01-01", 2, id="v"))
    send(workspace, visit("right", "2020-01-01", 2, id="v"))
    assert {row["patient"] for row in table(workspace, "predictions")} == {"right"}


def test_retracting_a_merge_undoes_it(workspace):
    send(workspace, visit("a", "2020-01-01", 2), visit("b", "2021-01-01", 4))
    apart = table(workspace, "predictions")
    send(workspace, merge("a", "b", id="m"))
    assert scores(workspace) == [("b", "2020-01-01", 2), ("b", "2021-01-01", 4)]
    assert {row["patient"] for row in table(workspace, "predictions")} == {"b"}
    send(workspace, retraction("m"))
    assert table(workspace, "predictions") == apart


@pytest.mark.parametrize(
    ("merges", "survivor", "kind"),
    [
        ([merge("c", "b"), merge("b", "a"), merge("a", "c")], "a", "merge_cycle"),
        ([merge("c", "a", "2024-02-01"), merge("c", "b", "2024-01-01")], "a", "merge_fork"),
    ],
)
def test_cycles_and_forks_resolve_by_rule_and_are_reported(workspace, merges, survivor, kind):
    send(workspace, visit("c", "2020-01-01", 2), *merges)
    assert scores(workspace) == [(survivor, "2020-01-01", 2)]
    assert [row["kind"] for row in table(workspace, "notices")] == [kind]


def test_events_of_one_day_form_one_visit_and_a_conflict_is_reported(workspace):
    send(workspace, visit("p", "2020-01-01", 4, id="1"), visit("p", "2020-01-01", sdmt=50, id="2"))
    (notice,) = send(workspace, visit("p", "2020-01-01", 3.5, id="3")).notices
    (row,) = table(workspace, "visits")
    assert (row["edss"], row["sdmt"]) == (4, 50)
    assert notice.message == "edss on 2020-01-01 is given as 3.5 and as 4.0; 4.0 counts"


def test_a_correction_without_an_id_that_drops_a_value_says_so(workspace):
    send(workspace, visit("p", "2020-01-01", 4))
    (notice,) = send(workspace, visit("p", "2020-01-01", sdmt=50)).notices
    assert "no longer has edss" in notice.message


def test_two_tables_that_share_an_id_by_accident_are_reported(workspace):
    scan = {"type": "mri", "id": "1", "patient": "w", "date": "2020-01-01"}
    (notice,) = send(workspace, visit("u", "2020-01-01", 4, id="1"), scan).notices
    assert (notice.patient, notice.kind) == ("u", "event_replaced")


def test_the_longest_identity_fits_the_store(workspace):
    wide = "".join(map(chr, random.Random(0).sample(range(0x10000, 0x10FFFF), 500)))
    longest = visit(wide[:200], "2020-01-01", 2, id=wide, source=wide[:-101:-1])
    assert send(workspace, longest).fates == ["stored"]


def test_an_exported_visit_keeps_its_simulated_mark(workspace):
    send(workspace, visit("a", "2020-01-01", simulated=True), visit("b", "2020-01-01"))
    assert [row["simulated"] for row in table(workspace, "visits")] == [True, None]


def test_an_outcome_that_makes_no_sense_gets_a_reason_and_no_risk(workspace):
    send(workspace, visit("p", "2020-01-01", course="ppms"))
    rows = table(workspace, "predictions", without_risk=True)
    assert {row["outcome"] for row in rows if row["risk"] is not None} == {"activity"}
    assert all((row["risk"] is None) == bool(row["reason"]) for row in rows)


def test_a_batch_that_cannot_be_scored_leaves_nothing_behind(workspace):
    def absent_scorer(model, features):
        raise UnavailableError("down")

    with pytest.raises(UnavailableError):
        Pipeline(workspace, absent_scorer).apply(batch_of([visit("p", "2020-01-01", 2)]))
    assert send(workspace, visit("p", "2020-01-01", 2)).fates == ["stored"]


def test_a_promotion_reaches_each_patient_by_their_next_event_or_the_rescore(
    workspace, other_model
):
    send(workspace, visit("a", "2020-01-01", 2), visit("b", "2020-01-01", 2))
    go_live(workspace, other_model)
    result = send(workspace, visit("a", "2021-01-01", 2))
    assert [forecast.cause for forecast in result.forecasts] == ["rescore", "live"]
    assert [p.horizon_years for p in predictions_of(result.forecasts) if p.withdrawn] == [1, 5]

    assert sum(Pipeline(workspace).rescore()) == 1
    worsening = [row for row in table(workspace, "predictions") if row["outcome"] == "worsening"]
    assert [row["model"] for row in worsening] == [other_model.version] * 3


def test_a_workspace_without_a_model_still_gives_features(open_workspace):
    workspace = open_workspace()
    assert send(workspace, visit("p", "2020-01-01", 2)).forecasts == []
    assert [row["edss"] for row in table(workspace, "features")] == [2]


def test_a_simulated_model_never_scores_real_patients(open_workspace, simulated_model):
    workspace = open_workspace()
    send(workspace, visit("p", "2020-01-01", 2))
    save_model(simulated_model, workspace.models_folder)
    with pytest.raises(SimulatedModelError):
        promote(workspace, simulated_model, replace=True)
    with pytest.raises(RanvierError, match="not simulated"):
        workspace.mark_as_demo()


def test_ids_stay_text_and_keep_one_order_in_both_databases(workspace):
    ids = ["007", "7", "B", "a", "x'); DROP TABLE events; --", 'q"\\N', "é\u2028z", "\U0001f9e0"]
    send(workspace, *(visit(patient, "2020-01-01", 2) for patient in ids))
    send(workspace, *(visit(patient, "2020-01-01", 3) for patient in ids))
    assert scores(workspace) == [(patient, "2020-01-01", 3) for patient in sorted(ids)]
    assert len(table(workspace, "predictions")) == 5 * len(ids)
