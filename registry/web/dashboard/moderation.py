"""The queue of reports, one app's case, the blocklist and the audit log."""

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
from ...protocol.requests import BlockBody, BlockQuery, NoteBody, ReasonBody, TransferBody, whole_number
from ...services.accounts import access
from ...services.catalogue import details, records
from ...services.moderation import actions, blocklist, cases, erasure, reports
from .. import sign_in
from ..posted_forms import read_form
from ..rendering import go_to, link
from . import pages

_ENTRIES_A_PAGE = 100


async def _moderator(request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    assert isinstance(request, Request)
    access.require(request.registry, token := await sign_in.token_of(request), "moderate")
    request.scope["auth"] = token and token.name


@get("/")
async def queue_page(request: Request) -> Response[bytes]:
    registry, refused = request.registry, None
    if asked := request.query_params.get("app", "").strip():
        try:
            ref = asked.rpartition("/apps/")[2].partition("?")[0].strip("/").lower()  # a page's address will do
            return go_to(f"/moderation/apps/{await actions.resolve_ref(registry, ref)}", 303)
        except NotFound as error:
            refused = pages.refusal(request, error, {"app": asked})
    queue, (total, _) = await reports.queue(registry, pages.number(request, "cursor")), await reports.backlog(registry)
    return pages.show(request, "moderate/queue.html", refused, queue=queue, total=total)


@get("/apps/{id:str}")
async def case_page(request: Request) -> Response[bytes]:
    return await _case(request)


@post("/apps/{id:str}")
async def case_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    then = link(request.scope["path"], done=1, was=form.get("was"))  # whose it was, to undo a transfer
    return await pages.answer(request, form, _act(request, form), partial(_case, request), then)


async def _act(request: Request, form: pages.Form) -> None:
    def why() -> ReasonBody:
        return ReasonBody(reason=form.get("reason", ""))

    def number(name: str) -> int:
        return whole_number(form.get(name), name) or 0

    registry, actor = request.registry, request.auth
    app = registry, actor, _app_id(request)
    match form.get("action"):
        case "dismiss":
            await actions.resolve_reports(*app, NoteBody(note=why().reason), number("up_to"))
        case "reopen":
            await actions.reopen_reports(*app, number("resolved_at"))
        case "mark":
            await actions.mark_nsfw(*app, True, why().reason)
        case "unmark":
            await actions.mark_nsfw(*app, False)
        case "take-down":
            await actions.take_down(*app, why())
        case "reinstate":
            await actions.restore(*app)
        case "erase" if form.get("sure"):
            await erasure.erase(*app, why())
        case "erase":
            raise InvalidApp("erasing cannot be undone: tick the box to confirm it")
        case "ban":
            await actions.set_ban(registry, actor, form.get("creator", ""), why())
        case "unban":
            await actions.set_ban(registry, actor, form.get("creator", ""), None)
        case "transfer":
            await actions.transfer(*app, TransferBody(to=form.get("to", "").removeprefix("@"), reason=why().reason))
        case _:
            raise InvalidApp("there is no such action")


async def _case(request: Request, refused: pages.Refusal | None = None) -> Response[bytes]:
    registry, app_id = request.registry, _app_id(request)
    case = await cases.read(registry, app_id, pages.number(request, "cursor"))
    others = (group.app for group in (await reports.queue(registry)).reports if group.app.id != app_id)
    values = {"next_app": next(others, None), "was": request.query_params.get("was"), "limits": limits}
    return pages.show(request, "moderate/case.html", refused, case=case, **values)


@get("/apps/{id:str}/media/{name:str}")
async def reported_media(request: Request, name: FromPath[str]) -> Response[bytes]:
    return await pages.media(request, await records.read(request.registry, _app_id(request)), name)


@get("/apps/{id:str}/samples/{digest:str}")
async def reported_sample(request: Request, digest: FromPath[str]) -> Response[bytes]:
    stored, media_type = await cases.sample(request.registry, _app_id(request), digest)
    return await ranges.blob(request, stored, media_type or OPAQUE, responses.PRIVATE)


@get("/blocklist")
async def blocklist_page(request: Request) -> Response[bytes]:
    return await _blocklist(request)


@post("/blocklist")
async def blocklist_form(request: Request) -> Response[bytes]:
    async def work() -> None:
        if form.get("action") == "unblock":
            with suppress(NotFound):  # the form was sent twice
                await blocklist.unblock(request.registry, request.auth, BlockQuery.model_validate(entry))
        else:
            reason = ReasonBody(reason=entry["reason"]).reason
            await blocklist.block(request.registry, request.auth, BlockBody.model_validate(entry | {"reason": reason}))

    form = await read_form(request)
    entry = {name: form.get(name, "") for name in ("kind", "name", "reason")}
    then = link("/moderation/blocklist", entry if form.get("action") == "unblock" else {}, done=1)  # for its undo
    return await pages.answer(request, form, work(), partial(_blocklist, request), then)


async def _blocklist(request: Request, refused: pages.Refusal | None = None) -> Response[bytes]:
    entries, lifted = await blocklist.list_blocked(request.registry), dict(request.query_params.items())
    return pages.show(request, "moderate/blocklist.html", refused, entries=entries, lifted=lifted, limits=limits)


@get("/audit")
async def audit_page(request: Request) -> Response[bytes]:
    query, before = request.query_params.get("q", ""), pages.number(request, "before")
    found = await actions.search_audit_log(request.registry, query, before, _ENTRIES_A_PAGE + 1)
    older = found[-2].id if len(found) > _ENTRIES_A_PAGE else None
    return pages.show(request, "moderate/audit.html", entries=found[:_ENTRIES_A_PAGE], query=query, older=older)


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
        blocklist_page,
        blocklist_form,
        audit_page,
    ],
    guards=[_moderator],
)
