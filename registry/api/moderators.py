from ..bundle import fields
from ..services.catalogue import replies
from ..services.moderation import actions, blocklist
from . import schemas
from .http import requests
from .http.bodies import small_json
from .http.requests import app_id, moderator, registry_of
from .http.responses import private
from .routing import Param, Request, Response, Routes

routes = Routes("Moderators", auth="moderator")
_AUDIT_PAGE = 200


@routes("GET", "/v1/admin/reports", reply=schemas.Reports)
async def list_reports(request: Request) -> Response:
    """Open reports, grouped by app, for the 200 most reported."""
    moderator(request)
    return private({"reports": await actions.report_queue(registry_of(request))})


@routes("POST", "/v1/admin/reports/{id}/resolve", body=schemas.NoteBody, reply=schemas.Counted, errors=(409,))
async def resolve_reports(request: Request) -> Response:
    """Resolve all open reports on the app with this id."""
    actor, note = moderator(request), (await small_json(request)).get("note")
    count = await actions.resolve_reports(registry_of(request), actor, app_id(request), note)
    return private({"ok": True, "count": count})


@routes("POST", "/v1/admin/apps/{id}/takedown", body=schemas.ReasonBody, reply=replies.Ok, errors=(409,))
async def take_down(request: Request) -> Response:
    """Remove an app from every route, and resolve its reports."""
    actor, reason = moderator(request), (await small_json(request)).get("reason")
    await actions.take_down(registry_of(request), actor, app_id(request), reason)
    return private({"ok": True})


@routes("POST", "/v1/admin/apps/{id}/restore", reply=replies.Ok, errors=(409,))
async def reinstate(request: Request) -> Response:
    """Undo a takedown."""
    await actions.restore(registry_of(request), moderator(request), app_id(request))
    return private({"ok": True})


@routes("POST", "/v1/admin/apps/{id}/nsfw", body=schemas.NsfwBody, reply=replies.Ok, errors=(409,))
async def mark_nsfw(request: Request) -> Response:
    """Set or lift the moderator's NSFW mark, which no update can lift."""
    actor, nsfw = moderator(request), fields.flag((await small_json(request)).get("nsfw", True), "nsfw")
    await actions.mark_nsfw(registry_of(request), actor, app_id(request), nsfw)
    return private({"ok": True})


@routes("POST", "/v1/admin/apps/{id}/transfer", body=schemas.TransferBody, reply=schemas.Transferred, errors=(409,))
async def transfer(request: Request) -> Response:
    """Give an app to another creator."""
    actor, to = moderator(request), (await small_json(request)).get("to")
    return private({"ok": True, "slug": await actions.transfer(registry_of(request), actor, app_id(request), to)})


@routes("POST", "/v1/admin/creators/{creator}/ban", body=schemas.ReasonBody, reply=schemas.Counted)
async def ban(request: Request) -> Response:
    """Ban a creator, named by handle, by creator id or by one of their apps' ids, and hide their apps."""
    actor, reason = moderator(request), (await small_json(request)).get("reason")
    count = await actions.set_ban(registry_of(request), actor, request.path_params["creator"], True, reason)
    return private({"ok": True, "count": count})


@routes("POST", "/v1/admin/creators/{creator}/unban", reply=schemas.Counted, errors=(400,))
async def unban(request: Request) -> Response:
    """Lift a ban."""
    count = await actions.set_ban(registry_of(request), moderator(request), request.path_params["creator"], False)
    return private({"ok": True, "count": count})


@routes("GET", "/v1/admin/blocklist", reply=schemas.Blocklist)
async def list_blocked(request: Request) -> Response:
    """Blocked node packs and classes, each with the apps whose latest version uses it."""
    moderator(request)
    return private({"blocklist": await blocklist.list_blocked(registry_of(request))})


@routes("POST", "/v1/admin/blocklist", body=schemas.BlockBody, reply=replies.Blocked)
async def block(request: Request) -> Response:
    """Refuse new publishes that use a node pack or class, and find the apps that already do."""
    actor, body = moderator(request), await small_json(request)
    return private(await blocklist.block(registry_of(request), actor, *map(body.get, ("kind", "name", "reason"))))


@routes(
    "DELETE",
    "/v1/admin/blocklist",
    query={"kind": Param("pack or class.", required=True), "name": Param("Its name.", required=True)},
    reply=replies.Ok,
    errors=(400,),
)
async def unblock(request: Request) -> Response:
    """Take an entry off the blocklist."""
    query = request.query_params
    await blocklist.unblock(registry_of(request), moderator(request), query.get("kind"), query.get("name"))
    return private({"ok": True})


@routes(
    "GET",
    "/v1/admin/audit",
    query={"subject": Param("An app id or a creator id."), "before": Param("An entry's id.", {"type": "integer"})},
    reply=schemas.AuditLog,
    errors=(400,),
)
async def read_audit_log(request: Request) -> Response:
    """Owners' and moderators' actions, newest first, 200 at a time."""
    moderator(request)
    subject, before = request.query_params.get("subject", ""), request.query_params.get("before")
    entries = await actions.audit_log(registry_of(request), subject, requests.number(before, "before"), _AUDIT_PAGE)
    return private({"entries": entries})
