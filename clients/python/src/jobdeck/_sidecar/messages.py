"""What a worker and its sidecar say to each other, as pickles over the sidecar's standard input and output.

The worker sends a `Setup`, then reports, and None to stop the claims. A report is the tuple (queue,
attempt's number, kind, JSON fields), since that is the quickest to pickle. The sidecar sends the rest.
"""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple

from .._errors import JobdeckError
from .._http import Endpoint


class Setup(NamedTuple):
    endpoint: Endpoint
    name: str
    pid: int
    slots: dict[str, int]
    """For each queue, its concurrency plus its prefetch."""


class Claimed(NamedTuple):
    queue: str
    jobs: dict[int, dict[str, Any]]
    """By the number that the sidecar gave each attempt."""


class Over(NamedTuple):
    """The attempt no longer holds its job."""

    queue: str
    number: int
    reason: str


class Notice(NamedTuple):
    level: int
    text: str


class Refused(NamedTuple):
    """The server refuses the worker's claims, and would again."""

    error: JobdeckError


def received(pipe: IO[bytes]) -> Iterator[Any]:
    """Ends when the other process does, even in the middle of a message."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
