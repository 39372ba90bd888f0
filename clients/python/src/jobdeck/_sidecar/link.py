"""One queue's claims, reports and heartbeats. Each has a thread, so that none waits for another's reply."""

import itertools
import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any

import httpx

from .._errors import ApiError, ForeignReply, JobdeckError, Unreachable
from .._http import REPLY_SECONDS, is_transient, is_transient_status, may_have_arrived, path, pauses, read
from .._options import encode
from .messages import Claimed, Notice, Over, Refused, Setup
from .outbox import Held, Outbox, Report, is_outcome

CLAIM_WAIT = "2s"
"""A stop lets the last claim end, since cutting it off could lose jobs on their way. So the wait is short."""
MOST_PER_CLAIM = 1000
TOO_LARGE = 413
LINGER_SECONDS = 0.005
"""How long a request waits for running handlers to end, so that they can share it."""


def _may_pass(error: JobdeckError) -> bool:
    """A worker outlasts any failure of the server. Only a refusal of the request itself is final."""
    return is_transient(error) or (isinstance(error, ApiError) and error.status >= 500)


class QueueLink:
    def __init__(self, setup: Setup, queue: str, http: httpx.Client, tell: Callable[[object], None]) -> None:
        self._setup = setup
        self._queue = queue
        self._http = http
        self._tell = tell
        self._changed = threading.Condition()
        self._held: dict[int, Held] = {}
        self._outbox = Outbox()
        self._running = 0
        self._is_sending = False
        self._is_stopping = False
        self._claims_ended = threading.Event()
        self._is_cut_off = False
        self._was_answered = False
        self._has_claimed = threading.Event()
        self._beat_seconds = 0.0

    def report(self, number: int, kind: str, fields: bytes) -> None:
        with self._changed:
            attempt = self._held.get(number)
            if attempt is None or not attempt.is_running:
                return
            was_quiet, was_full = not self._outbox, not self._free_slots()
            if not attempt.is_over:
                self._outbox.put(attempt, kind, fields)
            if is_outcome(kind):
                attempt.is_running = False
                self._running -= 1
                if attempt.is_over:
                    del self._held[number]
            if was_quiet or (was_full and self._free_slots()) or not self._running:
                self._changed.notify_all()

    def stop_claiming(self) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()

    def wait_until_drained(self) -> None:
        self._claims_ended.wait()
        with self._changed:
            self._changed.wait_for(lambda: not self._held)

    def wait_until_sent(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not (self._outbox or self._is_sending), timeout)

    def keep_claiming(self) -> None:
        name, numbers, waits = self._new_name(), itertools.count(), pauses()
        while count := self._wait_for_slots():
            try:
                jobs = self._post("claim", encode({"worker": name, "count": count, "wait": CLAIM_WAIT}))
            except JobdeckError as error:
                if not _may_pass(error):
                    self._tell(Refused(error))
                    break
                # The lost reply may have held jobs. The server takes them back once their worker's name
                # falls silent, which it never would if later claims used it.
                name = self._new_name() if may_have_arrived(error) else name
                time.sleep(next(waits))
                continue
            waits = pauses()
            if jobs:
                self._hold({next(numbers): job for job in jobs})
        self._claims_ended.set()

    def keep_reporting(self) -> None:
        while True:
            with self._changed:
                self._is_sending = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._outbox)
                self._linger()
                batch, self._is_sending = self._outbox.take_batch(), True
            waits = pauses()
            while batch := self._send(batch):
                time.sleep(next(waits))

    def keep_beating(self) -> None:
        """Every attempt gets a heartbeat, because the answer is how a cancel is noticed."""
        self._has_claimed.wait()
        pause = self._beat_seconds
        while True:
            time.sleep(pause)
            began, period = time.monotonic(), self._beat_seconds
            with self._changed:
                beats = [held.report("heartbeat") for held in self._held.values() if not held.is_over]
                self._name_stuck_handlers()
            has_failed = self._send(beats, timeout=max(period, 2))
            pause = min(period, 1) if has_failed else max(0, began + period - time.monotonic())

    def _name_stuck_handlers(self) -> None:
        for held in self._held.values():
            held.beats_since_over += held.is_over
            if held.beats_since_over == 2:
                text = f"The handler of job {held.id} was told to stop, but still runs and keeps its slot"
                self._notice(logging.WARNING, text)

    def _new_name(self) -> str:
        # A restarted container has the same host name and process id, and must not pass for the dead one.
        return f"{self._setup.name}-{self._setup.pid}-{os.urandom(3).hex()}"

    def _free_slots(self) -> int:
        """A slot is free once its handler ends, unless too many outcomes are still to be confirmed."""
        slots = self._setup.slots[self._queue]
        return min(slots - self._running, 2 * slots - len(self._held), MOST_PER_CLAIM)

    def _linger(self) -> None:
        self._changed.wait_for(lambda: not self._running, LINGER_SECONDS)

    def _wait_for_slots(self) -> int:
        """Returns 0 once the worker is stopping."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_stopping or self._free_slots())
            self._linger()
            return 0 if self._is_stopping else self._free_slots()

    def _hold(self, jobs: dict[int, dict[str, Any]]) -> None:
        with self._changed:
            for number, job in jobs.items():
                self._held[number] = Held(number, job["id"], job["attempt"])
                self._beat_seconds = job["heartbeatLimit"] / 3000
            self._running += len(jobs)
        self._has_claimed.set()
        self._tell(Claimed(self._queue, jobs))

    def _post(self, route: str, body: bytes, timeout: float = REPLY_SECONDS) -> Any:
        try:
            try:
                reply = read(
                    self._http.post(path("queues", self._queue, route), content=body, timeout=timeout)
                )
            except httpx.RequestError as error:
                raise self._setup.endpoint.unreachable(error) from error
            except ForeignReply as error:
                # The URL was right before, so this is a proxy whose server is away.
                if self._was_answered and error.status != TOO_LARGE:
                    raise Unreachable(str(error)) from error
                raise
        except JobdeckError as error:
            if _may_pass(error) and not self._is_cut_off:
                self._is_cut_off = True
                self._notice(logging.WARNING, f"{error}. Trying again")
            raise
        self._was_answered = True
        if self._is_cut_off:
            self._is_cut_off = False
            self._notice(logging.INFO, "The server answers again")
        return reply

    def _send(self, batch: list[Report], timeout: float = REPLY_SECONDS) -> list[Report]:
        """Returns the reports that must be sent again."""
        if not batch:
            return []
        try:
            answers = self._post("reports", b"[%b]" % b",".join(report.json for report in batch), timeout)
        except JobdeckError as error:
            if _may_pass(error) or not isinstance(error, ApiError):
                return batch
            answers = [{"status": error.status, "detail": error.detail}] * len(batch)
        again: list[Report] = []
        with self._changed:
            for report, answer in zip(batch, answers, strict=True):
                if is_transient_status(answer["status"]):
                    again.append(report)
                else:
                    self._settle(report, answer["status"], answer.get("detail", ""))
            self._changed.notify_all()
        return again

    def _settle(self, report: Report, status: int, detail: str) -> None:
        attempt, kind = report.attempt, report.kind
        if status == 409:
            # This is also the answer to an outcome that is sent again after its reply was lost.
            self._release(attempt, detail)
        elif status == 200:
            if is_outcome(kind):
                self._release(attempt, detail)
        else:
            refusal = f"The server refused the {kind} report of job {attempt.id}: {detail}"
            self._notice(logging.WARNING, refusal)
            if is_outcome(kind) and attempt.was_refused:
                self._release(attempt, detail)
            elif is_outcome(kind):
                # Otherwise the job would stay active until its timeout, with no word of why.
                attempt.was_refused = True
                self._outbox.put(
                    attempt, "give-up" if kind == "give-up" else "fail", encode({"error": refusal})
                )

    def _release(self, attempt: Held, reason: str) -> None:
        """A handler that still runs keeps its slot, and is told to stop."""
        if not attempt.is_running:
            self._held.pop(attempt.number, None)
        elif not attempt.is_over:
            self._tell(Over(self._queue, attempt.number, reason))
        attempt.is_over = True

    def _notice(self, level: int, text: str) -> None:
        self._tell(Notice(level, f"{self._queue}: {text}"))
