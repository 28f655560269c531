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
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ranvier.clinical.series import FIRST_DAY, LAST_DAY, Ints, days_of, patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.feeds.batches import Batch
from ranvier.models.model import Model
from ranvier.monitoring import metrics
from ranvier.schemas.intake import Fate, Notice, Refusal
from ranvier.schemas.predictions import Cause, Forecast
from ranvier.schemas.records import Position
from ranvier.services import notices
from ranvier.services.forecasting import Landmark, Scorer, differences, estimate, mark_pending
from ranvier.services.histories import load_histories
from ranvier.services.recording import Change, record
from ranvier.services.workspace import Workspace, cnns_of
from ranvier.store import forecasts, imaging, outbox, patients, positions, registry, reports
from ranvier.store.database import Transaction
from ranvier.store.imaging import PendingScan

_PATIENTS_PER_RESCORE = 100


@dataclass(slots=True)
class Result:
    fates: list[Fate] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


class Pipeline:
    def __init__(self, workspace: Workspace, scorer: Scorer = Model.predict) -> None:
        self._workspace = workspace
        self._scorer = scorer

    def apply(self, batch: Batch, moves: Sequence[tuple[Position, Position]] = ()) -> Result:
        """Store and score a batch. When this returns, the result is durable."""
        with metrics.BATCH_SECONDS.time():
            result = self._workspace.database.write(partial(self._apply, batch, moves))
        _count(result)
        return result

    def rescore(self, patients_per_step: int = _PATIENTS_PER_RESCORE) -> Iterator[int]:
        """Bring every patient up to the live models, yielding how many each step covered.

        Each patient's row says which promotion they were scored under, so an interrupted rescore
        carries on where it stopped.
        """
        database, after = self._workspace.database, ""
        while True:
            with database.read() as transaction:
                promotion = registry.live(transaction).promotion
                page = patients.page_after(transaction, after, patients_per_step, promotion)
            if not page:
                return
            _count(database.write(partial(self._rescore, page)))
            after = page[-1]
            yield len(page)

    def settle_scans(self, claimed: list[str]) -> None:
        """Reissue these patients' predictions with the imaging results that are now cached."""
        _count(self._workspace.database.write(partial(self._settle_scans, claimed)))

    def _apply(
        self, batch: Batch, moves: Sequence[tuple[Position, Position]], transaction: Transaction
    ) -> Result:
        positions.advance(transaction, moves)
        fates, noticed, change = record(transaction, batch.arrivals)
        result = Result(fates, notices=[*batch.notices, *noticed], refusals=list(batch.refusals))
        if change:
            self._reissue(transaction, change, result)
        return self._report(transaction, result)

    def _rescore(self, page: list[str], transaction: Transaction) -> Result:
        self._reissue(transaction, Change.locking(transaction, page), result := Result())
        return self._report(transaction, Result(forecasts=result.forecasts))

    def _settle_scans(self, claimed: list[str], transaction: Transaction) -> Result:
        change = Change.locking(transaction, claimed)
        for patient, day, is_live in imaging.pending_of(transaction, claimed):
            change.touch(patient, day, is_live)
            change.scans.add((patient, day))
        still_pending = self._reissue(transaction, change, result := Result())
        imaging.remove_pending(transaction, change.scans - still_pending)
        return self._report(transaction, result)

    def _reissue(self, transaction: Transaction, change: Change, result: Result) -> set[Landmark]:
        """Add the new forecasts to `result`, and give the scans that wait for imaging work."""
        live, (promotions, _, sequence) = registry.live(transaction), change.locked
        models = self._workspace.live_models(live)
        behind = [patient for patient, number in promotions.items() if number < live.promotion]
        first_days = change.first_days | dict.fromkeys(behind, FIRST_DAY)

        timelines, scans = load_histories(transaction, change.groups, first_days, cnns_of(models))
        now = estimate(models, timelines, _landmarks_from(timelines, first_days), self._scorer)
        pending = {(scan.patient, scan.day) for scan in scans if scan.missing}
        mark_pending(now, pending)
        imaging.add_pending(transaction, (PendingScan(*at, at[0] in change.live) for at in pending))

        current = forecasts.current(transaction, first_days)
        changed = differences({(f.patient, f.day): f.estimates for f in current}, now)
        result.forecasts = [
            Forecast(patient, day, sequence, _cause(change, patient, day), estimates)
            for (patient, day), estimates in changed.items()
        ]
        forecasts.add(transaction, result.forecasts)
        patients.mark_scored(transaction, promotions, sequence, live.promotion)

        result.notices += notices.about_conflicts(timelines, change.first_days)
        fresh = [scan for scan in scans if (scan.patient, scan.day) in change.scans]
        result.notices += notices.about_scans(fresh)
        result.refusals += notices.refused_scans(fresh)
        return pending

    def _report(self, transaction: Transaction, result: Result) -> Result:
        result.notices = list(dict.fromkeys(result.notices))
        reports.add_refusals(transaction, result.refusals)
        reports.add_notices(transaction, result.notices)
        if self._workspace.settings.brokers:
            outbox.add(transaction, outbox.Outgoing(result.forecasts, result.refusals))
        return result


def _landmarks_from(timelines: Timelines, first_days: Mapping[str, int]) -> Ints:
    landmarks = timelines.landmarks
    since = np.array([first_days[patient] for patient in timelines.patients], np.int64)
    return landmarks.compress(days_of(landmarks) >= since[patients_of(landmarks)])


def _cause(change: Change, patient: str, day: int) -> Cause:
    if day < change.first_days.get(patient, LAST_DAY):
        return "rescore"
    return "live" if patient in change.live else "backfill"


def _count(result: Result) -> None:
    for fate, count in Counter(result.fates + [Fate.REFUSED] * len(result.refusals)).items():
        metrics.EVENTS.labels(fate.value).inc(count)
    for notice in result.notices:
        metrics.NOTICES.labels(notice.kind).inc()
    causes: Counter[str] = Counter()
    for forecast in result.forecasts:
        causes[forecast.cause] += len(forecast.estimates)
    for cause, count in causes.items():
        metrics.PREDICTIONS.labels(cause).inc(count)
