"""The tab's routes for local apps. They have a prefix of their own, since the panel's refuse subgraphs."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from aiohttp import web

from ...agent import proof
from ...bundle import fields
from ...bundle.errors import AppError, NotFound
from ...bundle.graphs.node_names import with_paths
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp, FormInput
from ...bundle.secrets.names import kind_of_title
from ...client import identity
from ...client.allowlist import own_registry
from ...client.permission import require_user
from ...comfyui.jobs import node_titles
from ...local import LocalApp
from ...local.packing.manifest_keys import unknown_keys
from ...local.publishing.publish_status import differs_from_published
from ...local.runs import dynamic_inputs
from ...local.runs.prepare import own_classes, spends_credits
from ...local.runs.values import find_target, input_names
from ...local.setup import missing
from ...local.store.folder import is_from_registry, read_checked, with_facts
from . import panel
from .handlers import MCP_PROBLEM, app_of, body_of, comfyui_of, guarded, store_of

PREFIX = "/comfy_apps"
APP = PREFIX + "/apps/{id}"
routes = web.RouteTableDef()
routes.get(APP + "/thumbnail")(panel.get_thumbnail)
routes.delete(APP)(panel.delete_app)


@routes.get(PREFIX + "/status")
@guarded
async def get_status(request: web.Request) -> Json:
    return {
        "mcp_problem": request.app.get(MCP_PROBLEM),
        "mcp_needs_token": bool(os.environ.get("COMFY_APPS_MCP_TOKEN")),
        "registry": own_registry(),
        "apps_dir": str(store_of(request).root),
        "creator_name": await asyncio.to_thread(identity.creator_name),
    }


@routes.post(PREFIX + "/code/print")
@guarded
async def print_code(request: web.Request) -> Json:
    """The code goes to the console alone. ComfyUI serves its log, `sys.stdout` and `sys.stderr` to anyone."""
    code = await asyncio.to_thread(proof.own_code)
    if sys.__stderr__ is not None:
        print(f"[comfy-apps] Your code for the App Shelf: {code}", file=sys.__stderr__, flush=True)
    return {"file": str(proof.code_file())}


@routes.get(PREFIX + "/code/check")
@guarded
async def check_code(request: web.Request) -> Json:
    require_user()
    return {"ok": True}


@routes.get(PREFIX + "/apps")
@guarded
async def list_apps(request: web.Request) -> Json:
    return {"apps": await asyncio.to_thread(lambda: list(map(_summary, store_of(request).apps())))}


@routes.get(PREFIX + "/inputs")
@guarded
async def list_inputs(request: web.Request) -> Json:
    """Of all apps, with what each takes, for an output to be sent to."""

    def of_app(app: LocalApp) -> Iterator[Json]:
        with suppress(AppError):  # its own page says what is wrong
            for name, item in input_names(content := read_checked(app)).items():
                takes = (target := find_target(content, item.key, {})).upload or target.kind
                yield {"app": app.id, "app_name": app.name, "key": item.key, "label": name, "takes": takes}

    return {"inputs": await asyncio.to_thread(lambda: [one for app in store_of(request).apps() for one in of_app(app)])}


@routes.get(APP)
@guarded
async def get_app(request: web.Request) -> Json:
    app = await app_of(request)
    content = await asyncio.to_thread(read_checked, app)
    async with comfyui_of(request) as comfyui:
        object_info = await own_classes(comfyui, content.prompt)
        found = await missing.confirm(comfyui, content, object_info)

    def describe() -> Json:
        form = [shown_input(content, name, item, object_info) for name, item in input_names(content).items()]
        facts = {"missing": found.lacks.as_json(), "spends_credits": spends_credits(content, object_info)}
        return {
            **_summary(app),
            "fields": form,
            "warnings": [] if is_from_registry(app) else unknown_keys(app.manifest) + content.warnings,
            "differs_from_published": differs_from_published(app),
            "titles": node_titles(with_paths(content.prompt, content.workflow)),
            **facts,
        }

    return await asyncio.to_thread(describe)


@routes.post(APP + "/disabled")
@guarded
async def set_disabled(request: web.Request) -> Json:
    app, disabled = await app_of(request), fields.flag((await body_of(request)).get("disabled"), "disabled")
    await asyncio.to_thread(store_of(request).set_disabled, app.id, disabled)
    return {"ok": True}


@routes.get(APP + "/workflow")
@guarded
async def get_workflow(request: web.Request) -> Json:
    if (workflow := (await asyncio.to_thread(read_checked, await app_of(request))).workflow) is None:
        raise NotFound("this app's workflow is hidden")
    return {"workflow": workflow}


def _summary(app: LocalApp) -> Json:
    ours = {"disabled": app.disabled, "saved_workflow": app.saved_workflow, "from_registry": is_from_registry(app)}
    return with_facts(app) | ours | {"installed_version": app.version, "pinned": app.pinned}


def shown_input(app: CheckedApp, name: str, item: FormInput, object_info: Json) -> Json:
    """A form input with this ComfyUI's own choices. Numbers go as text, which JavaScript cannot round."""
    target = find_target(app, item.key, object_info)
    value = dynamic_inputs.typed_text(app, item.node, item.widget) or target.current
    return {
        **{name: str(said) if fields.is_number(said) else said for name, said in item.as_json().items()},
        "key": item.key,
        "label": name,
        "kind": target.kind,
        "upload": target.upload,
        "is_credential": bool(kind_of_title(item.label) or kind_of_title(item.widget)),
        "has_sample": bool(target.upload) and any(sample.value == value for sample in app.deps.samples),
        "value": str(value) if fields.is_number(value) else value,
        "control": dynamic_inputs.control_of(app, item.node, item.widget),
        "choices": item.choices if target.choices is None else target.choices,
        "multiline": bool(target.spec and target.spec.options.get("multiline")),
    }
