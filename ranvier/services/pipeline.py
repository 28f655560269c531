"""The one path that every event takes, whether from a file, a request or a topic.

A batch is one transaction:

1. Advance the Kafka positions, if they are still where the batch began.
2. Decide, against the stored versions, what becomes of each event.
3. Lock the patients touched and all who are merged with them.
4. Store the new versions.
5. Rebuild those patients' timelines, and score the landmarks from the first day that changed.
6. Store the forecasts that differ from the current ones, the refusals and the outgoing messages.

Step 5 starts from the stored events and never from earlier results, which is why order, repeats
and batch sizes leave no trace. A promotion waits for running batches, so the models read in step 5
are still live at the commit.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ranvier.clinical.merges import MergeGroups
from ranvier.clinical.series import FIRST_DAY, LAST_DAY, days_of, patients_of
from ranvier.feeds.batches import Batch
from ranvier.models.model import Model
from ranvier.monitoring import metrics
from ranvier.schemas.intake import Fate, Notice
from ranvier.schemas.predictions import Cause, Forecast
from ranvier.schemas.records import Position
from ranvier.services import notices
from ranvier.services.forecasting import Scorer, differences, estimate
from ranvier.services.histories import load_timelines
from ranvier.services.recording import Change, record
from ranvier.services.workspace import Workspace
from ranvier.store import forecasts, outbox, patients, positions, registry, reports
from ranvier.store.database import Transaction

_PATIENTS_PER_RESCORE = 100


@dataclass(slots=True)
class Result:
    fates: list[Fate] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class Pipeline:
    def __init__(self, workspace: Workspace, scorer: Scorer = Model.predict) -> None:
        self._workspace = workspace
        self._scorer = scorer

    def apply(self, batch: Batch, moves: Sequence[tuple[Position, Position]] = ()) -> Result:
        """Store and score a batch. When this returns, the result is durable."""
        with metrics.BATCH_SECONDS.time():
            result = self._workspace.database.write(partial(self._apply, batch, moves))
        _count(result, refused=len(batch.refusals))
        return result

    def rescore(self) -> Iterator[int]:
        """Bring every patient up to the live models, yielding how many each step covered.

        Each patient's row says which promotion they were scored under, so an interrupted rescore
        carries on where it stopped.
        """
        database, after = self._workspace.database, ""
        while True:
            with database.read() as transaction:
                promotion = registry.live(transaction).promotion
                page = patients.page_after(transaction, after, _PATIENTS_PER_RESCORE, promotion)
            if not page:
                return
            _count(database.write(partial(self._rescore, page)))
            after = page[-1]
            yield len(page)

    def _apply(
        self, batch: Batch, moves: Sequence[tuple[Position, Position]], transaction: Transaction
    ) -> Result:
        positions.advance(transaction, moves)
        fates, noticed, change = record(transaction, batch.arrivals)
        issued, conflicts = self._reissue(transaction, change) if change else ([], [])
        result = Result(fates, issued, list(dict.fromkeys([*batch.notices, *noticed, *conflicts])))
        reports.add_refusals(transaction, batch.refusals)
        reports.add_notices(transaction, result.notices)
        self._publish(transaction, outbox.Outgoing(issued, batch.refusals))
        return result

    def _rescore(self, page: list[str], transaction: Transaction) -> Result:
        locked = patients.lock_groups(transaction, page)
        issued, _ = self._reissue(transaction, Change(locked, MergeGroups(locked.links)))
        self._publish(transaction, outbox.Outgoing(issued, []))
        return Result(forecasts=issued)

    def _reissue(
        self, transaction: Transaction, change: Change
    ) -> tuple[list[Forecast], list[Notice]]:
        live, (promotions, _, sequence) = registry.live(transaction), change.locked
        behind = [patient for patient, number in promotions.items() if number < live.promotion]
        first_days = change.first_days | dict.fromkeys(behind, FIRST_DAY)

        timelines = load_timelines(transaction, change.groups, first_days)
        landmarks = timelines.landmarks
        since = np.array([first_days[patient] for patient in timelines.patients], np.int64)
        affected = landmarks[days_of(landmarks) >= since[patients_of(landmarks)]]
        now = estimate(self._workspace.live_models(live), timelines, affected, self._scorer)

        before = {
            (f.patient, f.day): f.estimates for f in forecasts.current(transaction, first_days)
        }
        issued = [
            Forecast(patient, day, sequence, _cause(change, patient, day), estimates)
            for (patient, day), estimates in differences(before, now).items()
        ]
        forecasts.add(transaction, issued)
        patients.mark_scored(transaction, promotions, sequence, live.promotion)
        return issued, list(notices.about_conflicts(timelines, change.first_days))

    def _publish(self, transaction: Transaction, outgoing: outbox.Outgoing) -> None:
        if self._workspace.settings.brokers:
            outbox.add(transaction, outgoing)


def _cause(change: Change, patient: str, day: int) -> Cause:
    if day < change.first_days.get(patient, LAST_DAY):
        return "rescore"
    return "live" if patient in change.live else "backfill"


def _count(result: Result, refused: int = 0) -> None:
    for fate, count in (Counter(result.fates) + Counter({Fate.REFUSED: refused})).items():
        metrics.EVENTS.labels(fate.value).inc(count)
    for notice in result.notices:
        metrics.NOTICES.labels(notice.kind).inc()
    causes: Counter[str] = Counter()
    for forecast in result.forecasts:
        causes[forecast.cause] += len(forecast.estimates)
    for cause, count in causes.items():
        metrics.PREDICTIONS.labels(cause).inc(count)
