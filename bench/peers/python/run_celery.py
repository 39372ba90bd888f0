"""One Celery worker. It acknowledges after the task, so that a crash loses none, and keeps no results."""

import sys

from celery import Celery

from workload import CONCURRENCY, HOST, PORT, Payload, Run

POOL = sys.argv[3]
# More processes than this only compete for the cores.
PROCESSES = 2 if POOL == "prefork" else 1

app = Celery(broker=f"redis://{HOST}:{PORT}")
app.conf.update(
    task_acks_late=True, task_ignore_result=True, worker_prefetch_multiplier=CONCURRENCY // PROCESSES
)


@app.task(name="handle")
def handle(payload: Payload) -> None:
    if run.handle():
        run.end()


def add(payloads: list[Payload]) -> None:
    with app.producer_or_acquire() as producer:
        for payload in payloads:
            handle.apply_async([payload], producer=producer)


run = Run(add)
quiet = ["--loglevel=WARNING", "--without-gossip", "--without-mingle", "--without-heartbeat"]
app.worker_main(["worker", f"--pool={POOL}", f"--concurrency={PROCESSES}", *quiet])
