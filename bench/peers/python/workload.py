"""The steps of ../peer.ts, for a library in Python. Each contestant is run as: FILE JOBS PORT [POOL]."""

import json
import multiprocessing
import sys
import time
from collections.abc import Callable

HOST = "127.0.0.1"
QUEUE = "bench"
CONCURRENCY = 100
ADDED_AT_ONCE = 1000
JOBS, PORT = int(sys.argv[1]), int(sys.argv[2])

Payload = dict[str, str]


def payload(number: int) -> Payload:
    return {"recipient": f"user{number}@example.com", "subject": "Welcome", "body": "x" * 100}


class Run:
    """Adds the jobs, and then times their drain. Processes that a worker forks share its tally."""

    def __init__(self, add: Callable[[list[Payload]], object]) -> None:
        began = time.monotonic()
        for first in range(0, JOBS, ADDED_AT_ONCE):
            add([payload(number) for number in range(first, min(first + ADDED_AT_ONCE, JOBS))])
        self._adding = time.monotonic() - began
        self._first_start = multiprocessing.RawValue("d", 0)
        self._handled = multiprocessing.Value("i", 0)

    def handle(self) -> bool:
        """All that a handler does. Returns whether this is the last job."""
        with self._handled.get_lock():
            count = self._handled.get_obj()
            count.value += 1
            if count.value == 1:
                self._first_start.value = time.monotonic()
            return bool(count.value == JOBS)

    def end(self) -> None:
        draining = time.monotonic() - self._first_start.value
        report = {"drainPerS": JOBS / draining, "addPerS": JOBS / self._adding}
        # Celery puts its logger in the place of sys.stdout.
        print(json.dumps(report), file=sys.__stdout__, flush=True)
