"""The worker that a program declares its handlers on."""

import asyncio
import logging
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import TypeVar

from . import _job_log
from ._attempt import runner_for
from ._client import AsyncClient, Client
from ._http import Endpoint
from ._options import seconds
from ._outcome import Handler
from ._sidecar.messages import Setup
from ._supervisor import Supervisor

H = TypeVar("H", bound=Handler)

MOST_AT_ONCE = 5000
"""A worker holds at most twice its slots, and one request takes 10,000 heartbeats."""
SAME_SIGNAL_SECONDS: float = 1
"""A wrapper such as `uv run` passes on a signal that the process may also have got itself."""


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    pid, heeded_at = os.getpid(), -math.inf

    def handle(number: int, _: object) -> None:
        nonlocal heeded_at
        if os.getpid() != pid:
            # A process that a handler forked, as multiprocessing does, must still end on TERM.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif time.monotonic() - heeded_at > SAME_SIGNAL_SECONDS:
            heeded_at = time.monotonic()
            stop()

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class Worker:
    """Claims jobs and runs their handlers: blocking ones in threads, and async ones as tasks."""

    def __init__(
        self,
        client: Client | AsyncClient | None = None,
        *,
        name: str | None = None,
        grace: float | timedelta = 60,
    ) -> None:
        """`name` is shown in the dashboard. At a stop, running jobs get `grace` seconds to finish."""
        if not isinstance(client, Client | AsyncClient | None):
            raise TypeError("a Worker's first argument must be a Client, as in Worker(Client(url))")
        self._endpoint = client._endpoint if client else Endpoint.of(None, None, None)
        self._name = name or socket.gethostname()
        self._grace = seconds("grace", grace)
        self._handlers: dict[str, tuple[Handler, int]] = {}
        self._slots: dict[str, int] = {}
        self._supervisor: Supervisor | None = None
        self._is_stop_pending = False

    def handler(self, queue: str, *, concurrency: int = 1, prefetch: int = 0) -> Callable[[H], H]:
        """Makes the decorated function the queue's handler. What it returns is the job's result.

        It runs up to `concurrency` jobs at once. It claims `prefetch` more ahead, which speeds up jobs that
        take only a moment.
        """
        if not isinstance(queue, str):
            raise TypeError('name the queue, as in @worker.handler("emails")')
        if not (isinstance(concurrency, int) and 1 <= concurrency <= MOST_AT_ONCE):
            raise ValueError(f"concurrency must be from 1 to {MOST_AT_ONCE}, not {concurrency!r}")
        if not (isinstance(prefetch, int) and 0 <= prefetch <= MOST_AT_ONCE - concurrency):
            raise ValueError(f"prefetch must be from 0 to {MOST_AT_ONCE - concurrency}, not {prefetch!r}")

        def register(handler: H) -> H:
            if self._supervisor:
                raise RuntimeError("declare handlers before the worker runs")
            if queue in self._handlers:
                raise ValueError(f"the queue {queue!r} already has a handler")
            self._handlers[queue] = (handler, concurrency)
            self._slots[queue] = concurrency + prefetch
            return handler

        return register

    def run(self) -> None:
        """Works until TERM, Ctrl-C or `stop`, and then drains. Raises ApiError if claims are refused."""
        asyncio.run(self.run_async())

    async def run_async(self, *, signals: bool = True) -> None:
        """`run`, on the running event loop. With `signals=False`, the program itself calls `stop`."""
        if self._supervisor or not self._handlers:
            raise RuntimeError("the worker is already running" if self._supervisor else "declare a handler")
        # This does nothing if the program has set up its own logging.
        logging.basicConfig(level=logging.INFO)
        runners = {queue: runner_for(*handler) for queue, handler in self._handlers.items()}
        supervisor = Supervisor(
            Setup(self._endpoint, self._name, os.getpid(), self._slots), runners, self._grace
        )
        self._supervisor = supervisor
        if self._is_stop_pending:
            supervisor.stop()
        takes_signals = signals and threading.current_thread() is threading.main_thread()
        try:
            with _job_log.capturing(), _on_signals(self.stop) if takes_signals else nullcontext():
                await _supervise(supervisor)
        finally:
            self._supervisor, self._is_stop_pending = None, False

    def stop(self) -> None:
        """Starts a drain, from any thread. A second call stops the handlers and passes their jobs back."""
        self._is_stop_pending = True
        if supervisor := self._supervisor:
            supervisor.stop()


async def _supervise(supervisor: Supervisor) -> None:
    # The supervisor has a thread of its own, so it goes on while a handler blocks the loop.
    with ThreadPoolExecutor(1, "jobdeck-supervisor") as thread:
        running = asyncio.wrap_future(thread.submit(supervisor.run))
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            supervisor.stop()
            supervisor.stop()
            await running
            raise
