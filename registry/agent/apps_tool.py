"""The `apps` tool finds, installs and runs apps by id, as the panel and its phone app know them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

from pydantic import Field

from ..bundle import fields
from ..bundle.dependencies.requirements import Needs, Requirements
from ..bundle.errors import AppError, InvalidApp
from ..bundle.graphs.credits import spends_credits
from ..bundle.jsonio import Json
from ..bundle.model import CheckedApp
from ..bundle.public import checked
from ..client import App, RegistryClient
from ..comfyui.jobs import PROMPT_ID
from ..local import LocalApp, plan_setup
from ..local.runs import runner
from ..local.setup import missing, readiness
from ..local.store import advisories
from ..local.store.folder import PROMPT, read_checked, read_json, with_facts
from ..local.store.installs import import_app
from . import results, safety
from .calls import Arguments, Call, Tools

tools = Tools()
_REQUIRED_BY_ACTION = {
    "get": ("app_id",),
    "inspect": ("app_id",),
    "setup_plan": ("app_id",),
    "run": ("app_id",),
    "run_status": ("app_id", "prompt_id"),
    "import": ("registry_url", "app_id"),
}


class AppsArguments(Arguments):
    action: Literal["list", "get", "run", "run_status", "import", "search", "inspect", "setup_plan"]
    app_id: str | None = Field(None, pattern=f"^{fields.UUID.pattern}$", description="From list or search.")
    values: dict[str, Any] | None = Field(None, description='For run, such as {"6.text": "a cat", "3.seed": 42}.')
    masks: dict[str, str] | None = Field(None, description="For run: as for run_template.")
    prompt_id: str | None = Field(None, pattern=f"^{PROMPT_ID.pattern}$", description="From run.")
    registry_url: str | None = Field(None, description="For import: the one that search returned.")
    slug: str | None = Field(None, max_length=260, description="For import; recorded.")
    version: int | None = Field(None, ge=1, lt=2**31, description="For import; recorded.")
    query: str = Field("", description="For search: what the user wants, a model file or a node class.")
    limit: int = Field(5, ge=1, le=20, description="For search.")
    task: str | None = Field(None, description="For search: one of a hit's tasks, such as image-to-video.")
    max_gb: float | None = Field(None, ge=0, le=10**6, description="For search: the most to download.")
    credits: bool = Field(True, description="For search: false leaves out apps that spend credits.")
    ready: bool = Field(False, description="For search: only apps that this ComfyUI lacks nothing for.")
    cursor: str | None = Field(None, description="For search: the last next_cursor.")


@tools.register(AppsArguments)
async def apps(call: Call, arguments: AppsArguments) -> Json:
    """ComfyUI apps. list: those installed. get (app_id): its form, in appMode.inputs.
    search (query): the registry, with what this ComfyUI lacks for each hit; inspect (app_id) shows a hit's
    form and needs without installing it; then import (registry_url, app_id),
    which installs no model or node pack, so tell the user what is missing. setup_plan (app_id): what `comfy-apps setup`
    would download, which only the user can run.
    run (app_id, values by "<nodeId>.<widget>") returns a prompt_id: poll run_status (app_id, prompt_id) until done.
    """
    action = arguments.action
    for name in _REQUIRED_BY_ACTION.get(action, ()):
        if not getattr(arguments, name):
            raise InvalidApp(f'the action "{action}" needs {name}')
    if action == "list":
        return await asyncio.to_thread(_describe_all, await call.apps())
    if action == "search":
        return await _search(call, arguments)

    app_id = fields.app_id(arguments.app_id, "app_id")
    if action == "import":
        return await _import(call, app_id, arguments)
    if action == "inspect":
        return await _inspect(call, app_id, arguments)

    app = await call.app(app_id)
    if action == "get":
        return await asyncio.to_thread(_describe_in_full, app)
    if action == "setup_plan":
        plan = await plan_setup(app, comfyui=call.comfyui, progress=call.progress)
        return plan.as_json()
    if action == "run":
        record = await runner.start(
            call.store, app, arguments.values or {}, call.comfyui, call.account, masks=arguments.masks
        )
        return record.as_queued()
    status = await call.look_up(arguments.prompt_id or "")
    results.choose_previews(call, status)
    return status.as_json()


def _describe_all(installed: list[LocalApp]) -> Json:
    advisories.refresh_in_background(installed)
    return {"apps": [_describe(app) for app in installed]}


def _describe(app: LocalApp) -> Json:
    description = dict(with_facts(app))
    with suppress(AppError):  # a damaged app is still listed
        description["spends_credits"] = spends_credits(read_json(app.path / PROMPT))
    return description | safety.advisory_of(app)


def _describe_in_full(app: LocalApp) -> Json:
    description = _describe(app)
    with suppress(AppError):
        description |= safety.facts_of(app, read_checked(app))
    return description


@asynccontextmanager
async def _registry_client(url: str | None) -> AsyncIterator[RegistryClient]:
    """Open a client of the registry at `url`, or else of the user's own."""
    async with RegistryClient() as default, default.at(url or default.url) as client:
        yield client


