"""Each model, node pack and node class has a page that says where to get it, and lists the apps that use it."""

from litestar import Response, Router, get
from litestar.params import FromPath

from ..api.http.requests import Request
from ..bundle.dependencies.requirements import file_name
from ..bundle.errors import NotFound
from ..bundle.fields import DIGEST, printable
from ..bundle.limits import MAX_IDENTIFIER
from ..protocol.sources import ModelSource, PackSource, SourcesBody, WantedModel
from ..services.catalogue import sources
from ..services.catalogue.rendering.outline import OutlineModel
from . import grids, visitor
from .rendering import render, send_page


@get("/models/{name:path}")
async def model_page(request: Request, name: FromPath[str]) -> Response[bytes]:
    """Show a model. With `sha256`, links to that very file are told from links to a file of its name."""
    name = _checked_name(file_name(name))
    digest = request.query_params.get("sha256", "")
    wanted = WantedModel(name=name, sha256=digest if DIGEST.fullmatch(digest) else None)
    question = SourcesBody(models=[wanted], nsfw=visitor.of(request).nsfw)
    answer = await sources.answer(request.registry, question)
    [links] = answer.models
    models = await sources.models_behind(request.registry, links)
    return await _page(request, "needs/model.html", name, links, models, model=name)


@get("/packs/{name:path}")
async def pack_page(request: Request, name: FromPath[str]) -> Response[bytes]:
    name = _checked_name(name)
    return await _page(request, "needs/pack.html", name, [], node=name)


@get("/nodes/{name:path}")
async def node_page(request: Request, name: FromPath[str]) -> Response[bytes]:
    name = _checked_name(name)
    question = SourcesBody(classes=[name], nsfw=visitor.of(request).nsfw)
    answer = await sources.answer(request.registry, question)
    return await _page(request, "needs/node.html", name, answer.classes[0], node=name)


def _checked_name(in_path: str) -> str:
    name = printable(in_path).removeprefix("/").strip()
    if not 0 < len(name) <= MAX_IDENTIFIER:
        raise NotFound("that is no name")
    return name


async def _page(
    request: Request,
    template: str,
    name: str,
    known_sources: list[ModelSource] | list[PackSource],
    models: dict[str, OutlineModel] | None = None,
    **filters: str,
) -> Response[bytes]:
    who = visitor.of(request)
    if grids.must_ask(request, who):
        return await send_page(request, who, render("nsfw.html", who, is_app=False))
    grid = await grids.load(request, who, grids.chosen(request, "sort", "sha256"), "trending", **filters)
    if not known_sources and not (await grids.unfiltered(request, grid, **filters)).apps:
        raise NotFound("no listed app uses it")
    page = render(template, who, name=name, sources=known_sources, models=models, **vars(grid))
    return await send_page(request, who, page)


ROUTER = Router("/", route_handlers=[model_page, pack_page, node_page])
