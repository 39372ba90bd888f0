"""What a call raises, and what a handler raises to choose its outcome."""

from ._options import Duration


class JobdeckError(Exception):
    """A call or a worker has failed."""


class ApiError(JobdeckError):
    """The server refused a request. `detail` names the cause."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status, detail)
        self.status: int = status
        self.detail: str = detail

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})"


class ForeignReply(ApiError):
    """Something else than Jobdeck answered, such as a proxy."""


class Unreachable(JobdeckError):
    """No reply came. If `may_have_arrived`, the server may still have done what was asked."""

    def __init__(self, message: str, may_have_arrived: bool = True) -> None:
        super().__init__(message)
        self.may_have_arrived: bool = may_have_arrived


class GiveUp(Exception):
    """Raise it in a handler to fail the job with no retry."""


class Snooze(Exception):
    """Raise it in a handler to run the job again after `delay`, using up no retry."""

    def __init__(self, delay: Duration) -> None:
        super().__init__(delay)
        self.delay: Duration = delay


class RetryAfter(Exception):
    """Raise it in a handler to fail the attempt, and have any retry wait `delay` instead of the back-off."""

    def __init__(self, delay: Duration, message: str = "The handler asked for a later retry") -> None:
        super().__init__(delay, message)
        self.delay: Duration = delay
        self.message: str = message

    def __str__(self) -> str:
        return self.message


class Cancelled(BaseException):
    """The attempt is over, so its handler should stop. `except Exception` lets it pass, as in asyncio."""
