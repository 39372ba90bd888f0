"""One RQ worker. It is the SimpleWorker, which does not fork for each job as the default one does."""

from redis import Redis
from rq import Queue, SimpleWorker

from workload import HOST, PORT, QUEUE, Payload, Run


def handle(payload: Payload) -> None:
    if run.handle():
        run.end()


queue = Queue(QUEUE, connection=Redis(HOST, PORT))
run = Run(
    lambda payloads: queue.enqueue_many([Queue.prepare_data("__main__.handle", [one]) for one in payloads])
)
SimpleWorker([queue], connection=queue.connection).work(logging_level="WARNING")
