"""A job as its handler sees it."""

import json
import threading
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, TypeAlias, Unpack

from ._errors import Cancelled
from ._options import JobSettings, encode, printable, seconds, to_wire
from ._records import Field, Input, JobInfo, Level

Reporter: TypeAlias = Callable[[str, bytes], None]
"""Takes a report's kind, and its fields as a JSON object."""

CHECKPOINT_BYTES = 64 * 1024
LOG_MESSAGE_CHARACTERS = 17 * 1024
"""A little more than the server keeps, so that it still marks the cut."""


class ActiveJob(JobInfo):
    """A job that this worker holds. Reports are sent in the background, so only `sleep` blocks."""

    payload = Field[Any]()
    inputs = Field[dict[str, Input]](lambda inputs: {key: Input(raw) for key, raw in inputs.items()}, dict)
    """How the jobs that it waited for ended, by their workflow keys, or else by their ids."""
    checkpoint = Field[Any]()
    """What an earlier attempt last saved, or None."""
    traceparent = Field[str | None]()
    """The attempt's trace context, to be the parent of the handler's spans."""

    def __init__(self, raw: Mapping[str, Any], report: Reporter) -> None:
        super().__init__(raw)
        self._report = report
        self._added: list[dict[str, Any]] = []
        self._stop_reason: str | None = None
        self._stopped = threading.Event()

    @property
    def cancelled(self) -> bool:
        """Whether to stop: the job was cancelled, timed out or removed, or the worker is shutting down."""
        return self._stop_reason is not None

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled(self._stop_reason)

    def sleep(self, length: float | timedelta) -> None:
        """Like `time.sleep`, but raises `Cancelled` as soon as the job is. For blocking handlers."""
        self._stopped.wait(seconds("the time to sleep", length))
        self.raise_if_cancelled()

    def progress(self, percent: float) -> None:
        """Reports progress from 0 to 100, which restarts the job's timeout. It may raise `Cancelled`."""
        self.raise_if_cancelled()
        if not 0 <= percent <= 100:
            raise ValueError(f"progress must be from 0 to 100, not {percent!r}")
        self._report("progress", encode({"progress": float(percent)}))

    def log(self, message: str, *, level: Level = "information", data: Any = None) -> None:
        """Adds an entry to the job's log, with any JSON as its data."""
        fields = {"message": printable(str(message)[:LOG_MESSAGE_CHARACTERS]), "type": level}
        self._report("log", encode(fields if data is None else {**fields, "data": data}))

    def save_checkpoint(self, checkpoint: Any) -> None:
        """Saves up to 64 KiB of JSON for a later attempt, and restarts the job's timeout."""
        if (size := len(encode(checkpoint))) > CHECKPOINT_BYTES:
            raise ValueError(f"a checkpoint may have {CHECKPOINT_BYTES} bytes as JSON, but this has {size}")
        self._report("checkpoint", encode({"checkpoint": checkpoint}))

    def add(self, queue: str, payload: Any = None, **settings: Unpack[JobSettings]) -> None:
        """Adds a job if this attempt completes. Whatever waits for this job waits for that one too."""
        # It is copied, because the handler may go on to change the payload.
        self._added.append(json.loads(encode(to_wire({"queue": queue, "payload": payload, **settings}))))

    def _cancel(self, reason: str) -> None:
        self._stop_reason = reason
        self._stopped.set()
