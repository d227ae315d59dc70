"""The `apps` tool: apps by id, as the panel and its phone app know them."""

import asyncio
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field

from ..bundle import fields
from ..bundle.errors import AppError, InvalidApp
from ..bundle.graphs.credits import spends_credits
from ..bundle.jsonio import Json
from ..bundle.public import checked
from ..client import RegistryClient
from ..comfyui.jobs import PROMPT_ID
from ..comfyui.outputs import read_outputs
from ..local import LocalApp, plan_setup
from ..local.runs import runner
from ..local.setup import missing, readiness
from ..local.store.folder import PROMPT, read_json, with_facts
from ..local.store.installs import import_app
from .calls import Arguments, Call, Tools

tools = Tools()
_REQUIRED = {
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


@tools(AppsArguments)
async def apps(call: Call, given: AppsArguments) -> Json:
    """ComfyUI apps. list: those installed. get (app_id): its form, in appMode.inputs.
    search (query): the registry, with what this ComfyUI lacks for each hit; inspect (app_id) shows a hit's
    form and needs without installing it; then import (registry_url, app_id),
    which installs no model or node pack, so tell the user what is missing. setup_plan (app_id): what `comfy-apps setup`
    would download, which only the user can run.
    run (app_id, values by "<nodeId>.<widget>") returns a prompt_id: poll run_status (app_id, prompt_id) until done.
    """
    for name in _REQUIRED.get(given.action, ()):
        if not getattr(given, name):
            raise InvalidApp(f'the action "{given.action}" needs {name}')
    if given.action == "list":
        return {"apps": await asyncio.to_thread(list, map(_shown, await call.apps()))}
    if given.action == "search":
        return await _search(call, given)
    app_id = fields.app_id(given.app_id, "app_id")
    if given.action == "import":
        return await _import(call, app_id, given)
    if given.action == "inspect":
        return await _inspect(call, app_id, given)
    app = await call.app(app_id)
    if given.action == "get":
        return await asyncio.to_thread(_shown, app)
    if given.action == "setup_plan":
        return (await plan_setup(app, comfyui=call.comfyui, progress=call.progress)).as_json()
    if given.action == "run":
        return (await runner.start(call.store, app, given.values or {}, call.comfyui, call.account)).as_queued()
    status = await call.look_up(given.prompt_id or "")
    outputs = read_outputs(status.history) if status.history else []
    call.to_preview = [output for output in outputs if output not in status.replaced]
    return status.as_json()


def _shown(app: LocalApp) -> Json:
    with suppress(AppError):  # a damaged app is still listed
        return with_facts(app) | {"spends_credits": spends_credits(read_json(app.path / PROMPT))}
    return with_facts(app)


async def _inspect(call: Call, app_id: str, given: AppsArguments) -> Json:
    async with RegistryClient() as own, own.at(given.registry_url or own.url) as client:
        download = await client.download(f"{app_id}@{given.version}" if given.version else app_id)
    content = await asyncio.to_thread(checked, download.bundle)
    [lacks] = await missing.ask(call.comfyui, [content])
    return {
        **download.app.model_dump(include={"id", "slug", "creator", "stars", "runs", "license", "tags", "nsfw"}),
        **content.manifest.model_dump(include={"name", "description"}),
        **content.form.as_json(),
        "registry_url": client.url,
        "version": download.version,
        "spends_credits": content.needs.credits,
        "vram_gb": content.deps.vram_gb,
        "requirements": content.needs.as_json(),
        "missing": lacks and lacks.as_json(),
    }


async def _import(call: Call, app_id: str, given: AppsArguments) -> Json:
    async with RegistryClient() as own, own.at(given.registry_url or "") as client:
        app, download = await import_app(client, call.store, app_id, given.slug, given.version)
    [lacks] = await missing.ask(call.comfyui, [await asyncio.to_thread(checked, download.bundle)])
    more = {"missing": lacks and lacks.as_json(), "warnings": download.bundle.warnings}
    return {"ok": True, "installed": await asyncio.to_thread(_shown, app), "deps": app.manifest["deps"], **more}


async def _search(call: Call, given: AppsArguments) -> Json:
    query = given.model_dump(include={"limit", "task", "max_gb", "credits", "cursor"})
    query["sort"] = "relevance" if given.query else "trending"
    async with RegistryClient() as own, own.at(given.registry_url or own.url) as client:
        page = await (
            readiness.search(client, call.comfyui, given.query, **query)
            if given.ready
            else client.search(given.query, **query)
        )
        cards = page.apps[: given.limit]
        apps = await readiness.to_ask_about(client, cards)
    installed = {app.id for app in await call.apps()}
    hits = [
        {
            **card.model_dump(include={"id", "slug", "name", "creator", "version", "stars", "runs"}),
            **card.model_dump(include={"tasks", "download_size"}),
            "description": fields.excerpt(card.description, 300),
            "installed": card.id in installed,
            "missing": lacks and lacks.as_json(),
            "ready": lacks and lacks.is_empty,
            "spends_credits": app and missing.needs_of(app).credits,
        }
        for card, app, lacks in zip(cards, apps, await missing.ask(call.comfyui, apps), strict=True)
    ]
    facts = page.model_dump(include={"corrected_query", "understood", "next_cursor"})
    return {"registry_url": client.url, "apps": hits, **facts}
