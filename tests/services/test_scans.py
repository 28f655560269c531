"""From a scan's files to an updated risk: embedded, through the API and over Kafka."""

import json
import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import nibabel
import numpy as np
import pytest
from sqlalchemy import text

from ranvier.feeds.batches import Batch
from ranvier.models.recipes import load_recipe
from ranvier.schemas.errors import UnavailableError
from ranvier.schemas.settings import Settings
from ranvier.services.explaining import UnexplainedError, explain
from ranvier.services.imaging_work import ImagingWork
from ranvier.services.pipeline import Pipeline
from ranvier.services.scan_analysis import local_scan_scorer
from ranvier.services.scan_files import ScanFileIntake
from ranvier.services.training import train_and_register
from ranvier.services.workspace import Workspace
from ranvier.simulation.cohort import simulate
from ranvier.simulation.masks import with_masks
from ranvier.store import registry
from tests.deployments import risks_in, served
from tests.servers import RANVIER, wait_until
from tests.workspaces import (
    batch_of,
    environment,
    go_live,
    merge,
    ranvier,
    retraction,
    rows_of,
    send,
    table,
    visit,
)

VISIT = visit("p", "2020-01-01", 3, course="rrms")
TWO_MM = np.array([[-2.0, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])
SPOTS = {"a": (32, 55, 50), "b": (58, 55, 50), "c": (33, 70, 50)}  # deep white matter


def scan(date, lesion_mask, patient="p", **fields):
    event = {"type": "mri", "patient": patient, "date": date, "space": "mni"}
    return event | {"lesion_mask": str(lesion_mask), **fields}


@pytest.fixture
def mask(tmp_path):
    """Writes a mask in MNI space with a 216 mm3 lesion at each of the lettered spots."""

    def write(spots):
        voxels = np.zeros((91, 109, 91), np.uint8)
        for i, j, k in map(SPOTS.get, spots):
            voxels[i : i + 3, j : j + 3, k : k + 3] = 1
        nibabel.save(nibabel.Nifti1Image(voxels, TWO_MM), tmp_path / f"mask_{spots}.nii.gz")
        return tmp_path / f"mask_{spots}.nii.gz"

    return write


def send_with_files(workspace, *events, folder=Path()):
    batch = Batch()
    for arrival in batch_of(events).arrivals:
        batch.add(ScanFileIntake.beside(workspace, folder).take_in(arrival))
    return Pipeline(workspace).apply(batch)


def finish(workspace, scorer=None):
    assert list(ImagingWork(workspace, Pipeline(workspace), scorer).finish())[-1] == 0


def model_with_a_cnn(folder, seed):
    recipe = load_recipe("default")
    recipe = msgspec.structs.replace(recipe, outcomes={"worsening": recipe.outcomes["worsening"]})
    with Workspace(folder / "home", Settings()) as workspace:
        for index, record in enumerate(simulate(200, seed)):
            first = next((event for event in record if hasattr(event, "lesion_mask")), None)
            masked = with_masks(record, index, seed, folder, keep=lambda s, f=first: s is f)
            send_with_files(workspace, *masked, folder=folder)
        finish(workspace)
        model = train_and_register(workspace, recipe, lambda *_: None, lambda *_: None).model
    assert "cnn_score" in model.features
    return model


@pytest.fixture(scope="module")
def cnn_model(tmp_path_factory):
    return model_with_a_cnn(tmp_path_factory.mktemp("cnn"), seed=1)


@pytest.fixture
def workspace(open_workspace, cnn_model):
    return go_live(open_workspace(), cnn_model)


def predictions(workspace):
    return table(workspace, "predictions", without_risk=True)


def pending_dates(workspace):
    return sorted({row["date"] for row in predictions(workspace) if row["imaging_pending"]})


def test_predictions_say_that_imaging_is_pending_until_the_mask_has_changed_them(workspace, mask):
    send_with_files(workspace, VISIT, scan("2020-02-01", mask("ab")), visit("p", "2020-03-01", 3))
    before = risks_in(predictions(workspace))
    assert pending_dates(workspace) == ["2020-02-01", "2020-03-01"]

    finish(workspace)
    changed = {
        key[1] for key, risk in risks_in(predictions(workspace)).items() if risk != before[key]
    }
    assert (pending_dates(workspace), changed) == ([], {"2020-02-01", "2020-03-01"})
    (row,) = table(workspace, "scans")
    assert (row["status"], row["lesion_volume_mm3"], row["lesion_count"]) == ("done", 432, 2)


def test_an_explanation_uses_a_scans_results_only_if_the_prediction_did(workspace, mask):
    send_with_files(workspace, VISIT, scan("2020-02-01", mask("ab")))
    (waiting,) = explain(workspace, "p").outcomes
    finish(workspace)
    (done,) = explain(workspace, "p").outcomes
    assert "cnn_score" not in [
        r.feature for d in waiting.reasons.drivers for r in d.readings if r.value is not None
    ]
    assert "cnn_score" in [driver.variable for driver in done.reasons.drivers]
    with pytest.raises(UnexplainedError, match="a scan's results came after"):
        explain(workspace, "p", sequence=waiting.predictions[0].sequence)


def test_a_measure_sent_in_the_event_wins_over_a_computed_one(workspace, mask):
    send_with_files(workspace, scan("2020-02-01", mask("ab"), lesion_volume_mm3=100))
    finish(workspace)
    (row,) = table(workspace, "features")
    assert (row["lesion_volume_mm3"], row["lesion_count"]) == (100, 2)
    assert table(workspace, "notices") == []


def test_a_late_middle_scan_corrects_its_successors_new_lesions(workspace, mask):
    def new_lesions():
        finish(workspace)
        return [row["new_lesions"] for row in table(workspace, "features")]

    send_with_files(workspace, scan("2020-01-01", mask("a")), scan("2022-01-01", mask("abc")))
    assert new_lesions() == [None, 2]
    send_with_files(workspace, scan("2021-01-01", mask("ab"), patient="alias"), merge("alias", "p"))
    assert new_lesions() == [None, 1, 1]
    send(workspace, retraction("mri/alias/2021-01-01"))
    assert new_lesions() == [None, 2]


def test_visits_flow_while_a_scan_is_worked_on_and_its_retraction_then_leaves_no_trace(
    workspace, open_workspace, cnn_model, mask
):
    is_scoring, may_go_on = threading.Event(), threading.Event()

    def slow_scorer(cnn, analyses):
        is_scoring.set()
        assert may_go_on.wait(60)
        return local_scan_scorer(workspace)(cnn, analyses)

    later = visit("p", "2020-03-01", 4)
    send_with_files(workspace, VISIT, scan("2020-02-01", mask("abc"), id="s"))
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(finish, workspace, slow_scorer)
        assert is_scoring.wait(60)
        assert send(workspace, later).forecasts
        send(workspace, retraction("s"))
        may_go_on.set()
        work.result()

    send(clean := go_live(open_workspace(), cnn_model), VISIT, later)
    assert predictions(workspace) == predictions(clean)
    assert table(workspace, "features") == table(clean, "features")


@pytest.mark.parametrize("open_workspace", ["sqlite"], indirect=True)
def test_a_newly_promoted_cnn_never_uses_the_old_ones_scores(
    workspace, open_workspace, mask, tmp_path_factory
):
    def down(cnn, analyses):
        raise UnavailableError("down")

    new_model = model_with_a_cnn(tmp_path_factory.mktemp("cnn"), seed=2)
    events = [VISIT, scan("2020-02-01", mask("abc"))]
    send_with_files(workspace, *events)
    finish(workspace)
    list(Pipeline(go_live(workspace, new_model)).rescore())

    never_scored = go_live(open_workspace(), new_model)
    send_with_files(never_scored, *events)
    finish(never_scored, down)
    assert [(r["status"], r["note"]) for r in table(never_scored, "scans")] == [("pending", "down")]
    assert pending_dates(workspace) == ["2020-02-01"]
    assert predictions(workspace) == predictions(never_scored)

    finish(workspace)
    send_with_files(fresh := go_live(open_workspace(), new_model), *events)
    finish(fresh)
    assert predictions(workspace) == predictions(fresh) != predictions(never_scored)


def test_a_mask_that_cannot_be_placed_keeps_its_measures_and_says_why(workspace, cnn_model, mask):
    send_with_files(workspace, VISIT, scan("2020-02-01", mask("a"), space=None))
    finish(workspace)
    (row,), (notice,) = table(workspace, "scans"), table(workspace, "notices")
    assert (row["lesion_volume_mm3"], row[f"cnn_score_{cnn_model.cnn_version}"]) == (216, None)
    assert "no CNN score, because a mask alone cannot be registered" in notice["message"]
    assert pending_dates(workspace) == []


def test_new_lesions_that_a_report_told_of_are_not_counted_again(workspace, mask):
    report = {"type": "mri", "patient": "p", "date": "2021-01-01", "new_lesions": 1}
    send_with_files(
        workspace, scan("2020-01-01", mask("a")), report, scan("2022-01-01", mask("abc"))
    )
    finish(workspace)
    assert [row["new_lesions"] for row in table(workspace, "features")] == [None, 1, 1]


def test_of_two_masks_on_one_day_the_larger_counts_everywhere(
    workspace, open_workspace, cnn_model, mask
):
    counting = [scan("2020-01-01", mask("ab"), id="1"), scan("2021-01-01", mask("abc"))]
    send_with_files(workspace, *counting, scan("2020-01-01", mask("c"), id="2"))
    send_with_files(alone := go_live(open_workspace(), cnn_model), *counting)
    finish(workspace)
    finish(alone)
    assert predictions(workspace) == predictions(alone)
    assert table(workspace, "features") == table(alone, "features")


def test_a_bad_file_beside_a_good_mask_costs_none_of_its_measures(workspace, mask):
    send_with_files(workspace, scan("2020-01-01", mask("ab"), segmentation=str(mask("c"))))
    finish(workspace)
    (row,) = table(workspace, "scans")
    assert (row["status"], row["lesion_count"]) == ("done", 2)
    assert row["note"].startswith("segmentation: ")


def test_a_mask_of_nothing_but_nan_is_refused_and_a_lone_image_is_reported(
    workspace, mask, tmp_path
):
    nibabel.save(nibabel.Nifti1Image(np.full((9, 9, 9), np.nan), TWO_MM), tmp_path / "nan.nii")
    lone = {"type": "mri", "patient": "p", "date": "2021-01-01", "image": str(mask("a"))}
    result = send_with_files(workspace, scan("2020-01-01", tmp_path / "nan.nii"), lone)
    assert "no voxel holds a number" in result.refusals[0].reason
    assert "does not segment" in result.notices[0].message


def test_one_mask_declared_and_then_registered_has_no_new_lesions(tmp_path, public_data):
    folder = public_data / "mri/mslesseg"
    declared = scan(
        "2020-01-01", folder / "P39_T1_MASK.nii.gz", image=str(folder / "P39_T1_FLAIR.nii.gz")
    )
    with Workspace(tmp_path, Settings()) as workspace:
        send_with_files(workspace, declared, declared | {"date": "2020-06-01", "space": None})
        finish(workspace)
        rows = table(workspace, "scans")
    assert [(row["note"], row["new_lesions"]) for row in rows] == [(None, None), (None, 0)]


def test_scans_are_done_again_after_the_cache_is_cleared_or_the_method_changes(
    workspace, mask, monkeypatch
):
    send_with_files(workspace, scan("2020-01-01", mask("a")))
    finish(workspace)
    shutil.rmtree(workspace.home / "images/derived")
    send_with_files(workspace, scan("2021-01-01", mask("ab")))
    finish(workspace)
    done = table(workspace, "scans")
    assert [(row["status"], row["new_lesions"]) for row in done] == [("done", None), ("done", 1)]

    monkeypatch.setattr("ranvier.imaging.method.METHOD", "next")
    assert table(workspace, "scans") != done
    finish(workspace)
    assert table(workspace, "scans") == done


@pytest.mark.parametrize("seed", range(3))
def test_scans_in_any_order_with_merges_and_retractions_equal_a_clean_load(
    workspace, open_workspace, cnn_model, mask, seed
):
    chance = random.Random(seed)
    clean = [VISIT, *(scan(f"202{n}-02-01", mask("abc"[:n])) for n in (1, 2, 3))]
    messy = [event | {"patient": chance.choice(["p", "alias"])} for event in clean]
    messy += [merge("alias", "p"), scan("2021-06-01", mask("c"), id="x"), retraction("x")]
    messy = [event | {"recorded_at": "2024-01-01"} for event in messy] * 2
    chance.shuffle(messy)
    for event in messy:
        send_with_files(workspace, event)
        if chance.random() < 0.5:
            finish(workspace)
    send_with_files(expected := go_live(open_workspace(), cnn_model), *clean)
    finish(workspace)
    finish(expected)
    assert risks_in(table(workspace, "predictions")) == pytest.approx(
        risks_in(table(expected, "predictions")), abs=1e-4
    )
    assert (pending_dates(workspace), table(workspace, "features")) == (
        [],
        table(expected, "features"),
    )


def test_ingest_finds_files_beside_the_table_and_refuses_bad_ones_alone(tmp_path, mask):
    mask("a")
    (tmp_path / "cut.nii.gz").write_bytes(mask("ab").read_bytes()[:300])
    names = ["mask_a.nii.gz", "cut.nii.gz", "absent.nii", "https://scans.invalid/a.nii"]
    rows = "".join(f"p,202{year}-01-01,{name}\n" for year, name in enumerate(names))
    (tmp_path / "scans.csv").write_text(f"patient,date,lesion_mask\n{rows}")
    env = environment(tmp_path / "home")
    done = ranvier(env, "ingest", tmp_path / "scans.csv", status=3)
    assert "1 stored, 3 refused" in done.stdout
    for cause in ("row 3: lesion_mask 'cut.nii.gz': the file is truncated", "no such file", "URLs"):
        assert cause in done.stderr
    (row,) = rows_of(ranvier(env, "export", "scans").stdout)
    assert (row["status"], row["lesion_volume_mm3"]) == ("done", "216.0")


def test_without_the_extra_measures_work_and_the_rest_says_what_to_install(
    tmp_path, public_data, cnn_model, mask
):
    def without_extra(*arguments):
        hide = "import sys; sys.modules.update(torch=None, SimpleITK=None); import ranvier.__main__"
        command = [sys.executable, "-c", hide, *map(str, arguments)]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)

    env, folder = environment(tmp_path / "home"), public_data / "mri/ljubljana/patient07"
    native = scan("2020-01-01", folder / "lesions_rigid.nii.gz", space=None)
    (tmp_path / "a.json").write_text(
        json.dumps(native | {"image": str(folder / "t2_brain_rigid.nii.gz")})
    )
    loaded = without_extra("ingest", tmp_path / "a.json")
    assert (loaded.returncode, "[imaging]" in loaded.stderr) == (0, True)
    (row,) = rows_of(without_extra("export", "scans").stdout)
    assert float(row["lesion_volume_mm3"]) > 0

    with Workspace(tmp_path / "home", Settings()) as workspace:
        workspace.database.write(registry.mark_as_demo)
        go_live(workspace, cnn_model)
        (tmp_path / "b.json").write_text(json.dumps(scan("2020-01-01", mask("a"), patient="q")))
        assert "the CNN needs torch" in without_extra("ingest", tmp_path / "b.json").stderr
        assert [row["lesion_count"] for row in table(workspace, "scans")][1] == 1

        finish(workspace)  # with the extra
        assert [(row["status"], row["note"]) for row in table(workspace, "scans")] == [
            ("done", None)
        ] * 2


