"""Submitting staged files in batches, and counting what became of their events."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ranvier.feeds.batches import Staging
from ranvier.schemas.intake import Fate, Refusal
from ranvier.services.intake import Intake

_REFUSALS_SHOWN = 10


@dataclass(slots=True)
class Tally:
    fates: Counter[Fate] = field(default_factory=Counter)
    first_refusals: list[Refusal] = field(default_factory=list)


def load(
    staging: Staging,
    intake: Intake,
    batch_size: int,
    on_items: Callable[[int], None],
    *,
    is_current_truth: bool = False,
) -> Tally:
    tally = Tally()
    for batch, staged in staging.batches(batch_size):
        for arrival in batch.arrivals:
            arrival.is_backfill, arrival.is_current_truth = True, is_current_truth
        tally.fates.update(intake.submit(batch).fates)
        tally.fates[Fate.REFUSED] += len(batch.refusals)
        tally.first_refusals += batch.refusals[: _REFUSALS_SHOWN - len(tally.first_refusals)]
        on_items(staged)
    return tally
