"""A creator's apps and profile."""

from functools import partial

from litestar import Response, Router, get, post
from litestar.params import FromPath

from ...api.http.requests import Request
from ...bundle import limits
from ...bundle.errors import InvalidApp, NotFound
from ...bundle.fields import excerpt
from ...protocol.examples import ExamplesBody
from ...protocol.requests import version_number
from ...services.accounts import own_apps, owners, profiles
from ...services.accounts.owners import Owner
from ...services.catalogue import details, records
from ...services.publishing import example_uploads, sample_uploads, thumbnails
from .. import chart, visitor
from ..posted_forms import read_form
from ..rendering import go_to
from . import creator, form_fields, pages

_APPS_A_PAGE, _VERSIONS_A_PAGE = 20, 30


@get("/")
async def dashboard_page(request: Request) -> Response[bytes]:
    owner = await creator.signed_in(request)
    if owner.scope == "recovery":
        return go_to(creator.KEYS_PAGE, 303)
    return await _dashboard(request, owner)


@post("/")
async def profile_form(request: Request) -> Response[bytes]:
    async def work() -> None:
        await creator.admit(request, "manage")
        await profiles.write(request.registry, owner.key_hash, form.get("handle", ""), form.get("profile", ""))

    owner, form = await creator.signed_in(request), await read_form(request)
    return await pages.answer(request, form, work(), partial(_dashboard, request, owner))


async def _dashboard(request: Request, owner: Owner, refused: pages.Refusal | None = None) -> Response[bytes]:
    registry, skip = request.registry, pages.number(request, "cursor")
    own, end = await own_apps.listed(registry, owner), skip + _APPS_A_PAGE
    shown = [await records.read(registry, card.id) for card in own[skip:end]]
    return pages.show(
        request,
        "manage/dashboard.html",
        refused,
        owner=owner,
        apps=[(record, _chart(request, record)) for record in shown],
        cursor=end if end < len(own) else None,
        handles=await profiles.of_owner(registry, owner),
        limits=limits,
    )


@get("/apps/{id:str}")
async def app_page(request: Request) -> Response[bytes]:
    return await _app(request, await creator.signed_in(request))


@post("/apps/{id:str}")
async def app_form(request: Request) -> Response[bytes]:
    owner, form = await creator.signed_in(request), await read_form(request)
    return await pages.answer(request, form, _change(request, owner, form), partial(_app, request, owner))


async def _change(request: Request, owner: Owner, form: pages.Form) -> None:
    await creator.admit(request, "manage")
    app = request.registry, owner.key_hash, _app_id(request)
    match action := form.get("action"):
        case "tags":
            await own_apps.set_tags(*app, form_fields.tags(form.get("tags", "")))
        case "unpublish" | "restore":
            await own_apps.set_published(*app, action == "restore")
        case "yank" | "unyank":
            await own_apps.set_yanked(*app, version_number(form.get("version")) or 0, action == "yank")
        case "example-first" | "example-remove":
            change = {action.removeprefix("example-"): [form.get("ids", "").split()]}
            await example_uploads.arrange(*app, ExamplesBody.model_validate(change))
        case "thumbnail-remove":
            await thumbnails.remove(*app)
        case "samples-withdraw":
            await sample_uploads.withdraw(*app)
        case _:
            raise InvalidApp("there is no such action")


@post("/apps/{id:str}/examples")
async def example_form(request: Request) -> Response[bytes]:
    async def work() -> None:
        registry.require_writable()
        await creator.admit(request, "manage")
        await owners.require_owner_of(registry, owner.key_hash, app_id)
        async with form_fields.upload(request) as (_, files):
            if len(files.get("example", ())) != 1 or len(files.get("before", ())) > 1:
                raise InvalidApp("choose one picture, video or sound file")
            group = [
                await example_uploads.check(registry, file.data, request.address, f'"{excerpt(file.name)}"')
                for file in (*files.get("before", ()), *files["example"])
            ]
            await example_uploads.add(registry, owner.key_hash, app_id, group)

    registry, owner, app_id = request.registry, await creator.signed_in(request), _app_id(request)
    return await pages.answer(request, {}, work(), partial(_app, request, owner), f"/dashboard/apps/{app_id}?done=1")


@post("/apps/{id:str}/thumbnail")
async def thumbnail_form(request: Request) -> Response[bytes]:
    async def work() -> None:
        registry.require_writable()
        await creator.admit(request, "manage")
        await owners.require_owner_of(registry, owner.key_hash, app_id)
        async with form_fields.upload(request) as (_, files):
            if len(files.get("thumbnail", ())) != 1:
                raise InvalidApp("choose one picture")
            picture = await thumbnails.check(registry, files["thumbnail"][0].data, request.address)
            await thumbnails.replace(registry, owner.key_hash, app_id, picture)

    registry = request.registry
    owner = await creator.signed_in(request)
    app_id = _app_id(request)
    return await pages.answer(request, {}, work(), partial(_app, request, owner), f"/dashboard/apps/{app_id}?done=1")


@get("/apps/{id:str}/media/{name:str}")
async def own_media(request: Request, name: FromPath[str]) -> Response[bytes]:
    record = await own_apps.record(request.registry, await creator.signed_in(request), _app_id(request))
    if record.card.reason is not None:
        raise NotFound("a moderator has removed this app")
    return await pages.media(request, record, name)


async def _app(request: Request, owner: Owner, refused: pages.Refusal | None = None) -> Response[bytes]:
    record, skip = await own_apps.record(request.registry, owner, _app_id(request)), pages.number(request, "cursor")
    versions, end = await records.versions_of(request.registry, record), skip + _VERSIONS_A_PAGE
    values = {"versions": versions[skip:end], "cursor": end if end < len(versions) else None, "limits": limits}
    samples = await sample_uploads.held(request.registry, record.row.number)
    return pages.show(
        request,
        "manage/app.html",
        refused,
        owner=owner,
        record=record,
        chart=_chart(request, record),
        samples=len(samples),
        **values,
    )


def _chart(request: Request, record: records.Record) -> chart.Chart:
    return chart.draw(details.chart_days(request.registry), list(record.days), visitor.of(request).language)


def _app_id(request: Request) -> str:
    return details.app_id(request.path_params["id"])


ROUTER = Router(
    "/dashboard",
    route_handlers=[dashboard_page, profile_form, app_page, app_form, example_form, thumbnail_form, own_media],
)
