"""Logging that cannot leak a patient's id or values."""

import logging
import traceback
from typing import Any

from ranvier.schemas.errors import UnavailableError

# Below WARNING, Faust and the Kafka clients log record payloads.
_LIBRARY_LEVELS = {"faust": "ERROR", "mode": "ERROR", "aiokafka": "ERROR", "kafka": "CRITICAL"}


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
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


class _RedactedRecord(logging.LogRecord):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if isinstance(self.args, tuple):
            self.args = tuple(_named(a) if isinstance(a, BaseException) else a for a in self.args)
        if self.exc_info and self.exc_info[1] is not None:
            self.exc_text, self.exc_info = describe(self.exc_info[1]), None


def _named(error: BaseException) -> str:
    return str(error) if isinstance(error, UnavailableError) else type(error).__name__
