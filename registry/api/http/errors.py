"""This module turns any exception into a status and one sentence."""

from dataclasses import dataclass

import structlog
from litestar import Response
from litestar.exceptions import HTTPException

from ...bundle.errors import Conflict, InvalidApp, NotFound, TooLarge
from ...protocol.publish_request import BadKey
from ...protocol.replies import Error
from ...services.errors import Forbidden, Gone, RateLimited
from ...storage.errors import Unavailable
from .bodies import AnyRequest, TooSlow
from .content import JSON, as_json
from .responses import PRIVATE

_STATUS = {
    TooLarge: 413,
    InvalidApp: 400,
    BadKey: 401,
    Forbidden: 403,
    NotFound: 404,
    TooSlow: 408,
    Conflict: 409,
    Gone: 410,
    RateLimited: 429,
    Unavailable: 503,
}

log = structlog.get_logger()


@dataclass(frozen=True)
class Failure:
    status: int
    sentence: str
    headers: dict[str, str]


def explain(request: AnyRequest, error: Exception) -> Failure:
    """Return what to tell the client of an error, and log it if it is the registry's own fault."""
    headers = {"cache-control": PRIVATE}
    request_id = request.scope.get("request_id")
    if isinstance(error, HTTPException) and error.status_code in (404, 405):
        return Failure(404, "not found", headers)
    if isinstance(error, HTTPException) and error.status_code < 500:  # Litestar's own, such as for a bad Host
        return Failure(error.status_code, error.detail, headers)
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 500)
    if status == 500:
        log.error("request failed", request_id=request_id, exc_info=error)
        return Failure(500, f"the registry failed; its log has the cause under request {request_id}", headers)
    if isinstance(error, Unavailable):
        log.warning("unavailable", request_id=request_id, cause=error.detail or str(error))
        headers["retry-after"] = "5"
    elif isinstance(error, RateLimited):
        headers["retry-after"] = str(error.retry_after)
    elif isinstance(error, BadKey):
        headers["www-authenticate"] = "Bearer"
    elif isinstance(error, TooSlow):
        headers["connection"] = "close"
    return Failure(status, str(error), headers)


def as_response(failure: Failure) -> Response[bytes]:
    body = as_json(Error(error=failure.sentence)).body
    return Response(body, status_code=failure.status, media_type=JSON, headers=failure.headers)
