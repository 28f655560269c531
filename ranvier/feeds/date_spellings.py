"""Dates as people write them, and dates worked out from an offset. Results are ISO dates."""

import calendar
import datetime as dt
import re
from collections.abc import Callable

from ranvier.schemas import dates

OFFSET_UNITS = ("days", "weeks", "months", "years")

# Spelled out because `calendar.month_name` follows the machine's locale.
_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_MONTHS = {
    name[:letters]: number
    for number, name in enumerate(_MONTH_NAMES, start=1)
    for letters in (3, 4, None)
}
_TIME_OF_DAY = re.compile(r"(?:T|,? {1,3}|:)\d\d?:\d\d.*")
_PARTS = {
    "Y": r"(?P<year>\d{4})",
    "M": r"(?P<month>\d\d?)",
    "D": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "N": r"(?P<month>[a-z]{3,9})",
    "-": r"[-/., ]{1,2}",
    "~": r"[-/., ]{0,2}",
}


def _spelling(parts: str) -> re.Pattern[str]:
    return re.compile("".join(_PARTS[part] for part in parts), re.ASCII | re.IGNORECASE)


_UNAMBIGUOUS = (
    *map(_spelling, ("Y-M-D", "Y-M", "Y", "M-Y", "D~N~Y", "N~D-Y", "Y~N~D", "N~Y")),
    re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)", re.ASCII),
)
_YEAR_LAST = _spelling("D-M-Y")


def iso_date(text: str, date_format: str | None, is_day_first: Callable[[], bool]) -> str | None:
    """The date in `text`, at its own precision, or None if there is none.

    `is_day_first` is asked only about a date such as 04/03/2021 that has no `date_format`.
    """
    day_text = _TIME_OF_DAY.sub("", text)
    if date_format and (date := _by_format(text, date_format) or _by_format(day_text, date_format)):
        return date
    for spelling in _UNAMBIGUOUS:
        if match := spelling.fullmatch(day_text):
            return _joined(**match.groupdict())
    if date_format or not (match := _YEAR_LAST.fullmatch(day_text)):
        return None
    day, month, year = match.groups()
    day_first, month_first = _joined(year, month, day), _joined(year, day, month)
    return day_first if day_first == month_first or is_day_first() else month_first


def shows_day_first(text: str) -> bool | None:
    """True if `text` can only be day-first, False if only month-first, and otherwise None."""
    if not (match := _YEAR_LAST.fullmatch(_TIME_OF_DAY.sub("", text))):
        return None
    day, month, year = match.groups()
    day_first, month_first = bool(_joined(year, month, day)), bool(_joined(year, day, month))
    return None if day_first == month_first else day_first


def is_date_format(date_format: str) -> bool:
    """Whether a `strptime` format can read back a date that it wrote."""
    example = dt.datetime(2021, 11, 23, tzinfo=dt.UTC)
    try:
        date = _by_format(example.strftime(date_format), date_format)
    except (ValueError, re.error):
        return False
    return date in ("2021-11-23", "2021-11", "2021")


def shifted(date: str, amount: float, unit: str) -> str:
    """The day `amount` units after `date`. Whole months and years follow the calendar."""
    start = dt.date.fromordinal(dates.day_of(date))
    if unit in ("days", "weeks"):
        days = amount * (7 if unit == "weeks" else 1)
    else:
        months = amount * (12 if unit == "years" else 1)
        year, month = divmod(start.year * 12 + start.month - 1 + int(months), 12)
        last_day = calendar.monthrange(year, month + 1)[1]
        start = dt.date(year, month + 1, min(start.day, last_day))
        days = (months - int(months)) * dates.DAYS_PER_YEAR / 12
    return dates.date_of(start.toordinal() + round(days))


def _by_format(text: str, date_format: str) -> str | None:
    try:
        date = dt.datetime.strptime(text, date_format).date().isoformat()  # noqa: DTZ007
    except ValueError:
        return None
    if re.search("%[djcx]", date_format):
        return date
    return date[:7] if re.search("%[mbB]", date_format) else date[:4]


def _joined(year: str, month: str | None = None, day: str | None = None) -> str | None:
    parts = [f"{_MONTHS.get(part.lower(), part):0>2}" for part in (year, month, day) if part]
    try:
        dates.day_of(date := "-".join(parts))
    except ValueError:
        return None
    return date
