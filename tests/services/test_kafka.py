"""The cluster path, on a real broker, with real worker and scorer processes."""

import json
import random
from contextlib import closing

import httpx
import msgspec
import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from sqlalchemy import text

from ranvier.schemas.settings import Settings
from ranvier.services.kafka.consumption import Consumption
from ranvier.services.kafka.records import Record
from ranvier.services.kafka.topics import ensure_topics
from ranvier.services.pipeline import Pipeline
from ranvier.services.workspace import Workspace
from ranvier.simulation.cohort import simulate
from tests.deployments import risks_in
from tests.servers import ROOT, wait_until
from tests.workspaces import environment, go_live, ranvier, rows_of, send, table, visit


def edss_in(workspace):
    return {(row["patient"], row["date"]): row["edss"] for row in table(workspace, "visits")}


@pytest.fixture
def admin(kafka):
    with closing(KafkaAdminClient(bootstrap_servers=kafka)) as client:
        yield client


def test_a_real_clinic_file_gets_the_same_risks_embedded_and_over_kafka(
    new_cluster, postgres, public_data, tmp_path
):
    load = [
        public_data / "clinical/msoutcomes_visits.csv",
        "--map",
        ROOT / "examples/msoutcomes.toml",
    ]
    embedded = environment(tmp_path / "embedded")
    ranvier(embedded, "ingest", *load)
    ranvier(embedded, "train", "--no-report")
    expected = ranvier(embedded, "export", "predictions").stdout

    cluster = new_cluster(database_url=postgres.new_database(), topic_prefix="ranvier")
    ranvier(cluster.env, "models", "import", *tmp_path.glob("embedded/models/*.safetensors"))
    cluster.start_service()
    cluster.start_worker()
    assert "912 queued" in ranvier(cluster.env, "ingest", *load).stdout

    assert ranvier(cluster.env, "export", "predictions").stdout == expected
    cluster.wait_until_drained()
    assert cluster.published_risks() == risks_in(rows_of(expected))
    assert len(cluster.published_risks()) > 4000
    assert {message["cause"] for message in cluster.read("predictions")} == {"backfill"}


def test_requests_and_raw_records_flow_through_and_bad_ones_are_refused_alone(
    new_cluster, simulated_model
):
    cluster = new_cluster(topic_partitions=1)
    go_live(cluster.workspace, simulated_model)
    worker = cluster.start_worker()
    cluster.produce(
        visit("secret-a", "2020-01-01", 2),
        b"not json, secret-b",
        visit("secret-c", "2020-01-01", 3.3),
        *(visit("secret-a", "2020-06-01", edss) for edss in (6, 1, 4.5, 3)),
    )
    wait_until(lambda: "cannot be reached" in cluster.worker_log.read_text(), "a scorer outage")
    assert cluster.lag() == 7

    cluster.start_service()
    token = ranvier(cluster.env, "token", "create", "--role", "ingest").stdout.strip()
    scan = {"type": "mri", "patient": "secret-a", "date": "2020-07-01", "new_lesions": 2}
    answer = httpx.post(
        f"http://127.0.0.1:{cluster.settings.port}/v1/events",
        json=[scan, visit("secret-d", "2020-13-01")],
        headers={"Authorization": f"Bearer {token}"},
        trust_env=False,
        timeout=30,
    )
    assert answer.status_code == 202
    assert [receipt["fate"] for receipt in answer.json()["events"]] == ["queued", "refused"]
    cluster.wait_until_drained()

    assert cluster.read("mri") == [scan]
    assert edss_in(cluster.workspace) == {
        ("secret-a", "2020-01-01"): 2,
        ("secret-a", "2020-06-01"): 3,
    }
    assert cluster.published_risks() == risks_in(table(cluster.workspace, "predictions"))
    assert {key[1] for key in cluster.published_risks()} == {
        "2020-01-01",
        "2020-06-01",
        "2020-07-01",
    }
    rejected = {row["place"]: row["reason"] for row in table(cluster.workspace, "rejected")}
    assert rejected == {message["place"]: message["reason"] for message in cluster.read("rejected")}
    assert len(rejected) == 3
    assert "not valid JSON" in rejected[f"{cluster.topic('visits')} partition 0 offset 1"]
    assert "EDSS 3.3" in rejected[f"{cluster.topic('visits')} partition 0 offset 2"]

    worker.terminate()
    assert worker.wait(30) == 0
    assert "secret" not in cluster.worker_log.read_text()
    assert "worker on" not in ranvier(cluster.env, "token", "list").stdout


