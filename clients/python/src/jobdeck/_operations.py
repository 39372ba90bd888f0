"""Every call of a client. `Client` and `AsyncClient` make their methods from these."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias, TypeVar, Unpack
from uuid import UUID, uuid4

from ._http import path
from ._options import Duration, JobOptions, NewJob, WorkflowStep, seconds, to_wire
from ._records import (
    Job,
    JobRef,
    JobSummary,
    Queue,
    Status,
    Workflow,
    WorkflowJob,
    WorkflowState,
    WorkflowSummary,
)
from ._steps import Caller, Listing, Request, Steps

WhichJob: TypeAlias = JobRef | UUID | str
WhichWorkflow: TypeAlias = WorkflowSummary | UUID | str
Awaited = TypeVar("Awaited", Job, Workflow)

LONGEST_POLL_SECONDS: float = 30
"""Proxies often cut off a request after a minute of silence."""


def _adding(route: str, items: list[dict[str, Any]], body: Any, traceparent: str | None) -> Request:
    """Gives each item an id, by which the server knows it if it comes twice. A debounce keeps no id."""
    is_idempotent = True
    for item in items:
        if str(item.get("onDuplicate", "")).strip().lower() == "replace":
            is_idempotent = False
        elif not (item.get("id") or str(item.get("idempotencyKey", "")).strip()):
            item["id"] = str(uuid4())
    return Request("POST", route, body, traceparent=traceparent, is_idempotent=is_idempotent)


def _adding_one(queue: str, payload: Any, options: JobOptions, traceparent: str | None) -> Request:
    job = to_wire({"payload": payload, **options})
    return _adding(path("queues", queue, "jobs"), [job], job, traceparent)


def _job_path(job: WhichJob) -> str:
    return path("queues", job.queue, "jobs", job.id) if isinstance(job, JobRef) else path("jobs", job)


def _workflow_path(workflow: WhichWorkflow) -> str:
    return path("workflows", workflow.id if isinstance(workflow, WorkflowSummary) else workflow)


def _until_finished(
    self: Caller,
    request: Request,
    record: Callable[[Any], Awaited],
    route: Callable[[Awaited], str],
    timeout: float | timedelta | None,
) -> Steps[Awaited]:
    deadline = math.inf if timeout is None else time.monotonic() + seconds("the time to wait", timeout)
    while True:
        poll = max(0, min(LONGEST_POLL_SECONDS, deadline - time.monotonic()))
        found = record((yield from self._send(replace(request, wait=poll), deadline)))
        if found.is_finished:
            return found
        if time.monotonic() >= deadline:
            raise TimeoutError(f"{found!r} has not finished")
        request = Request("GET", route(found))


def _act(self: Caller, method: str, route: str, fields: Mapping[str, Any] | None = None) -> Steps[Any]:
    body = None if fields is None else to_wire(fields)
    return self._send(Request(method, route, body, is_idempotent=False))


def _act_on_job(
    self: Caller, job: WhichJob, method: str, action: str, fields: Mapping[str, Any] | None = None
) -> Steps[Job]:
    known = job if isinstance(job, JobRef) else (yield from get(self, job))
    return Job((yield from _act(self, method, _job_path(known) + action, fields)))


def add(
    self: Caller,
    queue: str,
    payload: Any = None,
    *,
    traceparent: str | None = None,
    **options: Unpack[JobOptions],
) -> Steps[Job]:
    """Adds a job. If its id or key is in use, it returns the job that has it."""
    return Job((yield from self._send(_adding_one(queue, payload, options, traceparent))))


def add_many(
    self: Caller, queue: str, jobs: Iterable[NewJob], *, traceparent: str | None = None
) -> Steps[list[Job]]:
    """Adds up to 10,000 jobs in one request. One that is invalid refuses them all."""
    items = [to_wire(job) for job in jobs]
    added = yield from self._send(_adding(path("queues", queue, "jobs"), items, items, traceparent))
    return [Job(job) for job in added]


def add_and_wait(
    self: Caller,
    queue: str,
    payload: Any = None,
    *,
    wait_timeout: float | timedelta | None = None,
    traceparent: str | None = None,
    **options: Unpack[JobOptions],
) -> Steps[Job]:
    """Adds a job and waits for it in the same request, as a queue that keeps no finished jobs needs."""
    request = _adding_one(queue, payload, options, traceparent)
    return _until_finished(self, request, Job, _job_path, wait_timeout)


def get(self: Caller, job: WhichJob) -> Steps[Job]:
    """Reads a job, with its payload, result and log."""
    return Job((yield from self._send(Request("GET", _job_path(job)))))


def wait(self: Caller, job: WhichJob, timeout: float | timedelta | None = None) -> Steps[Job]:
    """Returns the job once it has completed, given up or been cancelled. Raises TimeoutError otherwise."""
    return _until_finished(self, Request("GET", _job_path(job)), Job, _job_path, timeout)


def jobs(
    self: Caller,
    queue: str | None = None,
    *,
    status: Status | Literal["ready", "scheduled"] | None = None,
    search: str | None = None,
) -> Listing[JobSummary]:
    """Iterates over the jobs of one queue or of all, and reads each page when it is needed."""
    route = path("jobs") if queue is None else path("queues", queue, "jobs")
    return Listing(route, {"status": status, "search": search, "limit": 200}, "jobs", JobSummary)


def cancel(self: Caller, job: WhichJob, *, reason: str | None = None) -> Steps[Job]:
    """Cancels an unfinished job. Its handler is told to stop."""
    return _act_on_job(self, job, "POST", "/cancel", {"reason": reason})


def retry(
    self: Caller,
    job: WhichJob,
    *,
    date_enable: datetime | str | None = None,
    keep_checkpoint: bool = True,
    reason: str | None = None,
) -> Steps[Job]:
    """Runs a failed or finished job again, with its retries restored."""
    fields = {"date_enable": date_enable, "keep_checkpoint": keep_checkpoint, "reason": reason}
    return _act_on_job(self, job, "POST", "/retry", fields)


def delay(self: Caller, job: WhichJob, delay: Duration, *, reason: str | None = None) -> Steps[Job]:
    """Makes a pending job due that long from now. A delay of 0 runs it now."""
    return _act_on_job(self, job, "POST", "/delay", {"delay": delay, "reason": reason})


def remove(self: Caller, job: WhichJob) -> Steps[Job]:
    """Deletes a job, and returns it as it was."""
    return _act_on_job(self, job, "DELETE", "")


def add_workflow(
    self: Caller,
    jobs: Mapping[str, WorkflowStep],
    *,
    name: str | None = None,
    id: UUID | str | None = None,
    idempotency_key: str | None = None,
    traceparent: str | None = None,
) -> Steps[Workflow]:
    """Adds jobs that wait for each other by their keys. All of them run or none."""
    steps = {key: to_wire({"payload": None, **job}) for key, job in jobs.items()}
    body = to_wire({"jobs": steps, "name": name, "id": id, "idempotency_key": idempotency_key})
    return Workflow((yield from self._send(_adding(path("workflows"), [body], body, traceparent))))


def get_workflow(self: Caller, workflow: WhichWorkflow) -> Steps[Workflow]:
    """Reads a workflow, with its first 500 jobs."""
    return Workflow((yield from self._send(Request("GET", _workflow_path(workflow)))))


def wait_workflow(
    self: Caller, workflow: WhichWorkflow, timeout: float | timedelta | None = None
) -> Steps[Workflow]:
    """Returns the workflow once all its jobs have finished, in any way. Raises TimeoutError otherwise."""
    return _until_finished(self, Request("GET", _workflow_path(workflow)), Workflow, _workflow_path, timeout)


def workflows(
    self: Caller, *, state: WorkflowState | None = None, search: str | None = None
) -> Listing[WorkflowSummary]:
    """Iterates over the workflows, the newest first."""
    return Listing(path("workflows"), {"state": state, "search": search}, "workflows", WorkflowSummary)


def workflow_jobs(self: Caller, workflow: WhichWorkflow) -> Listing[WorkflowJob]:
    """Iterates over all the jobs of a workflow, in the order of adding."""
    return Listing(_workflow_path(workflow), {}, "jobs", WorkflowJob)


def cancel_workflow(self: Caller, workflow: WhichWorkflow, *, reason: str | None = None) -> Steps[Workflow]:
    """Cancels the workflow's unfinished jobs."""
    return Workflow((yield from _act(self, "POST", _workflow_path(workflow) + "/cancel", {"reason": reason})))


