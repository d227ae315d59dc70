"""These are the moderators' page of verified and look-alike names, and the forms that set the marks."""

from functools import partial

from litestar import Response, Router, get, post

from ...api.http.requests import Request
from ...bundle.errors import InvalidApp
from ...services.catalogue import details
from ...services.moderation import marks
from ..posted_forms import read_form
from . import pages
from .moderation import require_moderator


@get("/")
async def names_page(request: Request) -> Response[bytes]:
    return await _show(request)


@post("/")
async def marks_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    then = None
    if form.get("action") in ("feature", "unfeature"):
        then = f"/moderation/apps/{details.app_id(form.get('app', ''))}?done=1"
    return await pages.answer(request, form, _act(request, form), partial(_show, request), then)


async def _act(request: Request, form: pages.Form) -> None:
    registry = request.registry
    actor = request.auth
    action = form.get("action")
    if action in ("vouch", "unvouch"):
        await marks.vouch(registry, actor, form.get("creator", ""), verified=action == "vouch")
        return
    app_id = details.app_id(form.get("app", ""))
    match action:
        case "feature" | "unfeature":
            await marks.feature(registry, actor, app_id, featured=action == "feature")
        case "allow":
            await marks.allow_name(registry, actor, app_id)
        case "remove":
            await marks.remove_name(registry, actor, app_id)
        case _:
            raise InvalidApp("there is no such action")


async def _show(request: Request, refused: pages.Refusal | None = None) -> Response[bytes]:
    return pages.show(request, "moderate/names.html", refused, names=await marks.list_names(request.registry))


ROUTER = Router("/moderation/names", route_handlers=[names_page, marks_form], guards=[require_moderator])
