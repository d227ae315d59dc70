"""The `apps` tool: apps by id, as the panel and its phone app know them."""

import asyncio
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from ..bundle import fields
from ..bundle.errors import AppError, InvalidApp
from ..bundle.jsonio import Json
from ..client import App, RegistryClient, RegistryError
from ..local import _tracking
from ..local._comfyui import PROMPT_ID
from ..local._folder import with_facts
from ..local._missing import ask_missing
from .calls import Arguments, Call, Tools

tools = Tools()
_REQUIRED = {
    "get": ("app_id",),
    "run": ("app_id",),
    "run_status": ("app_id", "prompt_id"),
    "import": ("registry_url", "app_id"),
}


class AppsArguments(Arguments):
    action: Literal["list", "get", "run", "run_status", "import", "search"]
    app_id: str | None = Field(None, pattern=f"^{fields.UUID.pattern}$", description="From list or search.")
    values: dict[str, Any] | None = Field(None, description='For run, such as {"6.text": "a cat", "3.seed": 42}.')
    prompt_id: str | None = Field(None, pattern=f"^{PROMPT_ID.pattern}$", description="From run.")
    registry_url: str | None = Field(None, description="For import: the one that search returned.")
    slug: str | None = Field(None, max_length=260, description="For import; recorded.")
    version: int | None = Field(None, ge=1, lt=2**31, description="For import; recorded.")
    query: str = Field("", description="For search: a few words, a model file or a node class.")
    limit: int = Field(5, ge=1, le=20, description="For search.")


@tools(AppsArguments)
async def apps(call: Call, given: AppsArguments) -> Json:
    """ComfyUI apps. list: those installed. get (app_id): its form, in appMode.inputs.
    search (query): the registry, with what this ComfyUI lacks for each hit; then import (registry_url, app_id),
    which installs no model or node pack, so tell the user what is missing.
    run (app_id, values by "<nodeId>.<widget>") returns a prompt_id: poll run_status (app_id, prompt_id) until done.
    """
    for name in _REQUIRED.get(given.action, ()):
        if not getattr(given, name):
            raise InvalidApp(f'the action "{given.action}" needs {name}')
    if given.action == "list":
        return {"apps": await asyncio.to_thread(list, map(with_facts, await call.apps()))}
    if given.action == "search":
        return await _search(call, given)
    app_id = fields.app_id(given.app_id, "app_id")
    if given.action == "import":
        return await _import(call, app_id, given)
    app = await call.app(app_id)
    if given.action == "get":
        return await asyncio.to_thread(with_facts, app)
    if given.action == "run":
        job, _ = await _tracking.start(call.store, app, given.values or {}, call.comfyui)
        return {"ok": True, "prompt_id": job.prompt_id, "number": job.number}
    return await _tracking.panel_status(call.store, call.comfyui, given.prompt_id or "")


async def _import(call: Call, app_id: str, given: AppsArguments) -> Json:
    async with RegistryClient() as own, own.at(given.registry_url or "") as client:
        try:
            download = await client.download(f"{app_id}@{given.version}" if given.version else app_id)
        except RegistryError as error:
            if error.status != 404 or not given.version:
                raise
            download = await client.download(app_id)
            download.bundle.warnings.append(f"The registry has no version {given.version}: this is {download.version}.")
    if given.slug:
        download = replace(download, app=download.app.model_copy(update={"slug": fields.one_line(given.slug)}))
    app = await asyncio.to_thread(call.store.install, download)
    if given.version and given.version != download.version:
        published = {"published": {**app.manifest["published"], "publishedVersion": given.version}}
        app = await asyncio.to_thread(call.store._change, app_id, local=published)
    [lacking] = await ask_missing(call.comfyui, [download.bundle.requirements])
    more = {"missing": lacking, "warnings": download.bundle.warnings}
    return {"ok": True, "installed": await asyncio.to_thread(with_facts, app), "deps": app.manifest["deps"], **more}


async def _search(call: Call, given: AppsArguments) -> Json:
    async with RegistryClient() as own, own.at(given.registry_url or own.url) as client:
        page = await client.search(given.query, sort="relevance" if given.query else "trending", limit=given.limit)
        details = await asyncio.gather(*(_with_requirements(client, card) for card in page.apps[: given.limit]))
    lacking = await ask_missing(call.comfyui, [app.requirements for app in details])
    installed = {app.id for app in await call.apps()}
    hits = [
        {
            **app.model_dump(include={"id", "slug", "name", "creator", "version", "stars", "runs"}),
            "description": fields.excerpt(app.description, 300),
            "installed": app.id in installed,
            "missing": lacks,
            "ready": lacks and not any(lacks.values()),
        }
        for app, lacks in zip(details, lacking, strict=True)
    ]
    return {"registry_url": client.url, "apps": hits, "corrected_query": page.corrected_query}


async def _with_requirements(client: RegistryClient, card: App) -> App:
    try:
        if card.sha256:
            return await client.get(card.id)
        needs = (await client.download(card.id)).bundle.requirements  # the Worker says them only in the bundle
        return card.model_copy(update={"requirements": needs})
    except AppError:
        return card
