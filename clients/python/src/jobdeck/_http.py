"""Where the server is, what its replies mean, and when a request is worth sending again."""

import os
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from ._errors import ApiError, ForeignReply, JobdeckError, Unreachable

REPLY_SECONDS: float = 60
"""How long a reply may take, beyond any wait that the request asks for."""
_PADDING = " \t\r\n\ufeff"
"""What a value that was read from a file may have around it."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    headers: dict[str, str] = field(repr=False)

    @staticmethod
    def of(url: str | None, token: str | None, headers: Mapping[str, str] | None) -> "Endpoint":
        url = (url or os.environ.get("JOBDECK_URL") or "http://127.0.0.1:3000").strip(_PADDING).rstrip("/")
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError(f"Jobdeck's URL must start with http:// or https://, but is {url!r}")
        token = (os.environ.get("JOBDECK_TOKEN", "") if token is None else token).strip(_PADDING)
        if not (token.isascii() and token.isprintable()):
            raise ValueError("Jobdeck's token must be one line of ASCII")
        # Compressing a batch takes longer than sending it to a server nearby.
        usual = {"content-type": "application/json", "accept-encoding": "identity"}
        if token:
            usual["authorization"] = f"Bearer {token}"
        return Endpoint(url, usual | {name.lower(): value for name, value in (headers or {}).items()})

    def httpx_options(self) -> dict[str, Any]:
        # A wait holds its connection, so a cap on connections would make other calls queue behind waits.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        return {"base_url": f"{self.url}/api/v1", "headers": self.headers, "limits": limits}

    def unreachable(self, error: httpx.RequestError) -> Unreachable:
        is_unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        address = httpx.URL(self.url).copy_with(userinfo=b"")
        failure = Unreachable(f"No reply from {address}: {error!r}", may_have_arrived=not is_unsent)
        failure.__cause__ = error
        return failure


def path(*segments: object) -> str:
    # httpx would resolve a segment of dots, and so ask for another route.
    return "".join("/" + quote(str(segment), safe="").replace(".", "%2E") for segment in segments)


def read(response: httpx.Response) -> Any:
    """Gives the reply's JSON, or raises its error."""
    try:
        body = response.json()
    except ValueError:
        cause = f"The reply to {response.url.path} is not Jobdeck's: {response.text[:200]!r}"
        raise ForeignReply(response.status_code, cause) from None
    if response.is_success:
        return body
    raise ApiError(response.status_code, str(body.get("detail", body) if isinstance(body, dict) else body))


def is_transient_status(status: int) -> bool:
    return status in (408, 429, 502, 503, 504)


def is_transient(error: JobdeckError) -> bool:
    return not isinstance(error, ApiError) or is_transient_status(error.status)


def may_have_arrived(error: JobdeckError) -> bool:
    return not isinstance(error, Unreachable) or error.may_have_arrived


def pauses() -> Iterator[float]:
    """The seconds between resends. They vary, so that clients do not all come back at once."""
    longest = 0.05
    while True:
        yield random.uniform(longest / 2, longest)
        longest = min(longest * 2, 1)
