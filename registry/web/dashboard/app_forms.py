"""On these pages a creator manages their apps and their profile."""

from collections.abc import Awaitable, Callable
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
from ...services.attachments import examples, pipeline, samples, thumbnails
from ...services.catalogue import details, records
from .. import chart, visitor
from ..posted_forms import read_form
from ..rendering import go_to
from . import creator, form_fields, pages

_APPS_A_PAGE = 20
_VERSIONS_A_PAGE = 30


@get("/")
async def dashboard_page(request: Request) -> Response[bytes]:
    owner = await creator.signed_in(request)
    if owner.scope == "recovery":
        return go_to(creator.KEYS_PAGE, 303)
    return await _show_dashboard(request, owner)


@post("/")
async def profile_form(request: Request) -> Response[bytes]:
    owner = await creator.signed_in(request)
    form = await read_form(request)

    async def save() -> None:
        await creator.admit(request, "manage")
        await profiles.write(request.registry, owner.key_hash, form.get("handle", ""), form.get("profile", ""))

    return await pages.answer(request, form, save(), partial(_show_dashboard, request, owner))


async def _show_dashboard(request: Request, owner: Owner, refused: pages.Refusal | None = None) -> Response[bytes]:
    registry = request.registry
    skip = pages.number(request, "cursor")
    end = skip + _APPS_A_PAGE
    cards = await own_apps.listed(registry, owner)
    shown = [await records.read(registry, card.id) for card in cards[skip:end]]
    return pages.show(
        request,
        "manage/dashboard.html",
        refused,
        owner=owner,
        apps=[(record, _chart(request, record)) for record in shown],
        cursor=end if end < len(cards) else None,
        handles=await profiles.of_owner(registry, owner),
        limits=limits,
    )


@get("/apps/{id:str}")
async def app_page(request: Request) -> Response[bytes]:
    return await _show_app(request, await creator.signed_in(request))


@post("/apps/{id:str}")
async def app_form(request: Request) -> Response[bytes]:
    owner = await creator.signed_in(request)
    form = await read_form(request)
    return await pages.answer(request, form, _change_app(request, owner, form), partial(_show_app, request, owner))


async def _change_app(request: Request, owner: Owner, form: pages.Form) -> None:
    await creator.admit(request, "manage")
    registry = request.registry
    app_id = _app_id(request)
    action = form.get("action")
    match action:
        case "tags":
            await own_apps.set_tags(registry, owner.key_hash, app_id, form_fields.tags(form.get("tags", "")))
        case "unpublish" | "restore":
            await own_apps.set_published(registry, owner.key_hash, app_id, action == "restore")
        case "yank" | "unyank":
            await own_apps.set_yanked(
                registry, owner.key_hash, app_id, version_number(form.get("version")) or 0, action == "yank"
            )
        case "example-first" | "example-remove":
            change = {action.removeprefix("example-"): [form.get("ids", "").split()]}
            await examples.arrange(registry, owner.key_hash, app_id, ExamplesBody.model_validate(change))
        case "thumbnail-remove":
            await thumbnails.remove(registry, owner.key_hash, app_id)
        case "samples-withdraw":
            await samples.withdraw(registry, owner.key_hash, app_id)
        case _:
            raise InvalidApp("there is no such action")


@post("/apps/{id:str}/examples")
async def example_form(request: Request) -> Response[bytes]:
    return await _answer_upload(request, _add_example)


async def _add_example(request: Request, owner: Owner, app_id: str, files: form_fields.Files) -> None:
    befores = files.get("before", [])
    chosen = files.get("example", [])
    if len(chosen) != 1 or len(befores) > 1:
        raise InvalidApp("choose one picture, video or sound file")
    group = []
    for file in befores + chosen:
        group.append(await examples.check(request.registry, file.data, request.address, f'"{excerpt(file.name)}"'))
    await examples.add(request.registry, owner.key_hash, app_id, group)


@post("/apps/{id:str}/thumbnail")
async def thumbnail_form(request: Request) -> Response[bytes]:
    return await _answer_upload(request, _replace_thumbnail)


async def _replace_thumbnail(request: Request, owner: Owner, app_id: str, files: form_fields.Files) -> None:
    chosen = files.get("thumbnail", [])
    if len(chosen) != 1:
        raise InvalidApp("choose one picture")
    picture = await thumbnails.check(request.registry, chosen[0].data, request.address)
    await pipeline.upload(request.registry, owner.key_hash, app_id, picture)


async def _answer_upload(
    request: Request, store: Callable[[Request, Owner, str, form_fields.Files], Awaitable[None]]
) -> Response[bytes]:
    """Answer a form that uploads files to one of the creator's apps."""
    owner = await creator.signed_in(request)
    app_id = _app_id(request)

    async def upload() -> None:
        request.registry.require_writable()
        await creator.admit(request, "manage")
        await owners.require_owner_of(request.registry, owner.key_hash, app_id)
        async with form_fields.upload(request) as (_, files):
            await store(request, owner, app_id, files)

    show_again = partial(_show_app, request, owner)
    return await pages.answer(request, {}, upload(), show_again, f"/dashboard/apps/{app_id}?done=1")


@get("/apps/{id:str}/media/{name:str}")
async def own_media(request: Request, name: FromPath[str]) -> Response[bytes]:
    record = await own_apps.record(request.registry, await creator.signed_in(request), _app_id(request))
    if record.card.reason is not None:
        raise NotFound("a moderator has removed this app")
    return await pages.media(request, record, name)


async def _show_app(request: Request, owner: Owner, refused: pages.Refusal | None = None) -> Response[bytes]:
    record = await own_apps.record(request.registry, owner, _app_id(request))
    skip = pages.number(request, "cursor")
    end = skip + _VERSIONS_A_PAGE
    versions = await records.versions_of(request.registry, record)
    sample_digests = await samples.held(request.registry, record.row.number)
    return pages.show(
        request,
        "manage/app.html",
        refused,
        owner=owner,
        record=record,
        chart=_chart(request, record),
        samples=len(sample_digests),
        versions=versions[skip:end],
        cursor=end if end < len(versions) else None,
        limits=limits,
    )


def _chart(request: Request, record: records.AppRecord) -> chart.Chart:
    return chart.draw(details.chart_days(request.registry), list(record.days), visitor.of(request).language)


def _app_id(request: Request) -> str:
    return details.app_id(request.path_params["id"])


ROUTER = Router(
    "/dashboard",
    route_handlers=[dashboard_page, profile_form, app_page, app_form, example_form, thumbnail_form, own_media],
)
