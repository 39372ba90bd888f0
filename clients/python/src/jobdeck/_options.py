"""What a caller can say about a new job, and how that is written as JSON."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict
from uuid import UUID

from ._records import Backoff, JobRef, Priority, RunIf, camel_case

Duration: TypeAlias = str | float | timedelta
"""Text such as "90s" or "2h 30m", a number of seconds, or a timedelta."""

_DURATIONS = {"delay", "timeout", "retry_delay", "repeat_delay", "max_delay", "retry_after", "for"}
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class JobSettings(TypedDict, total=False):
    """What any job may have, also one in a workflow or one that a handler adds."""

    name: str
    group: str
    tags: Sequence[str]
    priority: Priority
    delay: Duration
    date_enable: datetime | str
    timeout: Duration
    retry_max: int
    retry_delay: Duration
    backoff: Backoff
    after: Sequence[JobRef | str]
    run_if: RunIf


class JobOptions(JobSettings, total=False):
    """What a job that is added on its own may have."""

    id: UUID | str
    idempotency_key: str
    unique_key: str
    on_duplicate: Literal["keep", "replace"]
    max_delay: Duration
    repeat: bool | int
    repeat_delay: Duration


class NewJob(JobOptions):
    payload: Any


class WorkflowStep(JobSettings):
    """A job of a new workflow. Its `after` names others by their keys."""

    queue: str
    payload: NotRequired[Any]


def encode(value: Any) -> bytes:
    # A lone surrogate, as in an undecodable file name, becomes its JSON escape.
    return _ENCODER.encode(value).encode(errors="backslashreplace")


def printable(text: str) -> str:
    """Spells out any lone surrogate, which the server refuses in a message."""
    return text.encode(errors="backslashreplace").decode()


def seconds(name: str, length: float | timedelta) -> float:
    """Reads a length of time that the client itself waits, and so the server never checks."""
    number = length.total_seconds() if isinstance(length, timedelta) else length
    if not (isinstance(number, int | float) and number >= 0):
        raise ValueError(f"{name} must be a number of seconds or a timedelta, from 0 up, not {length!r}")
    return number


def _to_wire(name: str, value: Any) -> Any:
    if name == "payload":
        return value
    if isinstance(value, timedelta):
        return round(value.total_seconds() * 1000)
    if name in _DURATIONS and isinstance(value, int | float) and not isinstance(value, bool):
        return round(value * 1000)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, JobRef):
        return {"queue": value.queue, "id": value.id}
    if name == "after" and isinstance(value, list | tuple):
        return [_to_wire("", job) for job in value]
    return value


def to_wire(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Gives the fields the API's names and units, and leaves out those that are None."""
    return {
        camel_case(name): _to_wire(name, value)
        for name, value in fields.items()
        if value is not None or name == "payload"
    }