def retry_workflow(self: Caller, workflow: WhichWorkflow) -> Steps[Workflow]:
    """Runs again whatever did not complete."""
    return Workflow((yield from _act(self, "POST", _workflow_path(workflow) + "/retry", {})))


def remove_workflow(self: Caller, workflow: WhichWorkflow) -> Steps[Workflow]:
    """Deletes a workflow with its jobs, and returns it as it was."""
    return Workflow((yield from _act(self, "DELETE", _workflow_path(workflow))))


def get_queue(self: Caller, queue: str) -> Steps[Queue]:
    """Reads a queue's counts, and whether it is paused."""
    return Queue((yield from self._send(Request("GET", path("queues", queue)))))


def pause(
    self: Caller, queue: str, *, duration: Duration | None = None, reason: str | None = None
) -> Steps[Queue]:
    """Stops all workers from starting the queue's jobs, until it is resumed or `duration` has passed."""
    fields = {"for": duration, "reason": reason}
    return Queue((yield from _act(self, "POST", path("queues", queue, "pause"), fields)))


def resume(self: Caller, queue: str, *, reason: str | None = None) -> Steps[Queue]:
    """Ends a queue's pause."""
    return Queue((yield from _act(self, "POST", path("queues", queue, "resume"), {"reason": reason})))
