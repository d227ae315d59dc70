from ..services.catalogue import engagement, replies
from . import schemas
from .http.bodies import small_json
from .http.requests import address, app_id, registry_of
from .http.responses import private
from .routing import Param, Request, Response, Routes

routes = Routes("Stars, runs and reports")


@routes("POST", "/v1/apps/{id}/star", body=schemas.StarBody, reply=schemas.Starred, errors=(429,))
async def star(request: Request) -> Response:
    """Star an app. Repeating it with the same key changes nothing."""
    return await _set_star(request, True)


@routes("POST", "/v1/apps/{id}/unstar", body=schemas.StarBody, reply=schemas.Starred, errors=(429,))
async def unstar(request: Request) -> Response:
    """Take a star back."""
    return await _set_star(request, False)


async def _set_star(request: Request, starred: bool) -> Response:
    key = (await small_json(request)).get("star_key")
    await engagement.set_star(registry_of(request), app_id(request), key, address(request), starred)
    return private({"ok": True, "starred": starred})


@routes(
    "GET",
    "/v1/apps/{id}/starred",
    query={"key": Param("The star key.", {"type": "string", "pattern": "^[0-9a-zA-Z-]{4,64}$"}, required=True)},
    reply=schemas.StarState,
    errors=(400,),
)
async def is_starred(request: Request) -> Response:
    """Whether a key has starred the app."""
    key = request.query_params.get("key")
    return private({"starred": await engagement.is_starred(registry_of(request), app_id(request), key)})


@routes("POST", "/v1/apps/{id}/ran", body=schemas.RanBody, reply=replies.Ok, errors=(429,))
async def count_run(request: Request) -> Response:
    """Report a run. It counts once a UTC day for each key or, without a key, each address."""
    key = (await small_json(request)).get("star_key")
    await engagement.count_run(registry_of(request), app_id(request), key, address(request))
    return private({"ok": True})


@routes("POST", "/v1/apps/{id}/report", body=schemas.ReportBody, reply=replies.Ok, errors=(429,))
async def report(request: Request) -> Response:
    """Report an app to the moderators."""
    reason = (await small_json(request)).get("reason")
    await engagement.report(registry_of(request), app_id(request), reason, address(request))
    return private({"ok": True})
