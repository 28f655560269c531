"""The service as a client sees it: a real `ranvier serve` process."""

import base64
import json
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil
import pytest

from ranvier.store import tokens
from tests.deployments import served
from tests.servers import RANVIER, ROOT
from tests.workspaces import merge, retraction, table, visit

NEEDED_ROLES = {
    ("POST", "/v1/events"): "ingest",
    ("GET", "/v1/patients/{patient}/predictions"): "read",
    ("GET", "/v1/patients/{patient}/events"): "read",
    ("GET", "/v1/patients/{patient}/explanation"): "read",
    ("POST", "/v1/images"): "ingest",
    ("GET", "/v1/patients/{patient}/scans"): "read",
    ("GET", "/v1/patients/{patient}/scans/{date}/lesions.png"): "read",
    ("GET", "/v1/patients/{patient}/scans/{date}/registration.png"): "read",
    ("POST", "/v1/score"): "score",
    ("POST", "/v1/risks"): "score",
}


@pytest.fixture(scope="module")
def service(tmp_path_factory, simulated_model):
    with served(tmp_path_factory.mktemp("api"), [*RANVIER, "serve"], simulated_model) as running:
        yield running


@pytest.fixture
def api(service):
    return service.api


def test_one_event_is_answered_with_its_fate_and_its_predictions(api, simulated_model):
    answer = api.post("/v1/events", json=visit("one", "2021-03-04", 3.5)).raise_for_status().json()
    assert answer["events"] == [{"index": 0, "fate": "stored", "id": "visit/one/2021-03-04"}]
    worsening = [p for p in answer["predictions"] if p["outcome"] == "worsening"]
    assert [p["horizon_years"] for p in worsening] == [1, 2, 5]
    assert all(0 < p["risk"] < 1 and p["model"] == simulated_model.version for p in worsening)


