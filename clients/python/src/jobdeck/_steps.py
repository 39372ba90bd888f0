"""A call as a generator of steps, so that the blocking and the asyncio client can both run it.

A step is a request, or a number of seconds to sleep. A request is answered with its JSON, or by an error
that is thrown into the generator.
"""

import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import httpx

from ._errors import JobdeckError
from ._http import REPLY_SECONDS, Endpoint, is_transient, may_have_arrived, pauses
from ._options import encode

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: Any = None
    query: Mapping[str, str | int | None] | None = None
    traceparent: str | None = None
    wait: float | None = None
    """The seconds that the server may hold it."""
    is_idempotent: bool = True
    """Whether it does no harm if it arrives twice."""

    def httpx_arguments(self) -> dict[str, Any]:
        wait = None if self.wait is None else f"{math.ceil(self.wait * 1000)}ms"
        query = {**(self.query or {}), "wait": wait}
        return {
            "method": self.method,
            "url": self.path,
            "params": {name: value for name, value in query.items() if value is not None},
            "content": None if self.body is None else encode(self.body),
            "headers": {"traceparent": self.traceparent.strip()} if self.traceparent else None,
            "timeout": REPLY_SECONDS + (self.wait or 0),
        }


Steps: TypeAlias = Generator[Request | float, Any, T]


class Call(Generic[T]):
    """Iterates over the steps. Each gets the `reply` that was set, or the error that was caught."""

    result: T

    def __init__(self, steps: Steps[T], endpoint: Endpoint) -> None:
        self._steps = steps
        self._endpoint = endpoint
        self.reply: Any = None

    def __iter__(self) -> Iterator[Request | float]:
        try:
            while True:
                reply, self.reply = self.reply, None
                yield self._steps.throw(reply) if isinstance(reply, JobdeckError) else self._steps.send(reply)
        except StopIteration as end:
            self.result = end.value

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            self.reply = self._endpoint.unreachable(error)
        except JobdeckError as error:
            self.reply = error


class Caller:
    """What the operations need of a client."""

    _resend_for: float

    def _send(self, request: Request, deadline: float = math.inf) -> Steps[Any]:
        """Sends the request again after a failure that may pass, as long as that cannot double its effect."""
        waits = pauses()
        while True:
            try:
                return (yield request)
            except JobdeckError as error:
                deadline = min(deadline, time.monotonic() + self._resend_for)
                is_safe = request.is_idempotent or not may_have_arrived(error)
                if not (is_safe and is_transient(error) and time.monotonic() < deadline):
                    raise
            yield next(waits)


@dataclass(frozen=True)
class Listing(Generic[T]):
    """A list that comes in pages, each with its rows under `key`."""

    path: str
    query: Mapping[str, str | int | None]
    key: str
    row: Callable[[Any], T]

    def page(self, caller: Caller, cursor: str | None) -> Steps[tuple[list[T], str | None]]:
        page = yield from caller._send(Request("GET", self.path, query={**self.query, "cursor": cursor}))
        return [self.row(row) for row in page[self.key]], page["next"]
