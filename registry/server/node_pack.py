"""This route offers the node pack as a download that already points at this registry."""

import asyncio
from functools import lru_cache

from litestar import Response, Router, get

from .. import pack_files
from ..api.http import responses
from ..api.http.content import OPAQUE, Content
from ..api.http.requests import Request
from ..client.allowlist import base_url
from ..web.visitor import origin


@get("/node-pack.zip")
async def node_pack(request: Request) -> Response[bytes]:
    packed = await asyncio.to_thread(_packed, base_url(origin(request)))
    # Its address may come from the request's Host, so no shared cache may keep it.
    reply = await responses.cacheable(request, packed, "private, max-age=0")
    reply.headers["content-disposition"] = f'attachment; filename="{pack_files.NAME}.zip"'
    return reply


@lru_cache(maxsize=4)
def _packed(registry: str) -> Content:
    return Content(pack_files.as_zip(registry), OPAQUE)


ROUTER = Router("/", route_handlers=[node_pack])
