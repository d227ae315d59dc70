"""These routes are for moderators."""

from litestar import Router, get
from litestar.di import NamedDependency
from litestar.params import FromPath, JSONBody

from ..protocol.moderation import (
    ClearanceBody,
    Clearances,
    Cleared,
    ErasureBody,
    HeldApps,
    Undone,
    WaveApps,
    WaveQuery,
    Waves,
)
from ..protocol.replies import (
    AppsWithReach,
    AuditLog,
    Blocked,
    Blocklist,
    Counted,
    KeyAdded,
    Ok,
    Reasons,
    Reports,
    Transferred,
)
from ..protocol.requests import (
    AuditQuery,
    BlockBody,
    BlockQuery,
    NewKey,
    NoteBody,
    NsfwBody,
    PageQuery,
    ReasonBody,
    RemovalBody,
    TransferBody,
    whole_number,
)
from ..services.moderation import actions, audit, blocklist, clearances, erasure, held, reach, reports, waves
from .http import guards
from .http.declarations import AppId, delete, post, statuses
from .http.requests import Request

_AUDIT_PAGE = 200


@get("/reports", responses=statuses(400))
async def list_reports(request: Request, asked: NamedDependency[PageQuery]) -> Reports:
    """Open reports, grouped by app, the gravest first and then the most reported, 200 apps at a time."""
    return await reports.queue(request.registry, asked.cursor or 0)


@get("/reports/{id:str}", responses=statuses(400))
async def list_reasons(request: Request, app_id: AppId, asked: NamedDependency[PageQuery]) -> Reasons:
    """Every reason in the open reports on the app with this id, oldest first, 200 at a time. Repeats are folded."""
    return await reports.reasons(request.registry, app_id, asked.cursor or 0)


@post("/reports/{id:str}/resolve", responses=statuses(409))
async def resolve_reports(request: Request, app_id: AppId, data: JSONBody[NoteBody]) -> Counted:
    """Resolve all open reports on the app with this id."""
    return Counted(count=await actions.resolve_reports(request.registry, request.auth, app_id, data))


@post("/apps/{id:str}/takedown", responses=statuses(409))
async def take_down(request: Request, app_id: AppId, data: JSONBody[RemovalBody]) -> Ok:
    """Remove an app from every route, and resolve its reports."""
    await actions.take_down(request.registry, request.auth, app_id, data)
    return Ok()


@post("/apps/{id:str}/restore", responses=statuses(409))
async def reinstate(request: Request, app_id: AppId) -> Ok:
    """Undo a takedown, and lift its advisory."""
    await actions.restore(request.registry, request.auth, app_id)
    return Ok()


@post("/apps/{id:str}/erase", responses=statuses(409))
async def erase(request: Request, app_id: AppId, data: JSONBody[ErasureBody]) -> Counted:
    """Delete an app's bundles, thumbnails and text for good, and count the blobs that went. It can be repeated."""
    return Counted(count=await erasure.erase_as_moderator(request.registry, request.auth, app_id, data))


@post("/apps/{id:str}/nsfw", responses=statuses(409))
async def mark_nsfw(request: Request, app_id: AppId, data: JSONBody[NsfwBody]) -> Ok:
    """Set or lift the moderator's NSFW mark, which no update can lift."""
    await actions.mark_nsfw(request.registry, request.auth, app_id, data.nsfw, data.reason)
    return Ok()


@post("/apps/{id:str}/transfer", responses=statuses(409))
async def transfer(request: Request, app_id: AppId, data: JSONBody[TransferBody]) -> Transferred:
    """Give an app to another creator."""
    return Transferred(slug=await actions.transfer(request.registry, request.auth, app_id, data))


@post("/creators/{creator:str}/ban")
async def ban(request: Request, creator: FromPath[str], data: JSONBody[ReasonBody]) -> Counted:
    """Ban a creator, named by handle, by creator id or by one of their apps' ids, and hide their apps."""
    return Counted(count=await actions.set_ban(request.registry, request.auth, creator, data))


@post("/creators/{creator:str}/unban", responses=statuses(400))
async def unban(request: Request, creator: FromPath[str]) -> Counted:
    """Lift a ban."""
    return Counted(count=await actions.set_ban(request.registry, request.auth, creator, None))


@post("/creators/{creator:str}/recovery-key", responses=statuses(409))
async def replace_recovery_key(request: Request, creator: FromPath[str], data: JSONBody[NewKey]) -> KeyAdded:
    """Give a creator this recovery key, in place of any that they have."""
    return KeyAdded(id=await actions.replace_recovery_key(request.registry, request.auth, creator, data))


@get("/waves")
async def list_waves(request: Request) -> Waves:
    """Groups of recent apps that came from one address, or share a graph or a link. The most creators come first."""
    return await waves.find(request.registry)


@get("/wave", responses=statuses(400))
async def read_wave(request: Request, asked: NamedDependency[WaveQuery]) -> WaveApps:
    """The apps of one wave, each with any reason to spare it."""
    return await waves.read(request.registry, asked.wave)


@get("/clearances")
async def list_clearances(request: Request) -> Clearances:
    """The newest 100 clearances."""
    return await clearances.newest(request.registry)


@post("/clearances", responses=statuses(409))
async def clear(request: Request, data: JSONBody[ClearanceBody]) -> Cleared:
    """Take down many apps, and optionally ban their creators, in one action that can be undone."""
    return await clearances.clear(request.registry, request.auth, data)


@post("/clearances/{clearance:str}/undo", responses=statuses(400, 409))
async def undo_clearance(request: Request, clearance: FromPath[str]) -> Undone:
    """Lift the takedowns and bans of a clearance, except those that a moderator has decided anew since."""
    return await clearances.undo(request.registry, request.auth, whole_number(clearance, "the clearance") or 0)


@get("/held", responses=statuses(400))
async def list_held(request: Request, asked: NamedDependency[PageQuery]) -> HeldApps:
    """Apps that wait for review, oldest first, 200 at a time."""
    return await held.waiting(request.registry, asked.cursor or 0)


@post("/apps/{id:str}/approve", responses=statuses(409))
async def approve(request: Request, app_id: AppId) -> Ok:
    """List an app that is held for review."""
    await actions.approve(request.registry, request.auth, app_id)
    return Ok()


@post("/apps/{id:str}/reject", responses=statuses(409))
async def reject(request: Request, app_id: AppId, data: JSONBody[ReasonBody]) -> Ok:
    """Take down an app that is held for review. Restoring it puts it back among those that wait."""
    await actions.reject(request.registry, request.auth, app_id, data)
    return Ok()


@get("/reach", responses=statuses(400))
async def list_reach(request: Request, asked: NamedDependency[PageQuery]) -> AppsWithReach:
    """Listed apps whose latest version has reach, newest first, 200 at a time."""
    return await reach.apps_with_reach(request.registry, asked.cursor)


@get("/blocklist")
async def list_blocked(request: Request) -> Blocklist:
    """Blocked node packs and classes, each with the apps whose latest version uses it."""
    return Blocklist(blocklist=await blocklist.list_blocked(request.registry))


@post("/blocklist")
async def block(request: Request, data: JSONBody[BlockBody]) -> Blocked:
    """Refuse new publishes that use a node pack or class, and find the apps that already do."""
    return await blocklist.block(request.registry, request.auth, data)


@delete("/blocklist", responses=statuses(400))
async def unblock(request: Request, asked: NamedDependency[BlockQuery]) -> Ok:
    """Take an entry off the blocklist."""
    await blocklist.unblock(request.registry, request.auth, asked)
    return Ok()


@get("/audit", responses=statuses(400))
async def read_audit_log(request: Request, asked: NamedDependency[AuditQuery]) -> AuditLog:
    """Owners' and moderators' actions, newest first, 200 at a time."""
    return AuditLog(entries=await audit.read(request.registry, asked.subject, asked.before, _AUDIT_PAGE))


ROUTER = Router(
    "/v1/admin",
    tags=["Moderators"],
    guards=[guards.moderator],
    route_handlers=[
        list_reports,
        list_reasons,
        resolve_reports,
        take_down,
        reinstate,
        erase,
        mark_nsfw,
        transfer,
        ban,
        unban,
        replace_recovery_key,
        list_waves,
        read_wave,
        list_clearances,
        clear,
        undo_clearance,
        list_held,
        approve,
        reject,
        list_reach,
        list_blocked,
        block,
        unblock,
        read_audit_log,
    ],
)