def test_a_prediction_is_explained_on_request(api):
    events = [visit("why/1", "2020-01-01", 2), visit("why/1", "2021-01-01", 6)]
    issued = api.post("/v1/events", json=events).json()["predictions"]
    path = "/v1/patients/why%2F1/explanation"
    outcomes = api.get(path, params={"date": "2020-01-01"}).raise_for_status().json()["outcomes"]
    assert [p for each in outcomes for p in each["predictions"]] == issued[: len(issued) // 2]
    assert "EDSS" in [driver["label"] for driver in outcomes[-1]["reasons"]["drivers"]]
    assert api.get(path, params={"date": "soon"}).status_code == 404
    assert api.get(path, params={"sequence": "last"}).status_code == 400


def test_a_bad_event_in_a_list_is_refused_alone_and_kept(service, api):
    events = [
        visit("list", "2020-01-01", 2),
        visit("list", "2020-02-01", 0.5),
        7,
        visit("list", "2020-03-01", 3),
    ]
    answer = api.post("/v1/events", json=events).raise_for_status().json()
    assert [r["fate"] for r in answer["events"]] == ["stored", "refused", "refused", "stored"]
    assert "EDSS 0.5 is not on the scale" in answer["events"][1]["reason"]
    (kept,) = [row for row in table(service.workspace, "rejected") if "EDSS 0.5" in row["reason"]]
    assert kept["place"].endswith("item 1")
    assert json.loads(kept["input"]) == events[1]


def test_a_broken_line_of_json_lines_is_refused_alone(api):
    lines = [
        json.dumps(visit("lines", "2020-01-01", 2)),
        '{"type": ',
        json.dumps(visit("lines", "2020-02", 2)),
    ]
    answer = api.post(
        "/v1/events", content="\r\n".join(lines), headers={"Content-Type": "application/x-ndjson"}
    )
    assert [r["fate"] for r in answer.json()["events"]] == ["stored", "refused", "stored"]


@pytest.mark.parametrize("body", [b"", b"[1,", b"\xff\xfe", b"[" * 50_000, b'{"type": "\\u0000"}'])
def test_a_body_with_no_usable_event_is_a_422_with_the_cause(api, body):
    answer = api.post("/v1/events", content=body)
    assert answer.status_code == 422
    assert answer.json()["events"][0]["reason"]


def test_items_of_one_request_without_ids_combine(api):
    api.post(
        "/v1/events", json=[visit("both", "2020-01-01", 2), visit("both", "2020-01-01", sdmt=40)]
    )
    (event,) = api.get("/v1/patients/both/events").json()["events"]
    assert (event["edss"], event["sdmt"]) == (2, 40)


def test_a_retracted_value_does_not_return_through_a_later_item_of_the_request(api):
    first, last = visit("again", "2020-01-01", 7), visit("again", "2020-01-01", 2)
    api.post("/v1/events", json=[first, retraction("visit/again/2020-01-01"), last])
    assert [e["edss"] for e in api.get("/v1/patients/again/events").json()["events"]] == [2]


def test_a_long_list_that_is_not_json_is_refused_for_that_cause(api):
    body = json.dumps([visit("nan", "2020-01-01", float("nan"))] * 1500)
    assert "write NaN as null" in api.post("/v1/events", content=body).json()["events"][0]["reason"]


def test_a_patient_has_latest_current_and_past_predictions(api):
    patient = "ward 3/é?#%2F"
    for date, edss in (("2020-01-01", 2), ("2021-01-01", 3), ("2021-01-01", 6)):
        api.post("/v1/events", json=visit(patient, date, edss))
    answer = api.get(f"/v1/patients/{quote(patient, safe='')}/predictions?history=true").json()
    assert answer["patient"] == patient
    assert [len(answer[part]) for part in ("latest", "predictions", "history")] == [7, 14, 21]
    assert answer["latest"] == answer["predictions"][-7:] == answer["history"][-7:]


def test_an_id_that_was_merged_away_answers_as_its_survivor(api):
    api.post("/v1/events", json=[visit("gone", "2020-01-01", 2), merge("gone", "kept")])
    answer = api.get("/v1/patients/gone/predictions").json()
    assert {answer["patient"], *(p["patient"] for p in answer["latest"])} == {"kept"}
    assert api.get("/v1/patients/nobody/predictions").status_code == 404


def test_stateless_scoring_gives_the_pipelines_risks_and_stores_nothing(api):
    history = [visit("what-if", "2020-01-01", 2), visit("what-if", "2021-01-01", 4)]
    scores = api.post("/v1/score", json=history).json()["scores"]
    assert api.get("/v1/patients/what-if/predictions").status_code == 404
    issued = api.post("/v1/events", json=history).json()["predictions"]
    assert scores == [{name: p[name] for name in scores[0]} for p in issued]


def test_a_matrix_of_features_is_scored_by_the_model_it_names(api, simulated_model):
    rows = np.random.default_rng(0).normal(size=(5, len(simulated_model.features)))
    rows[rows > 1] = np.nan
    request = {"model": simulated_model.version, "features": base64.b64encode(rows).decode()}
    risks = base64.b64decode(api.post("/v1/risks", json=request).json()["risks"])
    assert risks == simulated_model.predict(rows).tobytes()
    assert api.post("/v1/risks", json=request | {"model": "../ranvier"}).status_code == 404
    assert api.post("/v1/risks", json=request | {"features": "AAAA"}).status_code == 400


def test_every_documented_route_but_health_needs_a_token_of_its_role(service, api):
    paths = api.get("/openapi.json").json()["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path]]
    assert set(routes) > set(NEEDED_ROLES)
    for method, path in routes:
        is_health = path in ("/livez", "/healthz", "/readyz")
        for credentials in ("", "Bearer", "Bearer rnv_wrong"):
            answer = api.request(method, path, headers={"Authorization": credentials})
            assert answer.status_code == (200 if is_health else 401)
        for role, bearer in service.bearers.items():
            is_allowed = role in ("admin", NEEDED_ROLES.get((method, path), role))
            assert (api.request(method, path, headers=bearer).status_code != 403) == is_allowed


def test_a_revoked_token_stops_working_at_once(service, api):
    token = service.workspace.database.write(lambda tx: tokens.create(tx, "read", ""))
    bearer = {"Authorization": f"Bearer {token}"}
    assert api.get("/metrics", headers=bearer).status_code == 200
    service.workspace.database.write(lambda tx: tokens.revoke(tx, tokens.handle_of(token)))
    assert api.get("/metrics", headers=bearer).status_code == 401


@pytest.mark.parametrize("path", ["/", "/docs.json", "/schema.json", "/static_content/index.css"])
def test_bentomls_own_pages_are_not_served(api, path):
    assert api.get(path).status_code == 404


def test_requests_past_the_limits_are_refused(api):
    assert api.post("/v1/events", json=[{}] * 10_001).status_code == 413
    assert api.post("/v1/events", content=iter([b" " * 1_000_000] * 17)).status_code == 413


def test_metrics_count_events_and_no_id_or_value_reaches_them_or_the_log(service, api):
    api.post("/v1/events", json=[visit("MARKER", "2020-01-01", 2), visit("p", "MARKER")])
    api.get("/v1/patients/MARKER/predictions")
    api.get("/v1/patients/MARKER/events?sequence=MARKER")
    api.get("/MARKER", headers={"Authorization": ""})
    api.post("/v1/risks", json={"model": ["MARKER"], "features": 1})
    api.post("/v1/risks", content=b"MARKER")
    metrics = api.get("/metrics").text
    assert 'ranvier_events_total{fate="refused"}' in metrics
    assert 'route="/v1/patients/{patient:path}/predictions",status="200"' in metrics
    assert "MARKER" not in metrics + service.log.read_text()


def test_the_service_listens_on_loopback_alone(service):
    sockets = psutil.Process(service.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_bentoml_serves_the_bentofile_and_says_how_to_get_a_model(tmp_path):
    command = [Path(sys.executable).with_name("bentoml"), "serve", "."]
    with served(tmp_path, command, cwd=ROOT) as service:
        answer = service.api.post("/v1/events", json=visit("MARKER", "2020-01-01", 2)).json()
        assert (answer["events"][0]["fate"], answer["predictions"]) == ("stored", [])
        assert "ranvier train" in answer["note"]
        assert service.api.post("/v1/score", json=[]).status_code == 409
        service.api.post("/v1/risks", json={"model": ["MARKER"]})
        assert 'ranvier_events_total{fate="stored"} 1' in service.api.get("/metrics").text
        sockets = psutil.Process(service.process.pid).net_connections()
        assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
    assert "MARKER" not in service.log.read_text()
