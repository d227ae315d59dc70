"""A template is a local app, seen by name, with its inputs named by label. These tools list and describe them."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..bundle.errors import NotFound
from ..bundle.fields import caseless, excerpt
from ..bundle.graphs.masks import MaskInput
from ..bundle.jsonio import Json, member, objects
from ..bundle.model import CheckedApp, FormInput, FormOutput
from ..comfyui.workflows import notes
from ..local import LocalApp
from ..local.packing.form import titles_in_prompt
from ..local.runs import masks
from ..local.runs.values import input_names
from ..local.store import advisories
from ..local.store.folder import read_checked
from . import safety
from .calls import Arguments, Call, Tools, check_enabled

tools = Tools()
_INPUT_DETAILS = {"choices", "min", "max", "medium", "advanced", "help", "required"}


@dataclass(frozen=True)
class AppTemplate:
    """An AppTemplate is an app under the name by which agents know it."""

    name: str
    app: LocalApp
    content: CheckedApp

    @property
    def outputs(self) -> dict[str, FormOutput]:
        return {output_name(item.node, self.content.prompt): item for item in self.content.form.outputs}


class TemplateArguments(Arguments):
    name: str


class DocArguments(TemplateArguments):
    title: str


def output_name(node_id: str, nodes: Json) -> str:
    """Return an output's name. It follows from the node alone, so that it is the same in a run's history."""
    node = nodes[node_id]
    title = titles_in_prompt({node_id: node}, {}).get(node_id) or node["class_type"]
    return f"{excerpt(title)}_{node_id}_output"


async def find(call: Call, name: str) -> AppTemplate:
    """Find a template by its listed name, or else by that in any case, its id, its slug or its workflow's name."""
    apps = await _apps_by_name(call)
    if name in apps:
        matches = [name]
    else:
        matches = [listed_name for listed_name, app in apps.items() if caseless(name) in _aliases(app)]
    if len(matches) != 1:
        enabled = [listed_name for listed_name in matches or apps if not apps[listed_name].disabled]
        suggestions = excerpt(", ".join(enabled), 1000) or "none"
        raise NotFound(f'no single template is called "{excerpt(name)}": there are {suggestions}')
    app = apps[matches[0]]
    check_enabled(app)
    return AppTemplate(matches[0], app, await asyncio.to_thread(read_checked, app))


async def _apps_by_name(call: Call) -> dict[str, LocalApp]:
    """Return every app, disabled or not, by its name. A name that several have gets the app's id added."""
    apps = await asyncio.to_thread(call.store.apps)
    name_counts = Counter(app.name for app in apps)
    by_name = {}
    for app in apps:
        if name_counts[app.name] == 1:
            by_name[app.name] = app
        else:
            by_name[f"{app.name} ({app.id})"] = app
    return by_name


def _aliases(app: LocalApp) -> set[str]:
    aliases = [app.name, app.id, app.slug]
    if app.saved_workflow:
        aliases.append(PurePosixPath(app.saved_workflow).stem)
    return {caseless(alias) for alias in aliases if alias}


@tools.register(Arguments, read_only=True)
async def list_templates(call: Call, _: Arguments) -> Json:
    """List the ComfyUI templates that can be run. Next, get_template for one's inputs; if none fits, apps search."""
    apps = await _apps_by_name(call)
    enabled = {name: app for name, app in apps.items() if not app.disabled}
    return await asyncio.to_thread(_summaries, enabled)


def _summaries(apps: dict[str, LocalApp]) -> Json:
    advisories.refresh_in_background(list(apps.values()))
    return {"templates": [_summary(name, app) | safety.advisory_of(app) for name, app in apps.items()]}


def _summary(name: str, app: LocalApp) -> Json:
    form = member(app.manifest, "appMode")
    return {
        "name": name,
        "title": app.name,
        "input_count": len(objects(form.get("inputs"))),
        "output_count": len(objects(form.get("outputs"))),
    }


@tools.register(TemplateArguments, read_only=True)
async def get_template(call: Call, arguments: TemplateArguments) -> Json:
    """A template's description, inputs, outputs and document titles. Pass the inputs, by name, to run_template.
    One that is `required` must be given. One with `mask` "needed" takes masks, or an image with transparency.
    """
    template = await find(call, arguments.name)
    content = template.content
    takers = masks.inputs_of(content.prompt, {})
    return {
        "name": template.name,
        "title": notes.title(content.workflow) or template.app.name,
        "description": content.manifest.description or notes.description(content.workflow),
        "inputs": [
            _describe_input(content, name, item, takers.get(item.key)) for name, item in input_names(content).items()
        ],
        "outputs": [_describe_output(name, item) for name, item in template.outputs.items()],
        "spends_credits": content.needs.credits,
        "docs": list(notes.documents(content.workflow)),
        **await asyncio.to_thread(safety.facts_of, template.app, content),
    }


def _describe_input(app: CheckedApp, name: str, item: FormInput, taker: MaskInput | None) -> Json:
    details = item.model_dump(include=_INPUT_DETAILS, exclude_none=True)
    if taker:
        details["mask"] = "needed" if taker.is_needed else "optional"
    return {"name": name, "type": item.kind, "default": app.value_of(item), **details}


def _describe_output(name: str, item: FormOutput) -> Json:
    details = item.model_dump(include={"medium"}, exclude_none=True)
    return {"name": name, "type": item.kind, **details}


@tools.register(DocArguments, read_only=True)
async def read_template_doc(call: Call, arguments: DocArguments) -> Json:
    """Read one of the documents that get_template lists, such as usage, examples or tips."""
    template = await find(call, arguments.name)
    workflow = template.content.workflow
    text = notes.note(workflow, arguments.title)
    if not text:
        titles = ", ".join(notes.documents(workflow)) or "none"
        raise NotFound(f'the template has no document "{excerpt(arguments.title)}": it has {titles}')
    return {"name": template.name, "title": arguments.title, "content": text}
