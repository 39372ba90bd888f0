"""The reports that wait to be sent, and how they are put into batches."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from .._options import encode

BATCH_BYTES = 250_000
"""The server makes larger bodies take turns, and proxies may refuse them."""
BATCH_REPORTS = 1000
LINES_PER_BATCH = 200
"""The server needs a write for each line of a job that has data, and the rest of the batch waits for them."""
UNSENT_LINES = 1000
"""As many as a job's log keeps by default."""


def is_outcome(kind: str) -> bool:
    return kind not in ("log", "progress", "checkpoint", "heartbeat")


class Held:
    """An attempt, from its claim until its handler has ended and the server has its outcome."""

    def __init__(self, number: int, id: str, token: str) -> None:
        self.number = number
        self.id = id
        self.is_running = True
        self.is_over = False
        self.was_refused = False
        self.beats_since_over = 0
        self._head = f'{{"id":"{id}","attempt":'.encode() + encode(token)
        self._lines: deque[bytes] = deque(maxlen=UNSENT_LINES)
        self._dropped_lines = 0
        # Only the latest progress and the latest checkpoint matter.
        self._latest: dict[str, bytes] = {}

    def report(self, kind: str, fields: bytes = b"{}") -> "Report":
        rest = b"}" if fields == b"{}" else b"," + fields[1:]
        return Report(self, kind, b'%b,"report":"%b"%b' % (self._head, kind.encode(), rest))

    def put(self, kind: str, fields: bytes) -> None:
        if kind == "log":
            self._dropped_lines += len(self._lines) == UNSENT_LINES
            self._lines.append(fields)
        else:
            self._latest[kind] = fields

    def has_unsent(self) -> bool:
        return bool(self._lines or self._latest) and not self.is_over

    def unsent(self) -> Iterator["Report"]:
        """Yields reports in the order of sending. Each leaves the outbox when the next one is asked for."""
        if self._dropped_lines:
            message = f"{self._dropped_lines} lines were dropped, as they came faster than they could be sent"
            yield self.report("log", encode({"message": message, "type": "warning"}))
            self._dropped_lines = 0
        for _ in range(min(len(self._lines), LINES_PER_BATCH)):
            yield self.report("log", self._lines[0])
            self._lines.popleft()
        for kind, fields in list(self._latest.items()):
            if not (is_outcome(kind) and self._lines):
                yield self.report(kind, fields)
                del self._latest[kind]


class Report(NamedTuple):
    attempt: Held
    kind: str
    json: bytes


class Outbox:
    def __init__(self) -> None:
        self._waiting: dict[int, Held] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def put(self, attempt: Held, kind: str, fields: bytes) -> None:
        attempt.put(kind, fields)
        self._waiting[attempt.number] = attempt

    def take_batch(self) -> list[Report]:
        """Attempts take turns. A report that is too large for a batch goes alone."""
        batch: list[Report] = []
        size = 0
        for attempt in list(self._waiting.values()):
            for report in () if attempt.is_over else attempt.unsent():
                size += len(report.json)
                if batch and (size > BATCH_BYTES or len(batch) == BATCH_REPORTS):
                    self._send_to_back(attempt, batch[-1].attempt is attempt)
                    return batch
                batch.append(report)
            self._send_to_back(attempt, True)
        return batch

    def _send_to_back(self, attempt: Held, had_turn: bool) -> None:
        if had_turn:
            del self._waiting[attempt.number]
            if attempt.has_unsent():
                self._waiting[attempt.number] = attempt
