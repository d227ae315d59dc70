"""The `apps` tool: apps by id, as the panel and its phone app know them."""

import asyncio
from typing import Any, Literal

from pydantic import Field

from ..bundle import fields
from ..bundle.errors import AppError, InvalidApp
from ..bundle.jsonio import Json
from ..bundle.model import CheckedApp
from ..bundle.needs.items import Needs
from ..bundle.public import checked
from ..client import App, RegistryClient
from ..comfyui.jobs import PROMPT_ID
from ..local.running import runs
from ..local.setup import missing
from ..local.store.folder import with_facts
from ..local.store.installing import import_app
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
        return (await runs.start(call.store, app, given.values or {}, call.comfyui)).as_json()
    return (await runs.look_up(call.store, call.comfyui, given.prompt_id or "")).as_json()


async def _import(call: Call, app_id: str, given: AppsArguments) -> Json:
    async with RegistryClient() as own, own.at(given.registry_url or "") as client:
        app, download = await import_app(client, call.store, app_id, given.slug, given.version)
    [lacks] = await missing.ask(call.comfyui, [await asyncio.to_thread(checked, download.bundle)])
    more = {"missing": lacks and lacks.as_json(), "warnings": download.bundle.warnings}
    return {"ok": True, "installed": await asyncio.to_thread(with_facts, app), "deps": app.manifest["deps"], **more}


async def _search(call: Call, given: AppsArguments) -> Json:
    async with RegistryClient() as own, own.at(given.registry_url or own.url) as client:
        page = await client.search(given.query, sort="relevance" if given.query else "trending", limit=given.limit)
        cards = page.apps[: given.limit]
        apps = await asyncio.gather(*(_to_ask_about(client, card) for card in cards))
    installed = {app.id for app in await call.apps()}
    hits = [
        {
            **card.model_dump(include={"id", "slug", "name", "creator", "version", "stars", "runs"}),
            "description": fields.excerpt(card.description, 300),
            "installed": card.id in installed,
            "missing": lacks and lacks.as_json(),
            "ready": lacks and lacks.is_empty,
        }
        for card, lacks in zip(cards, await missing.ask(call.comfyui, apps), strict=True)
    ]
    return {"registry_url": client.url, "apps": hits, "corrected_query": page.corrected_query}


async def _to_ask_about(client: RegistryClient, card: App) -> CheckedApp | Needs | None:
    try:
        return await missing.on_registry(client, card)
    except AppError:  # one hit's fault leaves the others their answers
        return None
