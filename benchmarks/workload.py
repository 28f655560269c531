"""The simulated events that every side is given."""

from dataclasses import dataclass
from operator import attrgetter
from random import Random

from ranvier.schemas.events import Event
from ranvier.simulation.cohort import simulate

_RECENT_EVENTS = 6


@dataclass(frozen=True)
class Workload:
    """Each side holds `histories` at the start, is sent `warm_up`, and is timed on `timed`."""

    histories: dict[str, list[Event]]
    warm_up: list[Event]
    timed: list[Event]

    @property
    def mean_history(self) -> float:
        """How many events a timed event's patient starts with."""
        return sum(len(self.histories[event.patient]) for event in self.timed) / len(self.timed)

    def history_until(self, patient: str, date: str) -> list[Event]:
        streamed = [event for event in (*self.warm_up, *self.timed) if event.patient == patient]
        return [event for event in (*self.histories[patient], *streamed) if event.date <= date]


def draw_workload(patients: int, warm_up_patients: int, events_each: int, seed: int) -> Workload:
    """Each record is cut near its end, and the `events_each` events after the cut are streamed.

    With one event each, no batch can share the loading of a history between two events. The cut
    is at a random place, so that the stream has the cohort's mix of event types.
    """
    rng = Random(seed)
    histories: dict[str, list[Event]] = {}
    warm_up: list[Event] = []
    timed: list[Event] = []
    for index, record in enumerate(simulate(warm_up_patients + patients, seed)):
        choices = range(max(len(record) - events_each, 0) + 1)
        cut = rng.choice(choices[-_RECENT_EVENTS:])
        histories[record[0].patient] = record[:cut]
        (warm_up if index < warm_up_patients else timed).extend(record[cut : cut + events_each])
    by_date = attrgetter("date")
    return Workload(histories, sorted(warm_up, key=by_date), sorted(timed, key=by_date))
