"""These routes take what a visitor can send: a choice of language or of NSFW apps, a star and a report."""

import json
import secrets

from litestar import Response, Router, get, post

from ..api.http.content import Content
from ..api.http.requests import Request
from ..bundle.errors import InvalidApp
from ..protocol.requests import ReportBody, StarBody
from ..services.catalogue import details, engagement
from . import app_pages, language, visitor
from .posted_forms import from_own_pages, own_page, read_form
from .rendering import PAGE_HEADERS, go_to, link, send

NO_REASON = "a report needs a reason"


@get("/choices")
async def choices(request: Request) -> Response[bytes]:
    """Tell a public page's script what this visitor's addresses carry. A browser asks again once its cookies change."""
    marks = json.dumps(visitor.of(request).marks)
    response = await send(request, Content(marks.encode()), "private, max-age=3600")
    response.headers.update(PAGE_HEADERS)
    return response


@post("/choices")
async def choice_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    back = own_page(form.get("back", ""))
    if form.get("language") in language.NAMES:
        return _go_back(request, back, visitor.LANGUAGE, form["language"])
    if form.get("nsfw") in ("show", "hide"):
        return _go_back(request, back, visitor.NSFW, "1" if form["nsfw"] == "show" else "")
    raise InvalidApp("there is no such choice")


@post(f"{app_pages.PATH}/star")
async def star_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    app = await details.detail(request.registry, app_pages.slug(request))
    held_key = visitor.star_key(request)
    key = held_key or secrets.token_hex(16)
    if not held_key and "first" in request.query_params:
        # The browser gets its key, and then posts again. So two taps make one star: the second cancels the first.
        again = link(f"/apps/{app.slug}/star", visitor.of(request).marks)
        return go_to(again, 307, visitor.cookie(request, visitor.STARS, key))
    await engagement.set_star(request.registry, app.id, StarBody(star_key=key), request.address, "undo" not in form)
    return _go_back(request, f"/apps/{app.slug}", visitor.STARS, key)


@post(f"{app_pages.PATH}/report")
async def report_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    app = await details.detail(request.registry, app_pages.slug(request))
    report = ReportBody.model_validate(form)
    if not report.reason.strip():
        raise InvalidApp(NO_REASON)
    sender = visitor.star_key(request) or request.address
    await engagement.report(request.registry, app.id, report, request.address, sender)
    # In a cookie, because an address gets copied.
    return _go_back(request, f"/apps/{app.slug}", visitor.REPORTED, app.slug, seconds=60)


def _go_back(
    request: Request, page: str, name: str, value: str, seconds: int = visitor.COOKIE_SECONDS
) -> Response[bytes]:
    """Set a cookie, and lead to the page as the visitor is to see it with that cookie."""
    who = visitor.of(request, {name: value})
    return go_to(who.address_of(page), 303, visitor.cookie(request, name, value, seconds))


ROUTER = Router("/", route_handlers=[choices, choice_form, star_form, report_form], guards=[from_own_pages])
