"""Copies what a handler logs with `logging` into its job's log."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._active_job import ActiveJob
from ._records import Level

current_job: ContextVar[ActiveJob | None] = ContextVar("current_job", default=None)


def _level(record: logging.LogRecord) -> Level:
    if record.levelno >= logging.ERROR:
        return "error"
    return "warning" if record.levelno >= logging.WARNING else "information"


class _JobLog(logging.Handler):
    users: int = 0

    def emit(self, record: logging.LogRecord) -> None:
        if job := current_job.get():
            try:
                job.log(self.format(record), level=_level(record))
            except Exception:
                self.handleError(record)


_HANDLER = _JobLog()
_USERS_LOCK = threading.Lock()


@contextmanager
def capturing() -> Iterator[None]:
    """Several workers in one process share the handler, so that no line is logged twice."""
    with _USERS_LOCK:
        _HANDLER.users += 1
        logging.root.addHandler(_HANDLER)
    try:
        yield
    finally:
        with _USERS_LOCK:
            _HANDLER.users -= 1
            if not _HANDLER.users:
                logging.root.removeHandler(_HANDLER)
