"""A remote worker for Jobdeck, with nothing but Python's standard library.

    python3 examples/worker.py http://127.0.0.1:3000 QUEUE

It adds up the payload's "numbers". If the server has users, set JOBDECK_TOKEN to a worker's token.
"""

import json
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

HEARTBEAT_SECONDS: float = 5


class AttemptOver(Exception):
    """The job was cancelled, timed out, or went to another worker."""


def handle(payload: Any, report: Callable[..., None]) -> dict[str, float]:
    """Your work goes here. What it returns is the job's result, and what it raises fails the attempt."""
    numbers: list[float] = payload["numbers"]
    report("log", message=f"Adding {len(numbers)} numbers")
    total: float = 0
    for done, number in enumerate(numbers, start=1):
        total += number
        report("progress", progress=100 * done / len(numbers))
    return {"sum": total}


def post(url: str, **body: Any) -> Any:
    """Tries until the server and its store answer."""
    headers: dict[str, str] = {"Content-Type": "application/json"}
    if token := os.environ.get("JOBDECK_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    while True:
        try:
            with urlopen(Request(url, json.dumps(body).encode(), headers), timeout=60) as reply:
                return json.load(reply)
        except HTTPError as error:
            if error.code == 409:
                raise AttemptOver(json.load(error)["detail"]) from None
            if error.code < 500:
                raise RuntimeError(f"{url}: {error.read().decode()}") from None
            print(f"{url}: {error}; trying again", file=sys.stderr)
        except OSError as error:
            print(f"{url}: {error}; trying again", file=sys.stderr)
        time.sleep(1)


def run(queue: str, job: dict[str, Any]) -> None:
    ended: threading.Event = threading.Event()

    def report(kind: str, **fields: Any) -> None:
        post(f"{queue}/jobs/{job['id']}/{kind}", attempt=job["attempt"], **fields)

    def beat() -> None:
        try:
            while not ended.wait(HEARTBEAT_SECONDS):
                report("heartbeat")
        except AttemptOver:
            pass  # The handler hears of it at its next report.

    threading.Thread(target=beat, daemon=True).start()
    try:
        report("complete", result=handle(job["payload"], report))
    except AttemptOver:
        raise
    except Exception as error:
        report("fail", error=f"{type(error).__name__}: {error}", stack=traceback.format_exc())
    finally:
        ended.set()


def main(server: str, name: str) -> None:
    queue: str = f"{server.rstrip('/')}/api/v1/queues/{name}"
    while True:
        for job in post(f"{queue}/claim", worker=f"{socket.gethostname()}-{os.getpid()}", wait="30s"):
            try:
                run(queue, job)
            except AttemptOver as why:
                print(why, file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
