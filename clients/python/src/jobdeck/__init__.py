"""Add, await and run the jobs of a Jobdeck server."""

from ._active_job import ActiveJob
from ._client import AsyncClient, Client
from ._errors import ApiError, Cancelled, GiveUp, JobdeckError, RetryAfter, Snooze, Unreachable
from ._options import Duration, JobOptions, JobSettings, NewJob, WorkflowStep
from ._records import (
    Input,
    Job,
    JobRef,
    JobSummary,
    LogEntry,
    Membership,
    Queue,
    Status,
    Workflow,
    WorkflowJob,
    WorkflowSummary,
)
from ._worker import Worker

__all__ = [
    "ActiveJob",
    "ApiError",
    "AsyncClient",
    "Cancelled",
    "Client",
    "Duration",
    "GiveUp",
    "Input",
    "Job",
    "JobOptions",
    "JobRef",
    "JobSettings",
    "JobSummary",
    "JobdeckError",
    "LogEntry",
    "Membership",
    "NewJob",
    "Queue",
    "RetryAfter",
    "Snooze",
    "Status",
    "Unreachable",
    "Worker",
    "Workflow",
    "WorkflowJob",
    "WorkflowStep",
    "WorkflowSummary",
]
