"""Predictions and refusals to the output topics.

An event gives about seven predictions, so this fills aiokafka's record batches directly: sending
each message on its own would cost more than the rest of the pipeline.
"""

import asyncio
from collections.abc import Iterable

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2

from ranvier.schemas.errors import UnavailableError
from ranvier.schemas.predictions import predictions_of
from ranvier.schemas.settings import Settings
from ranvier.services.kafka.topics import Topics
from ranvier.store.outbox import Outgoing

Message = tuple[bytes, bytes]

_encode = msgspec.json.Encoder().encode
_BATCH_BYTES = 900_000  # brokers take 1 MB by default
_DELIVERY_TIMEOUT_S = 30


class Publisher:
    def __init__(self, settings: Settings) -> None:
        self._topics = Topics.of(settings)
        self._producer = AIOKafkaProducer(
            bootstrap_servers=settings.brokers, enable_idempotence=True, max_batch_size=_BATCH_BYTES
        )

    async def __aenter__(self) -> "Publisher":
        await self._producer.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._producer.stop()

    async def send(self, outgoing: Outgoing) -> None:
        """Return once every in-sync replica has every message."""
        predictions = [
            (forecast.patient.encode(), [_encode(p) for p in predictions_of([forecast])])
            for forecast in outgoing.forecasts
        ]
        refusals = [(r.place.encode(), [_encode(r.as_text())]) for r in outgoing.refusals]
        try:
            async with asyncio.timeout(_DELIVERY_TIMEOUT_S):
                await self._send(self._topics.predictions, predictions)
                await self._send(self._topics.rejected, refusals)
        except (KafkaError, TimeoutError) as error:
            raise UnavailableError(f"Kafka did not take the outgoing messages: {error!r}") from None

    async def _send(self, topic: str, keyed_values: list[tuple[bytes, list[bytes]]]) -> None:
        if not keyed_values:
            return
        partitions = len(await self._producer.partitions_for(topic))
        by_partition: dict[int, list[Message]] = {}
        for key, values in keyed_values:
            partition = (murmur2(key) & 0x7FFFFFFF) % partitions  # as Kafka's own producers do
            by_partition.setdefault(partition, []).extend([(key, value) for value in values])
        await asyncio.gather(*(self._send_to(topic, *each) for each in by_partition.items()))

    async def _send_to(self, topic: str, partition: int, messages: Iterable[Message]) -> None:
        batch = self._producer.create_batch()
        for key, value in messages:
            while batch.append(key=key, value=value, timestamp=None) is None:
                await (await self._producer.send_batch(batch, topic, partition=partition))
                batch = self._producer.create_batch()
        await (await self._producer.send_batch(batch, topic, partition=partition))
