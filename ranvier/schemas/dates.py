"""Clinical dates, which may be known only to the month or year, and recording times."""

import datetime as dt
import re
import time
from functools import lru_cache

DAYS_PER_YEAR = 365.25

_TIME = r"[T ][0-2]\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?"
_DATE = re.compile(rf"(\d{{4}})(?:-(\d\d)(?:-(\d\d)(?:{_TIME})?)?)?", re.ASCII)
_EARLIEST_YEAR = 1880
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_last_stamp_us = 0


@lru_cache(maxsize=65_536)
def day_of(date: str) -> int:
    """The day number (`date.toordinal`) of an ISO date.

    A month is placed on its 15th and a year on 2 July. A time of day is ignored, so a late
    evening keeps its local day whatever its offset.
    """
    match = _DATE.fullmatch(date)
    if match is None or int(match[1]) < _EARLIEST_YEAR:
        raise ValueError(date)
    year, month, day = match.groups()
    if month is None:
        return dt.date(int(year), 7, 2).toordinal()
    return dt.date(int(year), int(month), int(day or 15)).toordinal()


@lru_cache(maxsize=65_536)
def date_of(day: int) -> str:
    return dt.date.fromordinal(day).isoformat()


def precedes(date: str, other: str) -> bool:
    """Whether `date` is certainly earlier, comparing at the coarser of the two precisions."""
    precision = min(len(date), len(other))
    return date[:precision] < other[:precision]


def today() -> int:
    return _EPOCH.toordinal() + int(time.time() // 86_400)


def now_us() -> int:
    return time.time_ns() // 1_000


def next_stamp_us() -> int:
    """The time now, later than any stamp that this process gave before."""
    global _last_stamp_us
    _last_stamp_us = max(now_us(), _last_stamp_us + 1)
    return _last_stamp_us


def microseconds_of(timestamp: str) -> int:
    """Microseconds since 1970 of an ISO timestamp. One without an offset is read as UTC."""
    moment = dt.datetime.fromisoformat(timestamp)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=dt.UTC)
    return (moment - _EPOCH) // _MICROSECOND


@lru_cache(maxsize=256)
def timestamp_of(microseconds: int) -> str:
    return f"{_EPOCH + microseconds * _MICROSECOND:%Y-%m-%dT%H:%M:%S.%fZ}"