@pytest.fixture(scope="module")
def service(tmp_path_factory, cnn_model):
    folder = tmp_path_factory.mktemp("scans")
    (folder / "pacs").mkdir()
    with served(
        folder, [*RANVIER, "serve"], cnn_model, {"image_folder": folder / "pacs"}
    ) as running:
        running.pacs = folder / "pacs"
        yield running


def upload(api, path):
    return api.post("/v1/images", content=path.read_bytes()).raise_for_status().json()["reference"]


def settled_scans(api, patient):
    def done():
        latest = api.get(f"/v1/patients/{patient}/predictions").json()["latest"]
        return not latest[0]["imaging_pending"]

    wait_until(done, "the scan")
    return api.get(f"/v1/patients/{patient}/scans").json()["scans"]


def test_an_uploaded_real_mask_changes_the_risk_and_has_a_picture(service, public_data):
    reference = upload(service.api, public_data / "mri/mslesseg/P18_T1_MASK.nii.gz")
    answer = service.api.post("/v1/events", json=[VISIT, scan("2020-02-01", reference)]).json()
    (found,) = settled_scans(service.api, "p")
    latest = service.api.get("/v1/patients/p/predictions").json()["latest"]

    assert [p["imaging_pending"] for p in answer["predictions"]] == [False] * 3 + [True] * 3
    assert risks_in(latest) != risks_in(answer["predictions"][3:])
    assert any(name.startswith("cnn_score") for name in found["values"])
    assert service.api.get("/v1/patients/p/scans/2020-02-01/lesions.png").content[:4] == b"\x89PNG"
    assert service.api.get("/v1/patients/p/scans/2020-02-02/lesions.png").status_code == 404