def test_killing_one_of_two_workers_mid_stream_loses_and_repeats_nothing(
    new_cluster, postgres, simulated_model, tmp_path
):
    events = [event for record in simulate(150, seed=5) for event in record]
    with Workspace(tmp_path / "clean", Settings()) as clean:
        send(go_live(clean, simulated_model), *events)
        expected = risks_in(table(clean, "predictions"))

    cluster = new_cluster(database_url=postgres.new_database(), batch_size=20)
    go_live(cluster.workspace, simulated_model)
    cluster.start_service()
    doomed, _ = cluster.start_worker(), cluster.start_worker()
    wait_until(lambda: cluster.worker_log.read_text().count("consuming 6 ") >= 2, "two workers")
    random.Random(0).shuffle(events)
    for start in range(0, len(events), 200):
        cluster.produce(*events[start : start + 200])
    assert cluster.lag() > 0
    doomed.kill()
    cluster.wait_until_drained()

    assert risks_in(table(cluster.workspace, "predictions")) == expected
    assert cluster.published_risks() == expected
    with cluster.workspace.database.read() as transaction:
        assert transaction.run(text("SELECT count(*) FROM events")).scalar() == len(events)


def test_a_store_that_is_behind_the_group_catches_up_from_its_own_position(new_cluster, admin):
    cluster = new_cluster(topic_partitions=1)
    cluster.produce(visit("a", "2020-01-01", 2), visit("b", "2020-01-01", 3))
    first = cluster.start_worker()
    cluster.wait_until_drained()
    group = cluster.settings.topic_prefix
    wait_until(lambda: 2 in committed_offsets(admin, group), "the group's own offset")
    first.terminate()
    first.wait(30)

    def restore_older_backup(transaction):
        transaction.run(text("DELETE FROM events WHERE patient = 'b'"))
        transaction.run(text("UPDATE positions SET next_offset = 1"))

    cluster.workspace.database.write(restore_older_backup)
    cluster.start_worker()
    cluster.wait_until_drained()
    assert edss_in(cluster.workspace) == {("a", "2020-01-01"): 2, ("b", "2020-01-01"): 3}


def committed_offsets(admin, group):
    return [committed.offset for committed in admin.list_group_offsets(group)[group].values()]


def deliver(cluster, events_by_offset):
    consumption = Consumption(cluster.workspace, Pipeline(cluster.workspace))
    consumption.resume_offsets()
    consumption.apply(
        [
            Record(cluster.topic("visits"), 0, offset, 0, msgspec.json.encode(event), [])
            for offset, event in events_by_offset.items()
        ]
    )


def test_records_that_faust_dropped_are_read_again_and_repeats_are_skipped(new_cluster):
    cluster = new_cluster(topic_partitions=1)
    visits = [visit(patient, "2020-01-01", 2) for patient in "abcd"]
    cluster.produce(*visits)
    deliver(cluster, {0: visits[0]})
    deliver(cluster, {0: visit("repeat", "2020-01-01", 2), 2: visits[2]})
    assert [patient for patient, _ in edss_in(cluster.workspace)] == ["a", "b", "c"]
    assert cluster.lag() == 1


