"""Valid events to the input topics."""

from collections.abc import Iterable

from kafka import KafkaProducer

from ranvier.schemas.events import Mri
from ranvier.schemas.intake import Arrival
from ranvier.schemas.settings import Settings
from ranvier.services.kafka import records
from ranvier.services.kafka.topics import CONNECT_TIMEOUT_MS, Topics, ensure_topics, reaching_kafka

_DELIVERY_TIMEOUT_S = 30


class EventProducer:
    def __init__(self, settings: Settings) -> None:
        ensure_topics(settings)
        self._settings = settings
        self._topics = Topics.of(settings)
        with reaching_kafka(settings):
            self._producer = KafkaProducer(
                bootstrap_servers=settings.brokers,
                acks="all",
                enable_idempotence=True,
                allow_auto_create_topics=False,
                batch_size=256 * 1024,
                max_block_ms=CONNECT_TIMEOUT_MS,
                request_timeout_ms=CONNECT_TIMEOUT_MS,
                delivery_timeout_ms=_DELIVERY_TIMEOUT_S * 1000,
            )

    def close(self) -> None:
        self._producer.close(timeout=1)  # `send` has already waited for all that it promised

    def send(self, arrivals: Iterable[Arrival]) -> dict[tuple[str, int], int]:
        """Wait until every in-sync replica has the events. Gives each partition's last offset."""
        with reaching_kafka(self._settings):
            deliveries = []
            for arrival in arrivals:
                topic = self._topics.mri if isinstance(arrival.event, Mri) else self._topics.visits
                key, value, headers = records.encode(arrival)
                deliveries.append(self._producer.send(topic, value, key, headers))
            delivered = [delivery.get(timeout=_DELIVERY_TIMEOUT_S + 5) for delivery in deliveries]
        return {(record.topic, record.partition): record.offset for record in delivered}
