"""This module sends a signed-in page, and answers its forms."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from litestar import Response

from ...api.http import errors, ranges, responses
from ...api.http.bodies import AnyRequest
from ...api.http.requests import Request
from ...bundle.errors import AppError
from ...protocol.requests import whole_number
from ...services.catalogue.records import AppRecord
from .. import visitor
from ..rendering import HTML, PAGE_HEADERS, go_to, render

Form = dict[str, str]

# A draft's picture is in its page, since it is stored nowhere.
_POLICY = PAGE_HEADERS["content-security-policy"].replace("img-src 'self'", "img-src 'self' data:")
_HEADERS = PAGE_HEADERS | {"content-security-policy": _POLICY, "cache-control": responses.PRIVATE}


class Refusal(NamedTuple):
    """A Refusal says why a form failed, and keeps the form so that the page can show what was typed."""

    failure: errors.Failure
    typed: Form


def refusal(request: AnyRequest, error: AppError, typed: Form) -> Refusal:
    return Refusal(errors.explain(request, error), typed)


def show(request: AnyRequest, template: str, refused: Refusal | None = None, **values: Any) -> Response[bytes]:
    """Render a signed-in page, with the status and the sentence of a refusal if there was one."""
    who = visitor.of(request)._replace(path=request.scope["path"], is_signed_in=template != "manage/key.html")
    done = request.method == "GET" and "done" in request.query_params
    if refused is None:
        page = render(template, who, failure=None, typed={}, done=done, **values)
        return Response(page.body, status_code=200, media_type=HTML, headers=dict(_HEADERS))
    failure = refused.failure
    page = render(template, who, failure=failure, typed=refused.typed, done=done, **values)
    return Response(page.body, status_code=failure.status, media_type=HTML, headers=failure.headers | _HEADERS)


async def answer(
    request: Request,
    form: Form,
    work: Awaitable[object],
    page: Callable[[Refusal], Awaitable[Response[bytes]]],
    then: str | None = None,
) -> Response[bytes]:
    """Do a form's work and redirect to its page, so that a reload sends nothing. If it is refused, show why."""
    try:
        await work
    except AppError as error:
        return await page(refusal(request, error, form))
    return go_to(then or f"{request.scope['path']}?done=1", 303)


def number(request: Request, name: str) -> int:
    """Return a number from the query, or 0 without one."""
    return whole_number(request.query_params.get(name), name) or 0


async def media(request: Request, record: AppRecord, name: str) -> Response[bytes]:
    return await ranges.blob(request, *record.file(name), responses.PRIVATE)
