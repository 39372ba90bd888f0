"""Runs a handler in a unit test, with no server."""

import asyncio
import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, TypedDict, Unpack
from uuid import uuid4

from . import _job_log
from ._active_job import ActiveJob
from ._options import encode, to_wire
from ._outcome import Handler, call, call_async, is_async

__all__ = ["HandlerRun", "JobFields", "run_handler", "run_handler_async"]


class JobFields(TypedDict, total=False):
    """What the job has besides its payload."""

    queue: str
    group: str
    tags: list[str]
    retry_count: int
    retry_max: int
    checkpoint: Any
    traceparent: str
    inputs: Mapping[str, Mapping[str, Any]]
    """Such as {"fetch": {"status": "completed", "result": 17}}."""


@dataclass
class HandlerRun:
    """What a handler did. Values have been through JSON, as they would on their way to the server."""

    outcome: Literal["complete", "fail", "give-up", "snooze"] = "complete"
    result: Any = None
    error: str | None = None
    stack: str | None = None
    delay: str | int | None = None
    """Of a `Snooze` or `RetryAfter`: its text, or else milliseconds."""
    progress: list[float] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    checkpoint: Any = None
    added: list[dict[str, Any]] = field(default_factory=list)

    def _note(self, kind: Any, text: bytes) -> None:
        fields = json.loads(text)
        if kind == "progress":
            self.progress.append(fields["progress"])
        elif kind == "log":
            self.logs.append(fields["message"])
        elif kind == "checkpoint":
            self.checkpoint = fields["checkpoint"]
        else:
            self.outcome, self.result, self.added = kind, fields.get("result"), fields.get("add", [])
            self.error, self.stack = fields.get("error"), fields.get("stack")
            self.delay = fields.get("delay", fields.get("retryAfter"))


@contextmanager
def _attempt(payload: Any, fields: JobFields) -> Iterator[tuple[ActiveJob, HandlerRun]]:
    id = str(uuid4())
    usual = {"id": id, "name": id, "queue": "test", "priority": "normal", "date_created": datetime.now(UTC)}
    counts = {"timeout": 300, "retry_max": 3, "retry_count": 0}
    tries = {"process_count": fields.get("retry_count", 0) + 1}
    claimed = json.loads(encode(to_wire({**usual, **counts, **tries, **fields, "payload": payload})))
    run, level = HandlerRun(checkpoint=claimed.get("checkpoint")), logging.root.level
    # A worker logs from INFO up unless the program says otherwise, so a test sees the same lines.
    logging.root.setLevel(min(level, logging.INFO))
    try:
        with _job_log.capturing():
            yield ActiveJob(claimed, run._note), run
    finally:
        logging.root.setLevel(level)


def run_handler(handler: Handler, payload: Any = None, **fields: Unpack[JobFields]) -> HandlerRun:
    """Runs a blocking or an async handler once. What it raises is in the result, as for a worker."""
    if is_async(handler):
        return asyncio.run(run_handler_async(handler, payload, **fields))
    with _attempt(payload, fields) as (job, run):
        run._note(*copy_context().run(call, handler, job))
    return run


async def run_handler_async(handler: Handler, payload: Any = None, **fields: Unpack[JobFields]) -> HandlerRun:
    """`run_handler`, for an async handler in a test that already has an event loop."""
    with _attempt(payload, fields) as (job, run):
        run._note(*await asyncio.create_task(call_async(handler, job)))
    return run