def test_an_event_from_the_network_names_only_uploads_or_the_image_folder(service, mask):
    outside = mask("a")
    shutil.copy(outside, service.pacs / "inside.nii.gz")
    (service.pacs / "link.nii.gz").symlink_to(outside)
    allowed = ["inside.nii.gz", service.pacs / "inside.nii.gz"]
    refused = [
        outside,
        "link.nii.gz",
        "../serve.log",
        "sha256:../../ranvier.db",
        f"file://{outside}",
    ]
    events = [scan(f"201{year}-01-01", name, "q") for year, name in enumerate(allowed + refused)]
    receipts = service.api.post("/v1/events", json=events).json()["events"]
    assert [receipt["fate"] for receipt in receipts] == ["stored"] * 2 + ["refused"] * 5
    assert service.api.post("/v1/score", json=events[0]).status_code == 422


def test_without_an_image_folder_no_path_is_allowed(tmp_path, mask):
    with Workspace(tmp_path / "home", Settings()) as workspace:
        (arrival,) = batch_of([scan("2020-01-01", mask("a"))]).arrivals
        refusal = ScanFileIntake.from_network(workspace, is_checked=True).take_in(arrival)
    assert "only an uploaded file" in refusal.reason


def test_an_unusable_upload_is_refused_by_cause_and_not_kept(service, public_data):
    kept = set(service.workspace.home.rglob("originals/*"))
    series = (public_data / "mri/nibabel/example4d.nii.gz").read_bytes()
    answer = service.api.post("/v1/images", content=series)
    assert (answer.status_code, "4D" in answer.json()["error"]) == (422, True)
    assert set(service.workspace.home.rglob("originals/*")) == kept


