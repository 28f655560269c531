"""Logging that cannot leak a patient's id or values."""

import logging
import traceback
from typing import Any

from ranvier.schemas.errors import UnavailableError

# Below WARNING, Faust and the Kafka clients log record payloads.
_LIBRARY_LEVELS = {"faust": "ERROR", "mode": "ERROR", "aiokafka": "ERROR", "kafka": "CRITICAL"}
_REPEAT_AFTER_S = 10


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    handler.addFilter(_OnceInAWhile())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("ranvier").setLevel(logging.INFO)
    redact_logs()


def redact_logs() -> None:
    """Log an exception's place and type, but not its message, which may quote input."""
    logging.setLogRecordFactory(_RedactedRecord)
    for library, level in _LIBRARY_LEVELS.items():
        logging.getLogger(library).setLevel(level)


def describe(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{_named(error)}"


class _OnceInAWhile(logging.Filter):
    """While a broker is away, its client logs the same failure dozens of times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last_logged: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] not in _LIBRARY_LEVELS:
            return True
        line = record.pathname, record.lineno
        is_due = record.created - self._last_logged.get(line, 0) > _REPEAT_AFTER_S
        if is_due:
            self._last_logged[line] = record.created
        return is_due


class _RedactedRecord(logging.LogRecord):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if isinstance(self.args, tuple):
            self.args = tuple(_named(a) if isinstance(a, BaseException) else a for a in self.args)
        if self.exc_info and self.exc_info[1] is not None:
            self.exc_text, self.exc_info = describe(self.exc_info[1]), None


def _named(error: BaseException) -> str:
    return str(error) if isinstance(error, UnavailableError) else type(error).__name__
