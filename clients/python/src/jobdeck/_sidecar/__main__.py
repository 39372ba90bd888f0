"""Runs a link for each queue, until they have drained or the worker has died."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import httpx

from .link import QueueLink
from .messages import Setup, received

ORPHAN_SECONDS: float = 5
"""How long it goes on sending the reports of a worker that has died."""


def crash(failure: threading.ExceptHookArgs) -> None:
    threading.__excepthook__(failure)
    os._exit(1)


class Sidecar:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._parent = os.getppid()
        # Writing blocks while the worker is too busy to read, so only one thread does it.
        self._outgoing: SimpleQueue[object] = SimpleQueue()
        http = httpx.Client(**setup.endpoint.httpx_options())
        self._links = {queue: QueueLink(setup, queue, http, self._outgoing.put) for queue in setup.slots}

    def run(self, incoming: Iterator[Any]) -> None:
        loops: list[Callable[[], None]] = [self._write, self._watch_parent, self._end_when_drained]
        for link in self._links.values():
            loops += [link.keep_claiming, link.keep_reporting, link.keep_beating]
        for loop in loops:
            threading.Thread(target=loop, daemon=True).start()
        for message in incoming:
            if message is None:
                self._stop_claiming()
            else:
                self._links[message[0]].report(*message[1:])
        self._end_as_orphan()

    def _stop_claiming(self) -> None:
        for link in self._links.values():
            link.stop_claiming()

    def _write(self) -> None:
        with suppress(BrokenPipeError):
            while message := self._outgoing.get():
                sys.stdout.buffer.write(pickle.dumps(message))
                sys.stdout.buffer.flush()
            os._exit(0)

    def _end_when_drained(self) -> None:
        for link in self._links.values():
            link.wait_until_drained()
        self._outgoing.put(None)

    def _watch_parent(self) -> None:
        """The input stays open after the worker's death if a process that it forked lives on."""
        while os.getppid() == self._parent:
            time.sleep(1)
        self._end_as_orphan()

    def _end_as_orphan(self) -> None:
        self._stop_claiming()
        deadline = time.monotonic() + ORPHAN_SECONDS
        for link in self._links.values():
            link.wait_until_sent(deadline - time.monotonic())
        os._exit(0)


def main() -> None:
    # A service manager sends TERM to every process of the service, but a drain needs this one to the end.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    # Otherwise one very long integer would make a whole batch of claimed jobs unreadable.
    sys.set_int_max_str_digits(0)
    threading.excepthook = crash
    incoming = received(sys.stdin.buffer)
    Sidecar(next(incoming)).run(incoming)


main()
