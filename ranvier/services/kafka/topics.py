"""Ranvier's topics: their names, their creation and their state."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple, Self

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import KafkaError, TopicAlreadyExistsError

from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.schemas.settings import Settings

# Long enough for a worker that was down for a holiday, or a month-old backup, to catch up.
RETENTION_DAYS = 35
CONNECT_TIMEOUT_MS = 10_000


class Topics(NamedTuple):
    visits: str
    mri: str
    predictions: str
    rejected: str

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(*(f"{settings.topic_prefix}.{name}" for name in cls._fields))

    @property
    def inputs(self) -> tuple[str, str]:
        return self.visits, self.mri


class Log(NamedTuple):
    """The records that one partition holds."""

    topic: str
    partition: int
    topic_id: str
    first_offset: int
    end_offset: int


@contextmanager
def reaching_kafka(settings: Settings) -> Iterator[None]:
    if not settings.brokers:
        raise RanvierError(
            "no Kafka broker is configured (set kafka_brokers in ranvier.toml, or "
            "RANVIER_KAFKA_BROKERS, to its host:port)"
        )
    try:
        yield
    except (KafkaError, OSError, ValueError) as error:
        raise UnavailableError(
            f"Kafka at {settings.kafka_brokers} cannot be used: {error}"
        ) from None


def ensure_topics(settings: Settings) -> list[str]:
    """Create the topics that are missing and name them. Refuse a topic that would lose records."""
    topics = Topics.of(settings)
    with _admin(settings) as admin:
        existing = set(admin.list_topics())
        missing = [topic for topic in topics if topic not in existing]
        if missing:
            options = _topic_options(settings, len(admin.describe_cluster()["brokers"]))
            for topic in missing:
                with suppress(TopicAlreadyExistsError):  # another process is starting too
                    admin.create_topics({topic: options})
            admin.wait_for_topics(missing)
        resources = [
            ConfigResource("topic", t, ["cleanup.policy"]) for t in topics if t in existing
        ]
        configs = admin.describe_configs(resources, config_filter="all") if resources else {}
    for topic, config in configs.get("topic", {}).items():
        if "compact" in config["cleanup.policy"]["value"]:
            raise RanvierError(
                f"{topic} is compacted, which would keep only each patient's last record "
                "(set its cleanup.policy to delete)"
            )
    return missing


def describe_logs(settings: Settings) -> dict[tuple[str, int], Log]:
    """Every partition of every topic."""
    with _admin(settings) as admin:
        ids = {
            TopicPartition(topic["name"], partition["partition_index"]): str(topic["topic_id"])
            for topic in admin.describe_topics(list(Topics.of(settings)))
            for partition in topic["partitions"]
        }
        first, end = (
            admin.list_partition_offsets(dict.fromkeys(ids, spec))
            for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
    return {
        (at.topic, at.partition): Log(
            at.topic, at.partition, topic_id, first[at].offset, end[at].offset
        )
        for at, topic_id in sorted(ids.items())
    }


@contextmanager
def _admin(settings: Settings) -> Iterator[KafkaAdminClient]:
    with reaching_kafka(settings):
        admin = KafkaAdminClient(
            bootstrap_servers=settings.brokers, bootstrap_timeout_ms=CONNECT_TIMEOUT_MS
        )
        with closing(admin):
            yield admin


def _topic_options(settings: Settings, brokers: int) -> dict[str, object]:
    replicas = min(3, brokers)
    return {
        "num_partitions": settings.topic_partitions,
        "replication_factor": replicas,
        "configs": {
            "cleanup.policy": "delete",
            "min.insync.replicas": str(min(2, replicas)),
            "retention.ms": str(RETENTION_DAYS * 86_400_000),
            "unclean.leader.election.enable": "false",
        },
    }
