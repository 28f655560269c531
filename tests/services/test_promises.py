"""Convergence and no look-ahead, as seeded properties of the whole pipeline."""

import datetime as dt
import random

import msgspec
import pytest

from ranvier.feeds.requests import read_request
from ranvier.schemas.predictions import predictions_of
from ranvier.services.pipeline import Pipeline
from ranvier.simulation.cohort import simulate
from tests.workspaces import go_live, merge, retraction, send, table

EARLIER, RECORDED, LATER = (f"2026-0{month}-01T00:00:00Z" for month in (1, 2, 3))


def cohort(patients, seed):
    events = (event for record in simulate(patients, seed) for event in record)
    return [msgspec.to_builtins(event) | {"recorded_at": RECORDED} for event in events]


def messy_history(clean, chance):
    """Stamped events, in any order and with repeats, of which exactly `clean` survive."""
    patients = sorted({event["patient"] for event in clean})
    source = clean[0]["source"]
    messy, aliases = [], {}
    for patient in chance.sample(patients, len(patients) // 2):
        first, second = aliases[patient] = f"{patient} old", f"{patient} older"
        messy += [
            merge(second, first, recorded_at=RECORDED),
            merge(first, patient, recorded_at=RECORDED),
        ]
    for number in range(3):
        mistake = merge(*chance.sample(patients, 2), id=f"undone {number}", recorded_at=EARLIER)
        messy += [mistake, retraction(mistake["id"], recorded_at=RECORDED)]

    for event in clean:
        messy.append(
            event
            | {"patient": chance.choice([event["patient"], *aliases.get(event["patient"], ())])}
        )
        misfiled = chance.choice(clean) | {"id": event["id"], "recorded_at": EARLIER}
        spurious = chance.choice(clean) | {"id": f"{event['id']}?", "patient": event["patient"]}
        withdrawn = retraction(spurious["id"], source=source, recorded_at=LATER)
        too_early = retraction(event["id"], source=source, recorded_at=EARLIER)
        messy += chance.choices([[], [misfiled], [spurious, withdrawn], [too_early]], [7, 1, 1, 1])[
            0
        ]

    messy += chance.choices(messy, k=len(messy) // 4)
    chance.shuffle(messy)
    return messy


def send_in_random_batches(workspace, events, chance):
    issued = []
    while events:
        size = chance.choice([1, 2, 10, 60])
        issued += predictions_of(send(workspace, *events[:size]).forecasts)
        events = events[size:]
    return issued


def folded(predictions):
    last = {
        (p.patient, p.date, p.outcome, p.horizon_years): p
        for p in sorted(predictions, key=lambda p: p.sequence)
    }
    return {key: (p.risk, p.reason) for key, p in last.items() if not p.withdrawn}


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_repeats_corrections_retractions_and_merges_equals_a_clean_load(
    open_workspace, simulated_model, seed
):
    chance, clean = random.Random(seed), cohort(8, seed)
    expected, actual = (go_live(open_workspace(), simulated_model) for _ in range(2))
    issued_once = list(predictions_of(send(expected, *clean).forecasts))
    issued_bit_by_bit = send_in_random_batches(actual, messy_history(clean, chance), chance)

    assert len(issued_bit_by_bit) > 3 * len(issued_once) > 0
    assert table(actual, "features") == table(expected, "features")
    assert table(actual, "predictions", without_risk=True) == table(
        expected, "predictions", without_risk=True
    )
    assert folded(issued_bit_by_bit) == folded(issued_once)


@pytest.mark.parametrize("seed", range(3))
def test_stamped_events_without_ids_converge_however_their_rows_are_batched(
    open_workspace, simulated_model, seed
):
    chance, clean, rows = random.Random(seed), [], []
    for event in cohort(5, seed):
        clean.append(event := {name: value for name, value in event.items() if name != "id"})
        shared = {name: event[name] for name in ("type", "patient", "date", "recorded_at")}
        if event["type"] == "visit":
            shared |= {"source": event["source"], "simulated": True}
            rows += [shared | {name: event[name]} for name in event]
            rows.append(shared | {"edss": 9.5, "recorded_at": EARLIER})
        else:
            rows.append(event)
    rows += chance.choices(rows, k=len(rows) // 4)
    chance.shuffle(rows)

    expected, actual = (go_live(open_workspace(), simulated_model) for _ in range(2))
    send(expected, *clean)
    for start in range(0, len(rows), 50):
        body = msgspec.json.encode(rows[start : start + 50])
        Pipeline(actual).apply(read_request(body, lambda each: each, is_json_lines=False).batch)
    assert table(actual, "features") == table(expected, "features")
    assert table(actual, "predictions") == table(expected, "predictions") != []


def as_known_on(date, events):
    """The record without any fact dated after `date`, but for sex, birth and onset."""
    known = []
    for event in events:
        own_dates = {name: event.get(name) for name in ("diagnosis_date", "death_date", "end_date")}
        if "recovery" in event:
            implied = str(dt.date.fromisoformat(event["date"]) + dt.timedelta(180))
            own_dates["recovery"] = own_dates["recovery_date"] = event.get("recovery_date", implied)
        kept = {k: v for k, v in event.items() if (own_dates.get(k) or date) <= date}
        if event["date"] <= date:
            known.append(kept)
        elif event["type"] == "patient":
            own = ("type", "patient", "date", "sex", "birth_date", "onset_date", *own_dates)
            known.append({name: kept[name] for name in own if name in kept})
    return known


@pytest.mark.parametrize("seed", range(3))
def test_cutting_off_the_future_changes_no_earlier_feature_or_prediction(
    open_workspace, simulated_model, seed
):
    chance, events = random.Random(seed), cohort(40, seed)
    for event in events:
        if "recovery" in event and chance.random() < 0.5:
            event.pop("recovery_date", None)
    cuts, cut_events = {}, []
    for patient in sorted({event["patient"] for event in events}):
        own = [event for event in events if event["patient"] == patient]
        cuts[patient] = chance.choice(own)["date"]
        cut_events += as_known_on(cuts[patient], own)
    whole, cut = (go_live(open_workspace(), simulated_model) for _ in range(2))
    send(whole, *events)
    send(cut, *cut_events)

    ended = {event["id"] for event in events if "end_date" in event}
    assert any(e.get("id") in ended and "end_date" not in e for e in cut_events)
    for name, options in (("features", {}), ("predictions", {"without_risk": True})):
        rows = table(whole, name, **options)
        earlier = [row for row in rows if row["date"] <= cuts[row["patient"]]]
        assert 0 < len(earlier) < len(rows)
        assert table(cut, name, **options) == earlier