def is_being_worked_on(workspace):
    with workspace.database.read() as transaction:
        return transaction.run(text("SELECT max(claimed_us) FROM pending_scans")).scalar()


def registered_scan(public_data, reference_of):
    folder = public_data / "mri/ljubljana/patient19"
    files = [reference_of(folder / f"{name}_rigid.nii.gz") for name in ("lesions", "t2_brain")]
    return scan("2020-02-01", files[0], image=str(files[1]), space=None)


def test_a_scan_in_progress_survives_the_service_being_killed(tmp_path, public_data, cnn_model):
    with served(tmp_path, [*RANVIER, "serve"], cnn_model) as first:
        event = registered_scan(public_data, lambda path: upload(first.api, path))
        first.api.post("/v1/events", json=[VISIT, event]).raise_for_status()
        wait_until(lambda: is_being_worked_on(first.workspace), "the work to begin")
        first.process.kill()
        first.process.wait()
        assert pending_dates(first.workspace) == ["2020-02-01"]
    with served(tmp_path, [*RANVIER, "serve"]) as second:
        (found,) = settled_scans(second.api, "p")
        assert (found["status"], found["note"]) == ("done", None)
        picture = second.api.get("/v1/patients/p/scans/2020-02-01/registration.png")
        assert picture.content[:4] == b"\x89PNG"