async def _missing_for(call: Call, app: CheckedApp) -> Requirements | None:
    """Return what ComfyUI lacks for an app as JSON, or None if that is not known."""
    [lacks] = await missing.find_for_each(call.comfyui, [app])
    return lacks.as_json() if lacks else None


async def _inspect(call: Call, app_id: str, arguments: AppsArguments) -> Json:
    reference = f"{app_id}@{arguments.version}" if arguments.version else app_id
    async with _registry_client(arguments.registry_url) as client:
        download = await client.download(reference)
    content = await asyncio.to_thread(checked, download.bundle)
    return {
        **download.app.model_dump(include={"id", "slug", "creator", "stars", "runs", "license", "tags", "nsfw"}),
        **download.app.model_dump(include={"verified", "featured", "based_on"}),
        **content.manifest.model_dump(include={"name", "description"}),
        **content.form.as_json(),
        "registry_url": client.url,
        "version": download.version,
        "spends_credits": content.needs.credits,
        "reach": [finding.as_json() for finding in content.reach],
        "vram_gb": content.deps.vram_gb,
        "requirements": content.needs.as_json(),
        "missing": await _missing_for(call, content),
    }


async def _import(call: Call, app_id: str, arguments: AppsArguments) -> Json:
    async with _registry_client(arguments.registry_url) as client:
        app, download = await import_app(client, call.store, app_id, arguments.slug, arguments.version)
    content = await asyncio.to_thread(checked, download.bundle)
    return {
        "ok": True,
        "installed": await asyncio.to_thread(_describe_in_full, app),
        "deps": app.manifest["deps"],
        "missing": await _missing_for(call, content),
        "warnings": download.bundle.warnings,
    }


async def _search(call: Call, arguments: AppsArguments) -> Json:
    filters = arguments.model_dump(include={"limit", "task", "max_gb", "credits", "cursor"})
    filters["sort"] = "relevance" if arguments.query else "trending"
    async with _registry_client(arguments.registry_url) as client:
        if arguments.ready:
            page = await readiness.search(client, call.comfyui, arguments.query, **filters)
        else:
            page = await client.search(arguments.query, **filters)
        cards = page.apps[: arguments.limit]
        contents = await readiness.fetch_all_for_check(client, cards)
    installed_ids = {app.id for app in await call.apps()}
    lacks_by_hit = await missing.find_for_each(call.comfyui, contents)
    hits = []
    for card, content, lacks in zip(cards, contents, lacks_by_hit, strict=True):
        hits.append(_describe_hit(card, content, lacks, is_installed=card.id in installed_ids))
    return {
        "registry_url": client.url,
        "apps": hits,
        **page.model_dump(include={"corrected_query", "understood", "next_cursor"}),
    }


def _describe_hit(card: App, content: CheckedApp | Needs | None, lacks: Needs | None, is_installed: bool) -> Json:
    """Return one hit of a search. What could not be found out is None."""
    hit = {
        **card.model_dump(include={"id", "slug", "name", "creator", "version", "stars", "runs"}),
        **card.model_dump(include={"tasks", "download_size", "verified", "featured"}),
        "description": fields.excerpt(card.description, 300),
        "reach": card.reach_kinds,
        "installed": is_installed,
        "missing": None,
        "ready": None,
        "spends_credits": None,
    }
    if lacks:
        hit["missing"] = lacks.as_json()
        hit["ready"] = lacks.is_empty
    if content:
        hit["spends_credits"] = missing.needs_of(content).credits
    return hit
