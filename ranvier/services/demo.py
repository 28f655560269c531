"""A simulated clinic whose past is on record and whose last year arrives live."""

import datetime as dt
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import httpx
import msgspec

from ranvier.feeds.batches import Staging
from ranvier.schemas.api import EventsAnswer, PatientPredictions
from ranvier.schemas.dates import day_of, today
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import Event, Mri, Relapse, Treatment, Visit, type_of
from ranvier.schemas.intake import Arrival
from ranvier.schemas.predictions import Prediction
from ranvier.schemas.settings import Settings
from ranvier.services.intake import Intake
from ranvier.services.loading import load
from ranvier.services.workspace import Workspace
from ranvier.simulation.cohort import simulate
from ranvier.simulation.follow_up import cut_at

T = TypeVar("T")


def demo_workspace(folder: Path) -> Workspace:
    """A new workspace with default settings, whatever the environment says."""
    if folder.exists() and any(folder.iterdir()):
        raise RanvierError(f"{folder} is not empty, and the demo needs a workspace of its own")
    workspace = Workspace(folder, Settings())
    workspace.mark_as_demo()
    return workspace


class Clinic:
    def __init__(self, patients: int, seed: int) -> None:
        yesterday = today() - 1
        records = simulate(patients, seed, until=dt.date.fromordinal(yesterday))
        events = [event for record in records for event in record]
        self._past = cut_at(events, yesterday - 365)
        self.last_year = sorted(
            (event for event in events if day_of(str(event.date)) > yesterday - 365),
            key=lambda event: str(event.date),
        )

    def load_past(self, workspace: Workspace) -> int:
        with closing(Staging()) as staging, Intake(workspace) as intake:
            staging.add_file(Arrival(event, "simulator") for event in self._past)
            return load(
                staging, intake, workspace.settings.batch_size, lambda _: None
            ).fates.total()

    def stream_last_year(self, url: str, token: str, per_second: float) -> Iterator[str]:
        """Send each event as an EHR would, and describe what it did to the patient's risk."""
        headers = {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api:
            for event in self.last_year:
                known = api.get(f"/v1/patients/{quote(str(event.patient))}/predictions")
                before = _decoded(known, PatientPredictions).latest if known.is_success else []
                sent = api.post("/v1/events", content=msgspec.json.encode(event))
                issued = _decoded(sent.raise_for_status(), EventsAnswer).predictions
                if now := _headline(issued):
                    change = _change(_headline(before), now)
                    yield f"{event.date}  {event.patient}  {_described(event):24}  {change}"
                    time.sleep(1 / per_second)


def _decoded(response: httpx.Response, shape: type[T]) -> T:
    return msgspec.json.decode(response.content, type=shape)


def _headline(predictions: list[Prediction]) -> Prediction | None:
    two_years = [p for p in predictions if (p.outcome, p.horizon_years) == ("worsening", 2)]
    return two_years[-1] if two_years else None


def _change(before: Prediction | None, now: Prediction) -> str:
    if now.risk is None:
        return f"no risk: {now.reason}"
    was = "new" if before is None or before.risk is None else f"{before.risk:.1%}"
    return f"{was:>6} -> {now.risk:.1%}"


def _described(event: Event) -> str:
    match event:
        case Visit(edss=edss) if edss is not None:
            return f"visit, EDSS {edss:g}"
        case Relapse(severity=severity) if severity is not None:
            return f"relapse, {severity}"
        case Mri(new_lesions=new) if new is not None:
            return f"MRI, {new} new lesion{'' if new == 1 else 's'}"
        case Treatment(drug=drug):
            return drug
    return "MRI" if isinstance(event, Mri) else type_of(event)