def test_over_kafka_a_real_scan_waits_for_the_cnn_outlives_a_kill_and_gives_the_embedded_risks(
    new_cluster, postgres, public_data, cnn_model, tmp_path
):
    events = [VISIT, registered_scan(public_data, str), visit("p", "2020-03-01", 4)]
    with Workspace(tmp_path / "embedded", Settings()) as embedded:
        send_with_files(go_live(embedded, cnn_model), *events)
        before = risks_in(predictions(embedded))
        finish(embedded)
        expected = risks_in(predictions(embedded))
    assert expected != pytest.approx(before, abs=1e-3)

    cluster = new_cluster(database_url=postgres.new_database(), image_folder=str(public_data))
    go_live(cluster.workspace, cnn_model)
    cluster.start_service()
    worker = cluster.start_worker()
    cluster.produce(events[1], topic="mri")
    wait_until(lambda: is_being_worked_on(cluster.workspace), "the work to begin")
    cluster.produce(events[0], events[2])
    cluster.wait_until_drained()
    assert pending_dates(cluster.workspace) == ["2020-02-01", "2020-03-01"]
    worker.kill()

    cluster.start_imaging_service()
    cluster.start_worker()
    wait_until(lambda: not pending_dates(cluster.workspace), "the scan")
    cluster.wait_until_drained()
    assert cluster.published_risks() == pytest.approx(expected, abs=1e-4)
