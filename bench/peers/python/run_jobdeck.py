"""One Jobdeck worker with a blocking or an async handler. Its drain ends when the last outcome is on disk."""

import logging
import sys
import threading

from jobdeck import ActiveJob, Client, Worker

from workload import CONCURRENCY, HOST, JOBS, PORT, QUEUE, Run

client = Client(f"http://{HOST}:{PORT}", token="")
run = Run(lambda payloads: client.add_many(QUEUE, [{"payload": payload} for payload in payloads]))


def end_once_stored() -> None:
    while client.get_queue(QUEUE).counts["completed"] < JOBS:
        pass
    run.end()


def handle(job: ActiveJob) -> None:
    if run.handle():
        threading.Thread(target=end_once_stored).start()


async def handle_async(job: ActiveJob) -> None:
    handle(job)


logging.basicConfig(level=logging.WARNING)
worker = Worker(client)
worker.handler(QUEUE, concurrency=CONCURRENCY)(handle_async if sys.argv[3] == "asyncio" else handle)
worker.run()
