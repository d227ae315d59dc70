"""These routes take what a visitor can send: a choice of language or of NSFW apps, a star and a report."""

import secrets

from litestar import Response, Router, post

from ..api.http.requests import Request
from ..bundle.errors import InvalidApp
from ..protocol.requests import ReportBody, StarBody
from ..services.catalogue import details, engagement
from . import app_pages, language, visitor
from .posted_forms import from_own_pages, own_page, read_form
from .rendering import go_to

NO_REASON = "a report needs a reason"


@post("/choices")
async def choice_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    if form.get("language") in language.NAMES:
        cookie = visitor.cookie(request, visitor.LANGUAGE, form["language"])
    elif form.get("nsfw") in ("show", "hide"):
        cookie = visitor.cookie(request, visitor.NSFW, "1" if form["nsfw"] == "show" else "")
    else:
        raise InvalidApp("there is no such choice")
    return go_to(own_page(form.get("back", "")), 303, cookie)


@post(f"{app_pages.PATH}/star")
async def star_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    app = await details.detail(request.registry, app_pages.slug(request))
    key = _star_key(request) or secrets.token_hex(16)
    await engagement.set_star(request.registry, app.id, StarBody(star_key=key), request.address, "undo" not in form)
    return go_to(f"/apps/{app.slug}", 303, visitor.cookie(request, visitor.STARS, key))


@post(f"{app_pages.PATH}/report")
async def report_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    app = await details.detail(request.registry, app_pages.slug(request))
    report = ReportBody.model_validate(form)
    if not report.reason.strip():
        raise InvalidApp(NO_REASON)
    sender = _star_key(request) or request.address
    await engagement.report(request.registry, app.id, report, request.address, sender)
    # In a cookie, because an address gets copied.
    return go_to(f"/apps/{app.slug}", 303, visitor.cookie(request, visitor.REPORTED, app.slug, seconds=60))


def _star_key(request: Request) -> str | None:
    return visitor.star_key(request) or visitor.star_key(request, visitor.NEXT_STARS)


ROUTER = Router("/", route_handlers=[choice_form, star_form, report_form], guards=[from_own_pages])
