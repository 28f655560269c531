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
from ranvier.schemas.api import EventsAnswer, PatientPredictions, Uploaded
from ranvier.schemas.dates import day_of, today
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import Event, Mri, Relapse, Treatment, Visit, type_of
from ranvier.schemas.intake import Arrival, Fate
from ranvier.schemas.predictions import Prediction
from ranvier.schemas.settings import Settings
from ranvier.services.intake import Intake
from ranvier.services.loading import load
from ranvier.services.scan_files import ScanFileIntake
from ranvier.services.workspace import Workspace
from ranvier.simulation.cohort import simulate
from ranvier.simulation.follow_up import cut_at
from ranvier.simulation.masks import with_masks

T = TypeVar("T")

_IMAGING_PATIENCE_S = 10


def demo_workspace(folder: Path) -> Workspace:
    """A new workspace with default settings, whatever the environment says."""
    if folder.exists() and any(folder.iterdir()):
        raise RanvierError(f"{folder} is not empty, and the demo needs a workspace of its own")
    workspace = Workspace(folder, Settings())
    workspace.mark_as_demo()
    return workspace


class Clinic:
    """To start quickly, only each patient's first scan and those of the last year have masks."""

    def __init__(self, patients: int, seed: int, folder: Path) -> None:
        until = dt.date.fromordinal(today() - 1)
        year_ago = until.toordinal() - 365
        events: list[Event] = []
        for index, record in enumerate(simulate(patients, seed, until=until)):
            scans = [event for event in record if isinstance(event, Mri)]
            masked = [*scans[:1], *(scan for scan in scans if day_of(scan.date) > year_ago)]
            events += with_masks(record, index, seed, folder, until=until, keep=masked.__contains__)
        self._folder = folder
        self._past = cut_at(events, year_ago)
        self.last_year = sorted(
            (event for event in events if day_of(str(event.date)) > year_ago),
            key=lambda event: str(event.date),
        )

    def load_past(self, workspace: Workspace) -> int:
        files = ScanFileIntake.beside(workspace, self._folder)
        with closing(Staging()) as staging, Intake(workspace) as intake:
            staging.add_file(files.take_in(Arrival(event, "simulator")) for event in self._past)
            tally = load(staging, intake, workspace.settings.batch_size, lambda _: None)
        return tally.fates[Fate.STORED]

    def stream_last_year(self, url: str, token: str, per_second: float) -> Iterator[str]:
        """Send each event as an EHR would, and describe what it did to the patient's risk."""
        headers = {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api:
            for event in self.last_year:
                before = _latest(api, event)
                sent = api.post(
                    "/v1/events", content=msgspec.json.encode(self._uploaded(api, event))
                )
                if now := _headline(_decoded(sent.raise_for_status(), EventsAnswer).predictions):
                    change = _change(before, _once_imaging_is_done(api, event, now))
                    yield f"{event.date}  {event.patient}  {_described(event):24}  {change}"
                    time.sleep(1 / per_second)

    def _uploaded(self, api: httpx.Client, event: Event) -> Event:
        if not (isinstance(event, Mri) and event.lesion_mask):
            return event
        sent = api.post("/v1/images", content=(self._folder / event.lesion_mask).read_bytes())
        reference = _decoded(sent.raise_for_status(), Uploaded).reference
        return msgspec.structs.replace(event, lesion_mask=reference)


def _latest(api: httpx.Client, event: Event) -> Prediction | None:
    known = api.get(f"/v1/patients/{quote(str(event.patient))}/predictions")
    return _headline(_decoded(known, PatientPredictions).latest) if known.is_success else None


def _once_imaging_is_done(api: httpx.Client, event: Event, prediction: Prediction) -> Prediction:
    deadline = time.monotonic() + _IMAGING_PATIENCE_S
    while prediction.imaging_pending and time.monotonic() < deadline:
        time.sleep(0.1)
        prediction = _latest(api, event) or prediction
    return prediction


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
        case Mri():
            return "MRI with a lesion mask"
        case Treatment(drug=drug):
            return drug
    return type_of(event)
