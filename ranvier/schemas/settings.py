"""A workspace's settings. Each is a key of `ranvier.toml` and a `RANVIER_*` variable."""

from typing import Annotated

from msgspec import Meta, Struct


def _about(sentence: str, low: int | None = None, high: int | None = None) -> Meta:
    return Meta(description=sentence, ge=low, le=high)


def _url(sentence: str) -> Meta:
    pattern = r"^(https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[!-~]*)?)?$"
    return Meta(description=sentence, pattern=pattern)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    database_url: Annotated[
        str,
        _about("PostgreSQL, as postgresql://user@host/name. Empty means SQLite in the workspace."),
    ] = ""
    host: Annotated[str, _about("The address that `ranvier serve` listens on.")] = "127.0.0.1"
    port: Annotated[int, _about("The port of `ranvier serve`.", low=0, high=65535)] = 3000
    batch_size: Annotated[
        int, _about("The most events in one transaction.", low=1, high=20_000)
    ] = 2000
    kafka_brokers: Annotated[
        str, _about("Brokers as host:port, separated by commas. Empty means no Kafka: embedded.")
    ] = ""
    topic_prefix: Annotated[
        str,
        Meta(
            description="The start of each topic's name, and the workers' consumer group.",
            pattern=r"^[A-Za-z0-9._-]{1,200}$",
        ),
    ] = "ranvier"
    topic_partitions: Annotated[
        int, _about("Partitions of a new topic, and so the most workers.", low=1, high=1000)
    ] = 6
    scorer_url: Annotated[
        str, _url("Where workers find `ranvier serve`. Empty means `port` on this machine.")
    ] = ""
    imaging_url: Annotated[
        str,
        _url("Where workers find `ranvier serve --imaging`. Empty means the port after `port`."),
    ] = ""
    image_folder: Annotated[
        str, _about("A folder whose files an event from the network may name. Empty means none.")
    ] = ""

    @property
    def brokers(self) -> list[str]:
        return self.kafka_brokers.replace(",", " ").split()
