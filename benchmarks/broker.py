"""The benchmark's own Kafka clients, whose CPU is not counted."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from tests.servers import wait_until


class Broker:
    def __init__(self, address: str) -> None:
        self.address = address
        self._consumer = KafkaConsumer(bootstrap_servers=address, allow_auto_create_topics=False)

    def close(self) -> None:
        self._consumer.close()

    def create(self, topics: list[str], partitions: int) -> None:
        options = {"num_partitions": partitions, "replication_factor": 1}
        with closing(KafkaAdminClient(bootstrap_servers=self.address)) as admin:
            admin.create_topics(dict.fromkeys(topics, options))
            admin.wait_for_topics(topics)

    def send(self, records: Iterable[tuple[str, str, object]]) -> None:
        """Send each (topic, patient, value) in one burst, so the producer sets nobody's pace."""
        producer = KafkaProducer(
            bootstrap_servers=self.address, acks="all", batch_size=900_000, linger_ms=30_000
        )
        with closing(producer):
            deliveries = [
                producer.send(topic, msgspec.json.encode(value), patient.encode())
                for topic, patient, value in records
            ]
            producer.flush()
            for delivery in deliveries:
                delivery.get()

    def count(self, topic: str) -> int:
        return sum(self._consumer.end_offsets(self._partitions(topic)).values())

    def read(self, topic: str) -> list[Any]:
        """Every value in the topic, each patient's in order."""
        partitions, count, values = self._partitions(topic), self.count(topic), []
        self._consumer.assign(partitions)
        self._consumer.seek_to_beginning(*partitions)

        def has_read_all() -> bool:
            for records in self._consumer.poll(timeout_ms=500, max_records=count + 1).values():
                values.extend(msgspec.json.decode(record.value) for record in records)
            return len(values) >= count

        wait_until(has_read_all, f"the records of {topic}")
        return values

    def _partitions(self, topic: str) -> list[TopicPartition]:
        return [TopicPartition(topic, n) for n in self._consumer.partitions_for_topic(topic)]
