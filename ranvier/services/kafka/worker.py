"""The Faust worker.

Faust joins the group, follows rebalances and gathers batches. It keeps no state: a Faust Table can
skip events on start-up, and Faust acknowledges a batch whose agent failed. So the store's positions
stand in for the group's offsets, and any unexpected error ends the process.
"""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import faust

from ranvier.schemas.errors import UnavailableError
from ranvier.services.background import keeping_up
from ranvier.services.imaging_work import POLL_S, ImagingWork
from ranvier.services.kafka.consumption import Consumption
from ranvier.services.kafka.publisher import Publisher
from ranvier.services.kafka.topics import Topics, ensure_topics
from ranvier.services.kafka.transport import store_transport
from ranvier.services.pipeline import Pipeline
from ranvier.services.remote_scorer import remote_scorer
from ranvier.services.workspace import Workspace
from ranvier.store import outbox

T = TypeVar("T")

log = logging.getLogger(__name__)

_BUNDLES_IN_HAND = 16
_GATHER_S = 0.02
_OUTBOX_POLL_S = 0.5
_TOPIC_CHECK_S = 15
_LONGEST_BACKOFF_S = 10
_LONGEST_START_S = 120
_LONGEST_STOP_S = 20


def run_worker(workspace: Workspace) -> None:
    """Consume until SIGINT or SIGTERM, and finish the batch in hand."""

    async def main() -> None:
        async with Publisher(workspace.settings) as publisher:
            await Worker(workspace, consumption, imaging, publisher).run()

    ensure_topics(workspace.settings)
    with remote_scorer(workspace) as scorer:
        pipeline = Pipeline(workspace, scorer.risks)
        consumption = Consumption(workspace, pipeline)
        imaging = ImagingWork(workspace, pipeline, scorer.scan_scores)
        consumption.resume_offsets()
        with keeping_up(workspace, pipeline):
            asyncio.run(main())


class Worker:
    def __init__(
        self,
        workspace: Workspace,
        consumption: Consumption,
        imaging: ImagingWork,
        publisher: Publisher,
    ) -> None:
        self._workspace = workspace
        self._consumption = consumption
        self._imaging = imaging
        self._publisher = publisher
        self._loop = asyncio.get_running_loop()
        self._busy = asyncio.Lock()
        self._stopping = asyncio.Event()
        self._failure: BaseException | None = None

    async def run(self) -> None:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            self._loop.add_signal_handler(signal_number, self._stopping.set)
        app = self._app()
        duties = [
            asyncio.create_task(self._ending_the_worker(duty))
            for duty in (
                self._run_faust(app),
                self._every(_OUTBOX_POLL_S, self._send_outbox),
                self._every(_TOPIC_CHECK_S, self._consumption.check_topics),
            )
        ]
        await self._stopping.wait()
        self._imaging.stopping.set()
        _exit_after(_LONGEST_STOP_S)
        async with self._busy:
            for duty in duties:
                duty.cancel()
            await app.stop()
        if failure := self._failure or app.crash_reason:
            raise failure

    async def _run_faust(self, app: faust.App) -> None:
        """Faust can stall while it starts, and would then look alive to a supervisor."""
        has_joined = asyncio.Event()

        async def on_joined(*_: object, **__: object) -> None:
            has_joined.set()

        app.on_rebalance_complete.connect(on_joined)
        joining = self._loop.call_later(_LONGEST_START_S, self._fail_unless, has_joined)
        try:
            await app.start()
            await app.wait_until_stopped()
        finally:
            joining.cancel()

    def _fail_unless(self, has_joined: asyncio.Event) -> None:
        if not has_joined.is_set():
            message = f"the worker could not join its group in {_LONGEST_START_S} s; start it again"
            self._failure = UnavailableError(message)
            self._stopping.set()

    def _app(self) -> faust.App:
        settings = self._workspace.settings
        app = faust.App(
            settings.topic_prefix,
            broker=[f"kafka://{broker}" for broker in settings.brokers],
            datadir=self._workspace.home / "worker",
            web_enabled=False,  # it would listen on every interface, without authentication
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            broker_max_poll_records=settings.batch_size,
            stream_buffer_maxsize=_BUNDLES_IN_HAND,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            broker_session_timeout=20,
            loop=self._loop,
        )
        app.transport = store_transport(self._resume_offsets)(app.conf.broker, app)
        inputs = app.topic(
            *Topics.of(settings).inputs, key_serializer="raw", value_serializer="raw"
        )
        app.agent(inputs, name="pipeline")(self._consume)
        # The work is in the store, where it outlives a rebalance. The channel only wakes the agent.
        wake_ups = app.channel()
        app.agent(wake_ups, name="imaging")(self._work_on_scans)

        async def wake(_: faust.App) -> None:
            if wake_ups.empty():
                await wake_ups.send(value=None)

        app.timer(POLL_S)(wake)
        return app

    async def _work_on_scans(self, wake_ups: Any) -> None:
        """This never takes the pipeline agent's lock, so visits flow while scans are processed."""
        async for _ in wake_ups:
            while await asyncio.to_thread(self._imaging.step_and_log):
                pass

    async def _consume(self, stream: Any) -> None:
        batches = stream.noack().noack_take(_BUNDLES_IN_HAND, within=_GATHER_S)
        await self._ending_the_worker(self._apply(batches))

    async def _apply(self, batches: AsyncIterator[list[Any]]) -> None:
        size = self._workspace.settings.batch_size
        async for events in batches:
            records = [record for event in events for record in event.message.value]
            for start in range(0, len(records), size):
                async with self._busy:
                    await self._patiently(self._consumption.apply, records[start : start + size])
                    await self._patiently(self._send_outbox)
            for event in events:
                event.ack()  # only so that Kafka's own tools can show the group's lag

    async def _resume_offsets(self) -> Mapping[tuple[str, int], int]:
        return await self._patiently(self._consumption.resume_offsets)

    def _send_outbox(self) -> None:
        def send(outgoing: outbox.Outgoing) -> None:
            asyncio.run_coroutine_threadsafe(self._publisher.send(outgoing), self._loop).result()

        database = self._workspace.database
        with database.read() as transaction:  # an idle worker should not take SQLite's write lock
            has_messages = outbox.count(transaction) > 0
        while has_messages and database.write(lambda tx: outbox.send_oldest(tx, send)):
            pass

    async def _every(self, seconds: float, duty: Callable[[], None]) -> None:
        while True:
            await asyncio.sleep(seconds)
            async with self._busy:
                await self._patiently(duty)

    async def _patiently(self, work: Callable[..., T], *arguments: object) -> T:
        """Run blocking work off the event loop, and wait out any outage."""
        backoff_s = 0.1
        while not self._stopping.is_set():
            try:
                return await asyncio.to_thread(work, *arguments)
            except UnavailableError as outage:
                log.warning("%s; trying again in %.1f s", outage, backoff_s)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), backoff_s)
            backoff_s = min(2 * backoff_s, _LONGEST_BACKOFF_S)
        raise asyncio.CancelledError

    async def _ending_the_worker(self, duty: Awaitable[object]) -> None:
        """No duty ends by itself, so when one does, for any reason, the worker stops."""
        try:
            await duty
        except Exception as error:
            self._failure = self._failure or error
        finally:
            self._stopping.set()


def _exit_after(seconds: float) -> None:
    """After a crash, Faust's threads can keep the process alive. An unfinished batch rolls back."""
    timer = threading.Timer(seconds, os._exit, [1])
    timer.daemon = True
    timer.start()
