"""The share server's routes for pairing, and for the apps and their forms."""

import asyncio
from contextlib import suppress

from aiohttp import web
from pydantic import BaseModel

from ...bundle.errors import AppError, NotFound
from ...bundle.jsonio import Json
from ...local import LocalApp
from ...local.runs import masks
from ...local.runs.prepare import spends_credits
from ...local.runs.values import input_names
from ...local.sharing import limits, shown_runs
from ...local.sharing.offer import Offer
from ...local.sharing.state import Device, State
from ...local.store.folder import with_facts
from ..routes.bodies import Line
from ..routes.handlers import APP, PREFIX, id_of, parse_body, picture, reply
from ..routes.tab import describe_input
from .access import cookie_name, for_anyone, for_device, sharing_of, token_of, visit_of

_COOKIE_SECONDS = 400 * 24 * 3600  # the longest that browsers keep one
_SHOWN_FACTS = ("description", "translations", "updatedAt", "has_thumbnail")

routes = web.RouteTableDef()


class PairBody(BaseModel):
    secret: Line = ""
    name: Line = ""


@routes.post(PREFIX + "/pair")
@for_anyone
async def pair(request: web.Request) -> web.Response:
    body = await parse_body(request, PairBody)
    sharing = sharing_of(request)
    device, token = await asyncio.to_thread(sharing.pair, body.secret, body.name, token_of(request))
    state = await asyncio.to_thread(sharing.read)
    response = await reply(_describe_device(device, state))
    # Without a path, the cookie is for the folder of this route, under whatever path a proxy puts it.
    cookie = f"{cookie_name(request)}={token}; Max-Age={_COOKIE_SECONDS}; HttpOnly; SameSite=Strict"
    if request.headers.get("origin", "").startswith("https://"):
        cookie += "; Secure"
    response.headers["set-cookie"] = cookie
    return response


@routes.get(PREFIX + "/device")
@for_device
async def get_device(request: web.Request) -> Json:
    visit = visit_of(request)
    return _describe_device(visit.device, visit.state)


def _describe_device(device: Device, state: State) -> Json:
    paid_runs = state.paid_runs if device.is_guest else None
    return {**device.as_json(), "limits": limits.as_json(device), "paid_runs": paid_runs}


@routes.get(PREFIX + "/apps")
@for_device
async def list_apps(request: web.Request) -> Json:
    apps = await visit_of(request).apps()
    return {"apps": [await asyncio.to_thread(_summary, app) for app in apps]}


@routes.get(APP)
@for_device
async def get_app(request: web.Request) -> Json:
    visit = visit_of(request)
    app = await visit.app(id_of(request))
    offer = await visit.offer(app)
    is_paid = spends_credits(offer.content, offer.object_info)
    return {
        **await asyncio.to_thread(_summary, app),
        "fields": await asyncio.to_thread(_fields, offer),
        "spends_credits": is_paid,
        "can_run": visit.may_spend or not is_paid,
        # The tab's form reads these, which tell of the workflow and the host.
        "warnings": [],
        "titles": {},
        "reach": [],
        "missing": {"models": [], "node_packs": [], "node_classes": []},
    }


@routes.get(APP + "/thumbnail")
@for_device
async def get_thumbnail(request: web.Request) -> web.Response:
    app = await visit_of(request).app(id_of(request))
    thumbnail = await asyncio.to_thread(app.thumbnail)
    if thumbnail is None:
        raise NotFound("this app has no thumbnail")
    return await picture(await asyncio.to_thread(shown_runs.bare, thumbnail))


@routes.get(PREFIX + "/inputs")
@for_device
async def list_inputs(request: web.Request) -> Json:
    """Return the inputs that an output can be sent to."""
    visit = visit_of(request)
    inputs = []
    for app in await visit.apps():
        with suppress(AppError):  # its own page says what is wrong
            for field in await asyncio.to_thread(_fields, await visit.offer(app)):
                names = {"app": app.id, "app_name": app.name, "key": field["key"], "label": field["label"]}
                inputs.append({**names, "takes": field["upload"] or field["kind"]})
    return {"inputs": inputs}


@routes.get(APP + "/{part:backdrop|own_mask}")
@for_device
async def show_for_painting(request: web.Request) -> web.Response:
    visit = visit_of(request)
    app = await visit.app(id_of(request))
    offer = await visit.offer(app)
    key = offer.key_of(request.query.get("key", ""))
    value = request.query.get("value")
    offer.check_file(key, value or offer.targets[key].current)
    pictures = masks.Pictures(offer.content, visit.comfyui, app.registry)
    if request.match_info["part"] == "backdrop":
        return web.Response(body=await pictures.backdrop(key, value, offer.object_info), content_type="image/jpeg")
    return web.Response(body=await pictures.own_mask(key, value, offer.object_info), content_type="image/png")


def _summary(app: LocalApp) -> Json:
    facts = with_facts(app)
    shown = {name: facts[name] for name in _SHOWN_FACTS if name in facts}
    return {"id": app.id, "name": app.name, "description": "", **shown}


def _fields(offer: Offer) -> list[Json]:
    takers = masks.inputs_of(offer.content.prompt, offer.object_info)
    fields = []
    for label, item in input_names(offer.content).items():
        if item.key not in offer.targets:
            continue
        field = describe_input(offer.content, label, item, offer.object_info)
        field.pop("default", None)
        field.pop("nodeType", None)
        if field["upload"]:
            field["choices"] = None  # ComfyUI's are all of its input files
        if item.key in offer.private:
            field["value"] = ""
        if offer.needs_upload(item.key):
            field["required"] = True
        if item.key in takers:
            field["mask"] = {"is_mask_only": takers[item.key].is_mask_only}
        fields.append(field)
    return fields
