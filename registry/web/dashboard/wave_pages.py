"""On these pages, moderators see what came together, clear it, and undo that."""

from functools import partial

from litestar import Response, get, post

from ...api.http.requests import Request
from ...bundle import limits
from ...protocol.moderation import ClearanceBody
from ...protocol.requests import whole_number
from ...services.moderation import clearances, waves
from ..posted_forms import read_form
from . import pages


@get("/waves")
async def waves_page(request: Request) -> Response[bytes]:
    return await _show_waves(request)


@post("/waves")
async def undo_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    clearance = whole_number(form.get("clearance"), "the clearance") or 0
    undoing = clearances.undo(request.registry, request.auth, clearance)
    return await pages.answer(request, form, undoing, partial(_show_waves, request))


async def _show_waves(request: Request, refused: pages.Refusal | None = None) -> Response[bytes]:
    found = await waves.find(request.registry)
    done = await clearances.newest(request.registry)
    return pages.show(request, "moderate/waves.html", refused, waves=found.waves, clearances=done.clearances)


@get("/wave")
async def wave_page(request: Request) -> Response[bytes]:
    return await _show_wave(request)


@post("/wave")
async def clearance_form(request: Request) -> Response[bytes]:
    form = await read_form(request)
    show_again = partial(_show_wave, request)
    return await pages.answer(request, form, _clear(request, form), show_again, "/moderation/waves?done=1")


async def _clear(request: Request, form: pages.Form) -> None:
    seen = [name.removeprefix("seen-") for name in form if name.startswith("seen-")]
    asked = ClearanceBody(
        apps=[app_id for app_id in seen if f"hit-{app_id}" in form],
        spare=[app_id for app_id in seen if f"hit-{app_id}" not in form],
        ban="ban" in form,
        reason=form.get("reason", ""),
        public_reason=form.get("public_reason"),
        harmful="harmful" in form,
    )
    await clearances.clear(request.registry, request.auth, asked)


async def _show_wave(request: Request, refused: pages.Refusal | None = None) -> Response[bytes]:
    wave_id = request.query_params.get("wave", "")
    wave = await waves.read(request.registry, wave_id)
    return pages.show(request, "moderate/wave.html", refused, wave=wave, wave_id=wave_id, limits=limits)


HANDLERS = [waves_page, undo_form, wave_page, clearance_form]
