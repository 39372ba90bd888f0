"""The blocking and the asyncio client. They differ only in how they run an operation's steps."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from datetime import timedelta
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from . import _operations as operations
from ._http import Endpoint, read
from ._options import seconds
from ._steps import Call, Caller, Listing, Request, Steps

P = ParamSpec("P")
T = TypeVar("T")


class BaseClient(Caller):
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        resend_for: float | timedelta = 30,
    ) -> None:
        """`url` and `token` default to JOBDECK_URL and JOBDECK_TOKEN.

        While the server is away, a call keeps trying for `resend_for` seconds.
        """
        self._endpoint: Endpoint = Endpoint.of(url, token, headers)
        self._resend_for = seconds("resend_for", resend_for)
        self._open()

    def _open(self) -> None:
        raise NotImplementedError


def _blocking(operation: Callable[Concatenate[Caller, P], Steps[T]]) -> Callable[Concatenate["Client", P], T]:
    @wraps(operation, assigned=("__name__", "__doc__"))
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(operation(self, *args, **kwargs))

    return method


def _blocking_pages(
    operation: Callable[Concatenate[Caller, P], Listing[T]],
) -> Callable[Concatenate["Client", P], Iterator[T]]:
    @wraps(operation, assigned=("__name__", "__doc__"))
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        listing, cursor = operation(self, *args, **kwargs), None
        while True:
            rows, cursor = self._run(listing.page(self, cursor))
            yield from rows
            if cursor is None:
                return

    return method


def _awaitable(
    operation: Callable[Concatenate[Caller, P], Steps[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(operation, assigned=("__name__", "__doc__"))
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(operation(self, *args, **kwargs))

    return method


def _awaitable_pages(
    operation: Callable[Concatenate[Caller, P], Listing[T]],
) -> Callable[Concatenate["AsyncClient", P], AsyncIterator[T]]:
    @wraps(operation, assigned=("__name__", "__doc__"))
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        listing, cursor = operation(self, *args, **kwargs), None
        while True:
            rows, cursor = await self._run(listing.page(self, cursor))
            for row in rows:
                yield row
            if cursor is None:
                return

    return method


class Client(BaseClient):
    """Calls a Jobdeck server. Threads can share one."""

    add = _blocking(operations.add)
    add_many = _blocking(operations.add_many)
    add_and_wait = _blocking(operations.add_and_wait)
    get = _blocking(operations.get)
    wait = _blocking(operations.wait)
    jobs = _blocking_pages(operations.jobs)
    cancel = _blocking(operations.cancel)
    retry = _blocking(operations.retry)
    delay = _blocking(operations.delay)
    remove = _blocking(operations.remove)
    add_workflow = _blocking(operations.add_workflow)
    get_workflow = _blocking(operations.get_workflow)
    wait_workflow = _blocking(operations.wait_workflow)
    workflows = _blocking_pages(operations.workflows)
    workflow_jobs = _blocking_pages(operations.workflow_jobs)
    cancel_workflow = _blocking(operations.cancel_workflow)
    retry_workflow = _blocking(operations.retry_workflow)
    remove_workflow = _blocking(operations.remove_workflow)
    get_queue = _blocking(operations.get_queue)
    pause = _blocking(operations.pause)
    resume = _blocking(operations.resume)

    def _open(self) -> None:
        self._http = httpx.Client(**self._endpoint.httpx_options())

    def _run(self, steps: Steps[T]) -> T:
        call = Call(steps, self._endpoint)
        for step in call:
            if isinstance(step, Request):
                with call.catching():
                    call.reply = read(self._http.request(**step.httpx_arguments()))
            else:
                time.sleep(step)
        return call.result

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient):
    """Calls a Jobdeck server from asyncio. It has the methods of `Client`."""

    add = _awaitable(operations.add)
    add_many = _awaitable(operations.add_many)
    add_and_wait = _awaitable(operations.add_and_wait)
    get = _awaitable(operations.get)
    wait = _awaitable(operations.wait)
    jobs = _awaitable_pages(operations.jobs)
    cancel = _awaitable(operations.cancel)
    retry = _awaitable(operations.retry)
    delay = _awaitable(operations.delay)
    remove = _awaitable(operations.remove)
    add_workflow = _awaitable(operations.add_workflow)
    get_workflow = _awaitable(operations.get_workflow)
    wait_workflow = _awaitable(operations.wait_workflow)
    workflows = _awaitable_pages(operations.workflows)
    workflow_jobs = _awaitable_pages(operations.workflow_jobs)
    cancel_workflow = _awaitable(operations.cancel_workflow)
    retry_workflow = _awaitable(operations.retry_workflow)
    remove_workflow = _awaitable(operations.remove_workflow)
    get_queue = _awaitable(operations.get_queue)
    pause = _awaitable(operations.pause)
    resume = _awaitable(operations.resume)

    def _open(self) -> None:
        self._http = httpx.AsyncClient(**self._endpoint.httpx_options())

    async def _run(self, steps: Steps[T]) -> T:
        call = Call(steps, self._endpoint)
        for step in call:
            if isinstance(step, Request):
                with call.catching():
                    call.reply = read(await self._http.request(**step.httpx_arguments()))
            else:
                await asyncio.sleep(step)
        return call.result

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
