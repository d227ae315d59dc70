"""How a signed-in page is sent, and how it answers a form."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from litestar import Response

from ...api.http import errors, ranges, responses
from ...api.http.bodies import AnyRequest
from ...api.http.requests import Request
from ...bundle.errors import AppError
from ...protocol.requests import whole_number
from ...services.catalogue.records import Record
from .. import visitor
from ..rendering import HTML, PAGE_HEADERS, go_to, render

Form = dict[str, str]

# A draft's picture is in its page, since it is stored nowhere.
_POLICY = PAGE_HEADERS["content-security-policy"].replace("img-src 'self'", "img-src 'self' data:")
_HEADERS = PAGE_HEADERS | {"content-security-policy": _POLICY, "cache-control": responses.PRIVATE}


class Refusal(NamedTuple):
    """With the form, so that the page can show what was typed."""

    failure: errors.Failure
    typed: Form


def refusal(request: AnyRequest, error: AppError, typed: Form) -> Refusal:
    return Refusal(errors.explain(request, error), typed)


def show(request: AnyRequest, template: str, refused: Refusal | None = None, **values: Any) -> Response[bytes]:
    failure, typed = refused or (None, {})
    who = visitor.of(request)._replace(path=request.scope["path"], is_signed_in=template != "manage/key.html")
    done = request.method == "GET" and "done" in request.query_params
    page = render(template, who, failure=failure, typed=typed, done=done, **values)
    status, headers = (failure.status, failure.headers) if failure else (200, {})
    return Response(page.body, status_code=status, media_type=HTML, headers=headers | _HEADERS)


async def answer(
    request: Request,
    form: Form,
    work: Awaitable[object],
    page: Callable[[Refusal], Awaitable[Response[bytes]]],
    then: str | None = None,
) -> Response[bytes]:
    """Leads back to the page, so that a reload sends nothing. If the work is refused, the page says why."""
    try:
        await work
    except AppError as error:
        return await page(refusal(request, error, form))
    return go_to(then or f"{request.scope['path']}?done=1", 303)


def number(request: Request, name: str) -> int:
    return whole_number(request.query_params.get(name), name) or 0


async def media(request: Request, record: Record, name: str) -> Response[bytes]:
    return await ranges.blob(request, *record.file(name), responses.PRIVATE)
