"""Driving a workspace the way the product does, in a few words."""

import csv
import io
import os
import subprocess

from ranvier.feeds.batches import Batch
from ranvier.schemas.dates import next_stamp_us
from ranvier.schemas.decoding import event_from_fields
from ranvier.schemas.intake import Arrival
from ranvier.services.exports import Exports
from ranvier.services.pipeline import Pipeline
from ranvier.services.promotion import promote, register
from tests.servers import RANVIER


def visit(patient, date, edss=None, **fields):
    return {"type": "visit", "patient": patient, "date": date, "edss": edss, **fields}


def merge(patient, into, date="2024-01-01", **fields):
    return {"type": "merge", "patient": patient, "date": date, "into": into, **fields}


def retraction(target, **fields):
    return {"type": "retraction", "target": target, **fields}


def batch_of(events, **options):
    events = [event_from_fields(e) if isinstance(e, dict) else e for e in events]
    return Batch([Arrival(event, "test", next_stamp_us(), **options) for event in events])


def send(workspace, *events, **options):
    return Pipeline(workspace).apply(batch_of(events, **options))


def go_live(workspace, model):
    workspace.mark_as_demo()
    register(workspace, model)
    promote(workspace, model, replace=True)
    return workspace


def table(workspace, name, **options):
    with workspace.database.read() as transaction:
        columns, rows = getattr(
            Exports(transaction, lambda _: None, workspace.live_cnns(transaction)), name
        )(**options)
        return [dict(zip(columns, row, strict=True)) for row in rows]


def environment(home, **settings):
    named = {f"RANVIER_{name.upper()}": str(value) for name, value in settings.items()}
    return os.environ | named | {"RANVIER_HOME": str(home)}


def ranvier(env, *arguments, status=0, **options):
    """Run the real command, and check its exit status."""
    command = [*RANVIER, *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))
