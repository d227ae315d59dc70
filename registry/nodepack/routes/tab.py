"""The tab's routes for local apps."""

import asyncio
import os
import sys
from contextlib import suppress

from aiohttp import web

from ...agent import proof
from ...bundle import fields
from ...bundle.dependencies.requirements import Needs
from ...bundle.errors import AppError, NotFound
from ...bundle.graphs.node_names import with_paths
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp, FormInput
from ...bundle.secrets.names import kind_of_title
from ...client import identity
from ...client.allowlist import own_registry
from ...client.permission import require_user
from ...comfyui.jobs import node_titles
from ...local import AppStore, LocalApp
from ...local.packing.manifest_keys import unknown_keys
from ...local.publishing.publish_status import differs_from_published
from ...local.runs import dynamic_inputs, masks
from ...local.runs.prepare import fetch_definitions, spends_credits
from ...local.runs.values import find_target, input_names
from ...local.setup import missing
from ...local.store import advisory_records
from ...local.store.credit import credited
from ...local.store.folder import is_from_registry, read_checked, with_facts
from . import panel
from .bodies import DisabledBody
from .handlers import APP, MCP_PROBLEM, PREFIX, app_of, comfyui_of, describe_reach, guarded, parse_body, store_of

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
    """Print the code to the console alone, since ComfyUI serves its log, `sys.stdout` and `sys.stderr` to anyone."""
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
    return await asyncio.to_thread(_apps_reply, store_of(request))


def _apps_reply(store: AppStore) -> Json:
    return {"apps": [_summary(app) for app in store.apps()]}


@routes.get(PREFIX + "/inputs")
@guarded
async def list_inputs(request: web.Request) -> Json:
    """Return the inputs of all apps with what each takes, for an output to be sent to."""
    return await asyncio.to_thread(_inputs_reply, store_of(request))


def _inputs_reply(store: AppStore) -> Json:
    inputs = []
    for app in store.apps():
        with suppress(AppError):  # its own page says what is wrong
            content = read_checked(app)
            for label, item in input_names(content).items():
                target = find_target(content, item.key, {})
                takes = target.upload or target.kind
                inputs.append({"app": app.id, "app_name": app.name, "key": item.key, "label": label, "takes": takes})
    return {"inputs": inputs}


@routes.get(APP)
@guarded
async def get_app(request: web.Request) -> Json:
    app = await app_of(request)
    content = await asyncio.to_thread(read_checked, app)
    async with comfyui_of(request) as comfyui:
        object_info = await fetch_definitions(comfyui, content.prompt)
        check = await missing.find_quickly(comfyui, content, object_info)
    return await asyncio.to_thread(_app_reply, app, content, object_info, check.lacks)


def _app_reply(app: LocalApp, content: CheckedApp, object_info: Json, lacks: Needs) -> Json:
    warnings = []
    if not is_from_registry(app):  # only its author could act on them
        warnings = unknown_keys(app.manifest) + content.warnings
    form = [describe_input(content, label, item, object_info) for label, item in input_names(content).items()]
    takers = masks.inputs_of(content.prompt, object_info)
    for field in form:
        if field["key"] in takers:
            field["mask"] = {"is_mask_only": takers[field["key"]].is_mask_only}
    return {
        **_summary(app),
        "fields": form,
        "warnings": warnings,
        "differs_from_published": differs_from_published(app),
        "titles": node_titles(with_paths(content.prompt, content.workflow)),
        "reach": describe_reach(content.reach),
        "missing": lacks.as_json(),
        "spends_credits": spends_credits(content, object_info),
    }


@routes.post(APP + "/disabled")
@guarded
async def set_disabled(request: web.Request) -> Json:
    app = await app_of(request)
    body = await parse_body(request, DisabledBody)
    await asyncio.to_thread(store_of(request).set_disabled, app.id, body.disabled)
    return {"ok": True}


@routes.get(APP + "/workflow")
@guarded
async def get_workflow(request: web.Request) -> Json:
    app = await app_of(request)
    content = await asyncio.to_thread(read_checked, app)
    if content.workflow is None:
        raise NotFound("this app's workflow is hidden")
    return {"workflow": credited(app, content).workflow}


def _summary(app: LocalApp) -> Json:
    return {
        **with_facts(app),
        "disabled": app.disabled,
        "saved_workflow": app.saved_workflow,
        "from_registry": is_from_registry(app),
        "installed_version": app.version,
        "pinned": app.pinned,
        "advisory": advisory_records.report(app),
    }


def describe_input(app: CheckedApp, label: str, item: FormInput, object_info: Json) -> Json:
    """Return a form input with this ComfyUI's own choices, as the `Field` of web/types.d.ts."""
    target = find_target(app, item.key, object_info)
    value = dynamic_inputs.typed_text(app, item.node, item.widget) or target.current
    declared = {name: _number_as_text(setting) for name, setting in item.as_json().items()}
    return {
        **declared,
        "key": item.key,
        "label": label,
        "kind": target.kind,
        "upload": target.upload,
        "is_credential": bool(kind_of_title(item.label) or kind_of_title(item.widget)),
        "has_sample": bool(target.upload) and any(sample.value == value for sample in app.deps.samples),
        "value": _number_as_text(value),
        "control": dynamic_inputs.control_of(app, item.node, item.widget),
        "choices": item.choices if target.choices is None else target.choices,
        "multiline": bool(target.spec and target.spec.options.get("multiline")),
    }


def _number_as_text(value: object) -> object:
    """Return a number as text, which JavaScript cannot round, and anything else as it is."""
    return str(value) if fields.is_number(value) else value
