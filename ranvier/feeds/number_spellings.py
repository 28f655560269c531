"""Numbers as people write them: with a decimal point or comma, and with grouped thousands."""

import re
from collections.abc import Callable
from decimal import Decimal


def _spelling(decimal_mark: str, group_marks: str) -> re.Pattern[str]:
    mark = re.escape(decimal_mark)
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group_marks}]\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_SPACES = " '\u00a0\u202f\u2019"
_SPELLINGS = {".": _spelling(".", "," + _SPACES), ",": _spelling(",", "." + _SPACES)}
_TO_PLAIN = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}


def number_in(text: str, decimal_mark: Callable[[], str]) -> Decimal | None:
    """The number in `text`, or None. `decimal_mark` is asked only about the likes of 1,234."""
    readings = _readings(text)
    if len(set(readings.values())) > 1:
        return readings[decimal_mark()]
    return next(iter(readings.values()), None)


def shows_decimal_mark(text: str) -> str | None:
    """The decimal mark of `text`, if it can be read with only one of the two."""
    readings = _readings(text)
    return next(iter(readings)) if len(readings) == 1 else None


def _readings(text: str) -> dict[str, Decimal]:
    text = text.replace("\N{MINUS SIGN}", "-")
    return {
        mark: Decimal(text.translate(_TO_PLAIN[mark]))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }
