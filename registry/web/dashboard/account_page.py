"""On this page a creator downloads their data, or deletes their account."""

from litestar import Response, Router, get, post

from ...api.http.requests import Request
from ...api.owners import send_export
from ...bundle.errors import AppError, InvalidApp
from ...services import throttle
from ...services.accounts import own_apps
from ...services.accounts.owners import Owner
from ...services.operations import departures
from .. import sessions
from ..posted_forms import read_form
from ..rendering import go_to
from . import creator, pages


@get("/")
async def account_page(request: Request) -> Response[bytes]:
    return await _page(request, await creator.signed_in(request))


@get("/export")
async def export(request: Request) -> Response[bytes]:
    owner = await creator.signed_in(request)
    await throttle.admit(request.registry, "manage", request.address)
    return await send_export(request, owner.key_hash)


@post("/")
async def leave(request: Request) -> Response[bytes]:
    owner = await creator.signed_in(request)
    form = await read_form(request)
    try:
        await creator.admit(request, "manage")
        if "sure" not in form:
            raise InvalidApp("tick the box to say that you are sure")
        await departures.leave(request.registry, owner.key_hash)
    except AppError as error:
        return await _page(request, owner, pages.refusal(request, error, form))
    return go_to("/account-deleted", 303, await sessions.change(request, key=None))


async def _page(request: Request, owner: Owner, refused: pages.Refusal | None = None) -> Response[bytes]:
    own = await own_apps.listed(request.registry, owner)
    return pages.show(request, "manage/account.html", refused, owner=owner, own=own)


ROUTER = Router("/dashboard/account", route_handlers=[account_page, export, leave])
