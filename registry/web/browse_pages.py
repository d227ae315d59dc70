"""The catalogue and the creators' pages."""

import json
from typing import Any

from ..api.apps import browse
from ..api.http.responses import Content
from ..api.routing import Request, Response, Routes
from ..bundle.errors import NotFound
from ..services.catalogue import browsing
from .rendering import origin, render, send

routes = Routes("Browsing")
_LONGEST_VALUE = 300


@routes("GET", "/")
async def catalogue_page(request: Request) -> Response:
    async def load() -> Content:
        chosen = _chosen(request, "q", "sort", "tag", "model", "node", "output", "nsfw")
        return render("browse.html", **await _results(request, chosen, "relevance" if chosen["q"] else "trending"))

    key = ("/", origin(request), request.scope["query_string"])
    return await send(request, await request.app.state.pages.get(key, load))


@routes("GET", "/creators/{handle}")
async def creator_page(request: Request) -> Response:
    handle = request.path_params["handle"].lower()
    results = await _results(request, _chosen(request, "sort", "nsfw"), "new", handle=handle)
    # Asked apart, so that a creator whose apps are all NSFW still has a page.
    any_app = results["page"]["apps"] or json.loads(await browse(request, {"handle": handle, "nsfw": "1"}))["apps"]
    if not any_app or any_app[0]["handle"] != handle:
        raise NotFound("no creator with that handle has a listed app")
    name = handle if handle in ("anonymous", "app") else any_app[0]["creator"]
    return await send(request, render("creator.html", handle=handle, name=name, **results))


def _chosen(request: Request, *names: str) -> dict[str, str]:
    chosen = {name: request.query_params.get(name, "").strip()[:_LONGEST_VALUE] for name in names}
    return chosen | {"nsfw": "1" if chosen["nsfw"] == "1" else ""}


async def _results(request: Request, chosen: dict[str, str], usual_sort: str, **fixed: str) -> dict[str, Any]:
    sort = chosen["sort"] if chosen["sort"] in browsing.ORDERS else usual_sort
    cursor = request.query_params.get("cursor", "")
    page = json.loads(await browse(request, {**chosen, **fixed, "sort": sort, "cursor": cursor}))
    return {"page": page, "chosen": chosen, "sort": sort, "continued": bool(cursor), "origin": origin(request)}
