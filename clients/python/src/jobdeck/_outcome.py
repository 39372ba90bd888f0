"""Calls a handler, and turns what it returns or raises into the report that ends its attempt."""

import inspect
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ._active_job import ActiveJob
from ._errors import GiveUp, RetryAfter, Snooze
from ._job_log import current_job
from ._options import encode, printable, to_wire

Handler: TypeAlias = Callable[[ActiveJob], Any]

REQUEST_BYTES = 32 * 1000 * 1000
"""The server hangs up on a larger request, which would look like an outage."""
ERROR_CHARACTERS = 16_000


class Outcome(NamedTuple):
    kind: str
    fields: bytes


PASS_BACK = Outcome("snooze", encode({"delay": 0}))


def is_async(handler: Handler) -> bool:
    return inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(type(handler).__call__)


def _completion(job: ActiveJob, result: Any) -> Outcome:
    if inspect.iscoroutine(result):
        result.close()
        raise TypeError("the handler returned a coroutine: declare it with async def, and await that")
    fields = encode({"result": result, "add": job._added} if job._added else {"result": result})
    if len(fields) > REQUEST_BYTES:
        raise ValueError(f"the result and the added jobs have {len(fields)} bytes, which is too many to send")
    return Outcome("complete", fields)


def _failure(error: BaseException) -> Outcome:
    if isinstance(error, GiveUp | RetryAfter):
        message = str(error)
    else:
        message = "".join(traceback.format_exception_only(error)).strip()
    # The first frame is this module's. The end of a trace says the most, so a long one loses its start.
    frames = error.__traceback__ and error.__traceback__.tb_next
    stack = "".join(traceback.format_exception(type(error), error, frames))
    fields = {"error": printable(message[:ERROR_CHARACTERS]), "stack": printable(stack[-ERROR_CHARACTERS:])}
    try:
        if isinstance(error, Snooze):
            return Outcome("snooze", encode(to_wire({"delay": error.delay})))
        if isinstance(error, RetryAfter):
            return Outcome("fail", encode(fields | to_wire({"retry_after": error.delay})))
    except (TypeError, ValueError, OverflowError) as bad_delay:
        return _failure(bad_delay)
    return Outcome("give-up" if isinstance(error, GiveUp) else "fail", encode(fields))


def call(handler: Handler, job: ActiveJob) -> Outcome:
    """Call it in a context of its own, so that the job is current for this attempt alone."""
    current_job.set(job)
    try:
        job.raise_if_cancelled()
        return _completion(job, handler(job))
    except BaseException as error:
        return _failure(error)


async def call_async(handler: Handler, job: ActiveJob) -> Outcome:
    """Call it in a task of its own, for the same reason."""
    current_job.set(job)
    try:
        job.raise_if_cancelled()
        return _completion(job, await handler(job))
    except BaseException as error:
        return _failure(error)