def test_the_gaps_left_by_a_transactional_producer_are_not_a_loss(new_cluster, kafka):
    cluster = new_cluster(topic_partitions=1)
    with closing(KafkaProducer(bootstrap_servers=kafka, transactional_id="ehr")) as producer:
        producer.init_transactions()
        for patient in "abc":
            producer.begin_transaction()
            producer.send(
                cluster.topic("visits"), json.dumps(visit(patient, "2020-01", 2)).encode()
            )
            producer.commit_transaction()
    cluster.start_worker()
    wait_until(lambda: len(edss_in(cluster.workspace)) == 3, "three visits")


def test_a_worker_stops_when_retention_has_passed_its_position(new_cluster, admin):
    cluster = new_cluster(topic_partitions=1)
    visits = [visit(patient, "2020-01-01", 2) for patient in "abc"]
    cluster.produce(*visits)
    deliver(cluster, {0: visits[0]})
    admin.delete_records({TopicPartition(cluster.topic("visits"), 0): 2})

    assert "no longer holds offset 1" in ranvier(cluster.env, "worker", status=1).stderr
    ranvier(cluster.env, "topics", status=1)
    assert "1 waiting" in ranvier(cluster.env, "topics", "--accept-loss").stdout


def test_records_that_expired_before_any_was_applied_are_a_loss_too(new_cluster, admin):
    cluster = new_cluster(topic_partitions=1)
    cluster.produce(visit("a", "2020-01-01", 2), visit("b", "2020-01-01", 2))
    admin.delete_records({TopicPartition(cluster.topic("visits"), 0): 1})
    assert "no longer holds offset 0" in ranvier(cluster.env, "topics", status=1).stderr


def test_every_compression_is_read_by_the_worker_and_across_a_gap(new_cluster):
    def produce_in_every_codec(patient):
        for codec in ("gzip", "snappy", "lz4", "zstd"):
            visits = [visit(f"{patient} {codec}", f"20{year:02}-01-01", 2) for year in range(20)]
            cluster.produce(*visits, codec=codec)
        return visits[-1]

    cluster = new_cluster(topic_partitions=1)
    deliver(cluster, {79: produce_in_every_codec("gap")})
    produce_in_every_codec("worker")
    cluster.start_worker()
    cluster.wait_until_drained()
    assert len(edss_in(cluster.workspace)) == 160


@pytest.mark.parametrize("damage", ["DELETE FROM tokens", "DROP TABLE forecasts"])
def test_a_worker_exits_on_an_error_that_waiting_would_not_cure(
    new_cluster, simulated_model, damage
):
    cluster = new_cluster(topic_partitions=1)
    go_live(cluster.workspace, simulated_model)
    cluster.start_service()
    worker = cluster.start_worker()
    wait_until(lambda: "consuming" in cluster.worker_log.read_text(), "the worker")
    cluster.workspace.database.write(lambda transaction: transaction.run(text(damage)))
    cluster.produce(visit("secret", "2020-01-01", 2))
    assert (worker.wait(60), cluster.lag()) == (1, 1)
    assert "secret" not in cluster.worker_log.read_text()


def test_a_recreated_topic_is_read_from_its_start(new_cluster, admin):
    cluster = new_cluster(topic_partitions=1)
    deliver_first = visit("a", "2020-01-01", 2)
    cluster.produce(deliver_first)
    deliver(cluster, {0: deliver_first})
    admin.delete_topics([cluster.topic("visits")])
    wait_until(lambda: ensure_topics(cluster.settings), "the topic to be created again")

    cluster.produce(visit("b", "2020-01-01", 2))
    deliver(cluster, {0: visit("b", "2020-01-01", 2)})
    assert [patient for patient, _ in edss_in(cluster.workspace)] == ["a", "b"]


def test_a_compacted_topic_is_refused(kafka, admin, tmp_path):
    options = {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}
    admin.create_topics({"compacted.visits": options}, wait_for_metadata=True)
    env = environment(tmp_path, kafka_brokers=kafka, topic_prefix="compacted")
    assert "compacted.visits is compacted" in ranvier(env, "topics", status=1).stderr
