"""One run of a worker: it starts the sidecar, hands its jobs to handlers, and drains."""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from ._attempt import Attempt, Tasks, Threads
from ._errors import JobdeckError
from ._outcome import PASS_BACK
from ._sidecar.messages import Claimed, Notice, Over, Refused, Setup, received

WIND_UP_SECONDS: float = 3
"""How long a handler that is told to stop at shutdown has, to save a checkpoint and return."""
LAST_REPORTS_SECONDS: float = 10

logger = logging.getLogger("jobdeck")


class _Stop:
    """Asks for the next stage of the shutdown."""


class _SidecarEnded:
    pass


class Supervisor:
    def __init__(self, setup: Setup, runners: Mapping[str, Threads | Tasks], grace: float) -> None:
        self._setup = setup
        self._runners = runners
        self._inbox: SimpleQueue[object] = SimpleQueue()
        self._attempts: dict[tuple[str, int], Attempt] = {}
        self._failure: JobdeckError | None = None
        self._is_stopping = False
        self._deadline: float | None = None
        self._stages = [
            (self._drain, grace),
            (self._cancel_all, WIND_UP_SECONDS),
            (self._pass_back_all, LAST_REPORTS_SECONDS),
        ]

    def stop(self) -> None:
        """It takes no lock, so a signal handler may call it."""
        self._is_stopping = True
        self._inbox.put(_Stop())

    def run(self) -> None:
        # In a session of its own, the sidecar gets no Ctrl-C from the terminal.
        self._sidecar = subprocess.Popen(
            [sys.executable, "-P", "-m", "jobdeck._sidecar"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )
        self._pipe = cast(IO[bytes], self._sidecar.stdin)
        try:
            self._send(self._setup)
            threading.Thread(target=self._listen, name="jobdeck-listener", daemon=True).start()
            while self._handle(self._next_message()):
                pass
        finally:
            self._cancel_all()
            self._sidecar.kill()
            self._sidecar.wait()
            with suppress(OSError):
                self._pipe.close()
            for runner in self._runners.values():
                runner.close()
        if self._failure:
            raise self._failure

    def _listen(self) -> None:
        with cast(IO[bytes], self._sidecar.stdout) as pipe:
            for message in received(pipe):
                self._inbox.put(message)
        self._inbox.put(_SidecarEnded())

    def _send(self, message: object) -> None:
        # A process that a handler forked must not write into the middle of this one's messages.
        if os.getpid() == self._setup.pid:
            # If the pipe is broken or closed, the sidecar has ended, and the listener says so.
            with suppress(OSError, ValueError):
                self._pipe.write(pickle.dumps(message))
                self._pipe.flush()

    def _report(self, queue: str, number: int, kind: str, fields: bytes) -> None:
        self._send((queue, number, kind, fields))

    def _next_message(self) -> object:
        left = None if self._deadline is None else max(0, self._deadline - time.monotonic())
        try:
            return self._inbox.get(timeout=left and min(left, threading.TIMEOUT_MAX))
        except Empty:
            return _Stop()

    def _handle(self, message: object) -> bool:
        """Returns whether the run goes on."""
        match message:
            case Claimed(queue, jobs):
                for number, job in jobs.items():
                    self._start(queue, number, job)
            case Over(queue, number, reason):
                if attempt := self._attempts.get((queue, number)):
                    attempt.cancel(reason)
            case Notice(level, text):
                logger.log(level, text)
            case Refused(error):
                self._failure = self._failure or error
                if not self._is_stopping:
                    self.stop()
            case _Stop() if self._stages:
                begin, length = self._stages.pop(0)
                self._deadline = time.monotonic() + length
                begin()
            case _Stop():
                logger.warning("Stopping, though the server has not confirmed every report")
                return False
            case _SidecarEnded():
                if (status := self._sidecar.wait()) and not (self._is_stopping and not self._attempts):
                    self._failure = JobdeckError(f"The worker's sidecar process ended with status {status}")
                return False
        return True

    def _start(self, queue: str, number: int, job: Mapping[str, Any]) -> None:
        key = (queue, number)
        attempt = Attempt(job, partial(self._report, *key), partial(self._attempts.pop, key, None))
        if self._is_stopping:
            attempt.end(PASS_BACK)
        else:
            self._attempts[key] = attempt
            self._runners[queue].start(attempt)

    def _drain(self) -> None:
        self._send(None)
        for attempt in self._attempts.copy().values():
            if attempt.take():
                attempt.end(PASS_BACK)
        logger.info("Stopping: no more jobs start, and %d are running", len(self._attempts))

    def _cancel_all(self) -> None:
        for attempt in self._attempts.copy().values():
            attempt.cancel("the worker is shutting down")

    def _pass_back_all(self) -> None:
        for attempt in self._attempts.copy().values():
            attempt.end(PASS_BACK)
