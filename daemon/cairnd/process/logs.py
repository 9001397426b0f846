"""The daemon's log: rotated by size, and free of users' content."""

import logging
import sys
import time
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from cairnd import limits

OLDER_FILES = 3


class _Formatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatException(self, exc_info: Any) -> str:
        return _without_text(exc_info[1]).rstrip()


class _LogFile(RotatingFileHandler):
    def shouldRollover(self, record: logging.LogRecord) -> int:
        if self.stream is not None and not Path(self.baseFilename).exists():
            self.close()  # Somebody deleted it, so start another.
            self.stream = self._open()
        return super().shouldRollover(record)


def start_logging(path: Path) -> None:
    """Log to the file, and to stderr for whoever runs the daemon in the foreground."""
    logging.raiseExceptions = False  # A full disk must not turn each line into a traceback.
    formatter = _Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    file = _LogFile(
        path, "a", limits.LOG_FILE_BYTES, OLDER_FILES, "utf-8", True, "backslashreplace"
    )
    for handler in (file, logging.StreamHandler(sys.stderr)):
        handler.setFormatter(formatter)
        logging.root.addHandler(handler)
    logging.getLogger("cairnd").setLevel(logging.INFO)


def _without_text(error: BaseException | None) -> str:
    """An exception's text may quote a user's content, so only its type and place are given."""
    if error is None:
        return ""
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    place = "".join(traceback.format_tb(error.__traceback__))
    code = getattr(error, "sqlite_errorname", None) or getattr(error, "strerror", None)
    name = f"{type(error).__name__} ({code})" if code else type(error).__name__
    return f"{place}{name}\n" + "".join(map(_without_text, members))
