"""A page for each model, node pack and node class: where to get it, and the apps that use it."""

from litestar import Response, Router, get
from litestar.params import FromPath

from ..api.http.requests import Request
from ..bundle.dependencies.requirements import file_name
from ..bundle.dependencies.samples import DIGEST
from ..bundle.errors import NotFound
from ..bundle.fields import printable
from ..bundle.limits import MAX_IDENTIFIER
from ..protocol.sources import ModelSource, PackSource, SourcesBody, WantedModel
from ..services.catalogue import sources
from . import grids, visitor
from .rendering import render, send_page


@get("/models/{name:path}")
async def model_page(request: Request, name: FromPath[str]) -> Response[bytes]:
    """With `sha256`, it tells the links to that very file from those to a file of its name."""
    name, digest = _name(file_name(name)), request.query_params.get("sha256", "")
    wanted = WantedModel(name=name, sha256=digest if DIGEST.fullmatch(digest) else None)
    asked = SourcesBody(models=[wanted], nsfw=visitor.of(request).nsfw)
    found = (await sources.answer(request.registry, asked)).models[0]
    return await _page(request, "needs/model.html", name, found, model=name)


@get("/packs/{name:path}")
async def pack_page(request: Request, name: FromPath[str]) -> Response[bytes]:
    return await _page(request, "needs/pack.html", _name(name), [], node=_name(name))


@get("/nodes/{name:path}")
async def node_page(request: Request, name: FromPath[str]) -> Response[bytes]:
    name = _name(name)
    asked = SourcesBody(classes=[name], nsfw=visitor.of(request).nsfw)
    found = (await sources.answer(request.registry, asked)).classes[0]
    return await _page(request, "needs/node.html", name, found, node=name)


def _name(in_path: str) -> str:
    if not 0 < len(name := printable(in_path).removeprefix("/").strip()) <= MAX_IDENTIFIER:
        raise NotFound("that is no name")
    return name


async def _page(
    request: Request, template: str, name: str, found: list[ModelSource] | list[PackSource], **used: str
) -> Response[bytes]:
    who = visitor.of(request)
    if grids.must_ask(request, who):
        return await send_page(request, render("nsfw.html", who, is_app=False))
    grid = await grids.load(request, who, grids.chosen(request, "sort", "sha256"), "trending", **used)
    if not found and not (await grids.unfiltered(request, grid, **used)).apps:
        raise NotFound("no listed app uses it")
    return await send_page(request, render(template, who, name=name, sources=found, **vars(grid)))


ROUTER = Router("/", route_handlers=[model_page, pack_page, node_page])
