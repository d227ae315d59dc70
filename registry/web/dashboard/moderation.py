"""These are the moderators' pages: the queue of reports, one app's case, the blocklist and the audit log."""

from contextlib import suppress
from functools import partial
from typing import Any

from litestar import Response, Router, get, post
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.params import FromPath

from ...api.http import ranges, responses
from ...api.http.content import OPAQUE
from ...api.http.requests import Request
from ...bundle import limits
from ...bundle.errors import InvalidApp, NotFound
from ...protocol.moderation import ErasureBody
from ...protocol.requests import BlockBody, BlockQuery, NoteBody, ReasonBody, RemovalBody, TransferBody, whole_number
from ...services.accounts import access
from ...services.catalogue import details, records
from ...services.moderation import actions, audit, blocklist, cases, erasure, held, reach, reports
from .. import sign_in
from ..posted_forms import read_form
from ..rendering import go_to, link
from . import pages, wave_pages

_ENTRIES_A_PAGE = 100


async def require_moderator(request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    assert isinstance(request, Request)
    token = await sign_in.token_of(request)
    access.require(request.registry, token, "moderate")
    request.scope["auth"] = token.name if token else None


@get("/")
async def queue_page(request: Request) -> Response[bytes]:
    """Show the queue, or go to the case of the app that was typed into its search box."""
    registry = request.registry
    refused = None
    typed = request.query_params.get("app", "").strip()
    if typed:
        ref = typed.rpartition("/apps/")[2].partition("?")[0].strip("/").lower()  # a page's address will do
        try:
            return go_to(f"/moderation/apps/{await actions.resolve_ref(registry, ref)}", 303)
        except NotFound as error:
            refused = pages.refusal(request, error, {"app": typed})
    queue = await reports.queue(registry, pages.number(request, "cursor"))
    total, _ = await reports.backlog(registry)
    return pages.show(request, "moderate/queue.html", refused, queue=queue, total=total)


@get("/apps/{id:str}")
async def case_page(request: Request) -> Response[bytes]:
    return await _show_case(request)


@post("/apps/{id:str}")
async def case_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    then = link(request.scope["path"], done=1, was=form.get("was"))  # whose it was, to undo a transfer
    return await pages.answer(request, form, _act(request, form), partial(_show_case, request), then)


async def _act(request: Request, form: pages.Form) -> None:

    def required_reason() -> ReasonBody:
        return ReasonBody(reason=form.get("reason", ""))

    def removal() -> RemovalBody:
        return RemovalBody(
            reason=form.get("reason", ""), public_reason=form.get("public_reason"), harmful="harmful" in form
        )

    def number(name: str) -> int:
        return whole_number(form.get(name), name) or 0

    registry = request.registry
    actor = request.auth
    app_id = _app_id(request)
    match form.get("action"):
        case "dismiss":
            note = NoteBody(note=required_reason().reason)
            await actions.resolve_reports(registry, actor, app_id, note, number("up_to"))
        case "reopen":
            await actions.reopen_reports(registry, actor, app_id, number("resolved_at"))
        case "mark":
            await actions.mark_nsfw(registry, actor, app_id, True, required_reason().reason)
        case "unmark":
            await actions.mark_nsfw(registry, actor, app_id, False)
        case "take-down":
            await actions.take_down(registry, actor, app_id, removal())
        case "approve":
            await actions.approve(registry, actor, app_id)
        case "reject":
            await actions.reject(registry, actor, app_id, required_reason())
        case "reinstate":
            await actions.restore(registry, actor, app_id)
        case "erase" if form.get("sure"):
            asked = ErasureBody(**removal().model_dump(), may_return="may_return" in form)
            await erasure.erase_as_moderator(registry, actor, app_id, asked)
        case "erase":
            raise InvalidApp("erasing cannot be undone: tick the box to confirm it")
        case "ban":
            await actions.set_ban(registry, actor, form.get("creator", ""), required_reason())
        case "unban":
            await actions.set_ban(registry, actor, form.get("creator", ""), None)
        case "transfer":
            transfer = TransferBody(to=form.get("to", "").removeprefix("@"), reason=required_reason().reason)
            await actions.transfer(registry, actor, app_id, transfer)
        case _:
            raise InvalidApp("there is no such action")


async def _show_case(request: Request, refused: pages.Refusal | None = None) -> Response[bytes]:
    app_id = _app_id(request)
    case = await cases.read(request.registry, app_id, pages.number(request, "cursor"))
    was = request.query_params.get("was")
    return pages.show(request, "moderate/case.html", refused, case=case, was=was, limits=limits)


@get("/apps/{id:str}/media/{name:str}")
async def reported_media(request: Request, name: FromPath[str]) -> Response[bytes]:
    return await pages.media(request, await records.read(request.registry, _app_id(request)), name)


@get("/apps/{id:str}/samples/{digest:str}")
async def reported_sample(request: Request, digest: FromPath[str]) -> Response[bytes]:
    stored, media_type = await cases.sample(request.registry, _app_id(request), digest)
    return await ranges.blob(request, stored, media_type or OPAQUE, responses.PRIVATE)


@get("/held")
async def held_page(request: Request) -> Response[bytes]:
    page = await held.waiting(request.registry, pages.number(request, "cursor"))
    return pages.show(request, "moderate/held.html", page=page)


@get("/reach")
async def reach_page(request: Request) -> Response[bytes]:
    page = await reach.apps_with_reach(request.registry, pages.number(request, "cursor"))
    return pages.show(request, "moderate/reach.html", page=page)


@get("/blocklist")
async def blocklist_page(request: Request) -> Response[bytes]:
    return await _show_blocklist(request)


@post("/blocklist")
async def blocklist_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    entry = {name: form.get(name, "") for name in ("kind", "name", "reason")}
    show_again = partial(_show_blocklist, request)
    if form.get("action") == "unblock":
        with_undo = link("/moderation/blocklist", entry, done=1)
        return await pages.answer(request, form, _unblock(request, entry), show_again, with_undo)
    return await pages.answer(request, form, _block(request, entry), show_again, link("/moderation/blocklist", done=1))


async def _block(request: Request, entry: pages.Form) -> None:
    reason = ReasonBody(reason=entry["reason"]).reason  # which is required here
    await blocklist.block(request.registry, request.auth, BlockBody.model_validate(entry | {"reason": reason}))


async def _unblock(request: Request, entry: pages.Form) -> None:
    with suppress(NotFound):  # the form was sent twice
        await blocklist.unblock(request.registry, request.auth, BlockQuery.model_validate(entry))


async def _show_blocklist(request: Request, refused: pages.Refusal | None = None) -> Response[bytes]:
    entries = await blocklist.list_blocked(request.registry)
    lifted = dict(request.query_params.items())
    return pages.show(request, "moderate/blocklist.html", refused, entries=entries, lifted=lifted, limits=limits)


@get("/audit")
async def audit_page(request: Request) -> Response[bytes]:
    query = request.query_params.get("q", "")
    before = pages.number(request, "before")
    entries = await audit.search(request.registry, query, before, _ENTRIES_A_PAGE + 1)
    older = entries[-2].id if len(entries) > _ENTRIES_A_PAGE else None
    return pages.show(request, "moderate/audit.html", entries=entries[:_ENTRIES_A_PAGE], query=query, older=older)


def _app_id(request: Request) -> str:
    return details.app_id(request.path_params["id"])


ROUTER = Router(
    "/moderation",
    route_handlers=[
        queue_page,
        case_page,
        case_form,
        reported_media,
        reported_sample,
        held_page,
        *wave_pages.HANDLERS,
        reach_page,
        blocklist_page,
        blocklist_form,
        audit_page,
    ],
    guards=[require_moderator],
)
