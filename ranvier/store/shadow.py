"""The shadow model, and its latest forecasts for each patient. Nothing here is ever published."""

from collections.abc import Iterable, Mapping

import msgspec
from sqlalchemy import and_, bindparam, delete, func, select

from ranvier.schemas.predictions import Forecast
from ranvier.store.database import GIVEN, Transaction
from ranvier.store.tables import patients, shadow_forecasts, shadow_model

_p, _s = patients.c, shadow_forecasts.c
_BY_THE_SHADOW = _s.version == select(shadow_model.c.version).scalar_subquery()
_IS_UP_TO_DATE = and_(_s.patient == _p.patient, _s.sequence == _p.sequence, _BY_THE_SHADOW)
_BEHIND = (
    select(_p.patient, _p.sequence)
    .outerjoin_from(patients, shadow_forecasts, _IS_UP_TO_DATE)
    .where(_s.patient.is_(None))
)
_NEXT_BEHIND = _BEHIND.where(_p.patient > bindparam("after")).order_by(_p.patient)
_OF_GIVEN = select(_s.forecasts).where(_s.patient.in_(select(GIVEN.c.key)), _BY_THE_SHADOW)
_decode = msgspec.json.Decoder(list[Forecast]).decode


def version(transaction: Transaction) -> str | None:
    found: str | None = transaction.run(select(shadow_model)).scalar()
    return found


def choose(transaction: Transaction, chosen: str | None) -> None:
    """Needs exclusive access, so that there is never more than one."""
    transaction.run(delete(shadow_model))
    transaction.append(shadow_model, [] if chosen is None else [(chosen,)])


def behind(transaction: Transaction, after: str, size: int) -> dict[str, int]:
    """The next patients whom the shadow has not scored as they now stand, with their sequences."""
    rows = transaction.run(_NEXT_BEHIND.limit(size), after=after)
    return {row.patient: row.sequence for row in rows}


def count_behind(transaction: Transaction) -> int:
    return int(transaction.run(select(func.count()).select_from(_BEHIND.subquery())).scalar_one())


def keep(
    transaction: Transaction, scorer: str, sequences: Mapping[str, int], made: Iterable[Forecast]
) -> None:
    """Replace these patients' forecasts. A stale write only leaves the patient behind again."""
    own: dict[str, list[Forecast]] = {patient: [] for patient in sorted(sequences)}
    for forecast in made:
        own[forecast.patient].append(forecast)
    transaction.run_for(own, delete(shadow_forecasts).where(_s.patient.in_(select(GIVEN.c.key))))
    rows = [(p, scorer, sequences[p], msgspec.json.encode(own[p]).decode()) for p in own]
    transaction.append(shadow_forecasts, rows)


def current(transaction: Transaction, wanted: Iterable[str]) -> list[Forecast]:
    rows = transaction.run_for(wanted, _OF_GIVEN.order_by(_s.patient)).scalars()
    return [forecast for row in rows for forecast in _decode(row)]
