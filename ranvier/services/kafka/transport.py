"""Faust's Kafka driver, with two of its public methods overridden."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from ranvier.services.kafka.records import Record

log = logging.getLogger(__name__)


def store_transport(
    offsets: Callable[[], Awaitable[Mapping[tuple[str, int], int]]],
) -> type[driver.Transport]:
    """A transport that starts from `offsets`, and whose messages each hold a list of `Record`."""

    class StoreConsumer(driver.Consumer):
        logger = logging.getLogger("faust.consumer")  # or Faust's lines would pass as our own

        async def seek_to_committed(self) -> Mapping[TP, int]:
            """Faust calls this after each rebalance. What the store committed is what counts."""
            stored = await offsets()
            assigned = {partition: stored[partition] for partition in self.assignment()}
            for partition, offset in assigned.items():
                await self.seek(partition, offset)
            log.info("consuming %d partitions", len(assigned))
            return assigned

        async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
            """One message for each partition of a fetch.

            Faust starts two asyncio tasks for every message, which costs more than storing it.
            """
            fetched: dict[TP, list[Message]] = {}
            async for partition, message in super().getmany(timeout):
                fetched.setdefault(partition, []).append(message)
            for partition, messages in fetched.items():
                if not self.flow_active:  # a rebalance, after which they are read again
                    return
                bundle: Any = messages[-1]
                bundle.value = [_record(message) for message in messages]
                yield partition, bundle

    class StoreTransport(driver.Transport):
        Consumer = StoreConsumer

    return StoreTransport


def _record(m: Any) -> Record:
    return Record(m.topic, m.partition, m.offset, round(m.timestamp * 1e6), m.value, m.headers)
