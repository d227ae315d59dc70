"""A template is a local app, seen by name, with its inputs named by label."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..bundle.errors import NotFound
from ..bundle.fields import caseless, excerpt
from ..bundle.jsonio import Json, member, objects
from ..bundle.model import CheckedApp, FormOutput
from ..comfyui.workflows import notes
from ..local import LocalApp
from ..local.packing.form import titles_in_prompt
from ..local.runs.values import input_names
from ..local.store.folder import read_checked
from .calls import Arguments, Call, Tools, disabled

tools = Tools()


@dataclass(frozen=True)
class Template:
    name: str
    app: LocalApp
    content: CheckedApp

    @property
    def outputs(self) -> dict[str, FormOutput]:
        return {output_name(item.node, self.content.prompt): item for item in self.content.form.outputs}


class Named(Arguments):
    name: str


class DocArguments(Named):
    title: str


def output_name(node_id: str, nodes: Json) -> str:
    """It follows from the node alone, so that it is the same when read from a run's history."""
    title = titles_in_prompt({node_id: nodes[node_id]}, {}).get(node_id) or nodes[node_id]["class_type"]
    return f"{excerpt(title)}_{node_id}_output"


async def find(call: Call, name: str) -> Template:
    """By its listed name; or else by that name in any case, its id, its slug or its saved workflow's name."""
    named = _by_name(await asyncio.to_thread(call.store.apps))
    matches = [name] if name in named else [key for key, app in named.items() if caseless(name) in _aliases(app)]
    if len(matches) != 1:
        usable = [key for key in matches or named if not named[key].disabled]
        raise NotFound(
            f'no single template is called "{excerpt(name)}": there are {excerpt(", ".join(usable), 1000) or "none"}'
        )
    if (app := named[matches[0]]).disabled:
        raise disabled(app)
    return Template(matches[0], app, await asyncio.to_thread(read_checked, app))


def _by_name(apps: list[LocalApp]) -> dict[str, LocalApp]:
    uses = Counter(app.name for app in apps)
    return {app.name if uses[app.name] == 1 else f"{app.name} ({app.id})": app for app in apps}


def _aliases(app: LocalApp) -> set[str]:
    saved = app.saved_workflow and PurePosixPath(app.saved_workflow).stem
    return {caseless(alias) for alias in (app.name, app.id, app.slug, saved) if alias}


@tools(Arguments, read_only=True)
async def list_templates(call: Call, _: Arguments) -> Json:
    """List the ComfyUI templates that can be run. Next, get_template for one's inputs; if none fits, apps search."""
    return {
        "templates": [
            {
                "name": name,
                "title": app.name,
                "input_count": len(objects(member(app.manifest, "appMode").get("inputs"))),
                "output_count": len(objects(member(app.manifest, "appMode").get("outputs"))),
            }
            for name, app in _by_name(await asyncio.to_thread(call.store.apps)).items()
            if not app.disabled
        ]
    }


@tools(Named, read_only=True)
async def get_template(call: Call, given: Named) -> Json:
    """A template's description, inputs, outputs and document titles. Pass the inputs, by name, to run_template.
    One that is `required` must be given.
    """
    template = await find(call, given.name)
    content = template.content
    inputs = [
        {"name": name, "type": item.kind, "default": content.value_of(item)}
        | item.model_dump(
            include={"choices", "min", "max", "medium", "advanced", "help", "required"}, exclude_none=True
        )
        for name, item in input_names(content).items()
    ]
    return {
        "name": template.name,
        "title": notes.title(content.workflow) or template.app.name,
        "description": content.manifest.description or notes.description(content.workflow),
        "inputs": inputs,
        "outputs": [
            {"name": name, "type": item.kind} | item.model_dump(include={"medium"}, exclude_none=True)
            for name, item in template.outputs.items()
        ],
        "spends_credits": content.needs.credits,
        "docs": list(notes.documents(content.workflow)),
    }


@tools(DocArguments, read_only=True)
async def read_template_doc(call: Call, given: DocArguments) -> Json:
    """Read one of the documents that get_template lists, such as usage, examples or tips."""
    template = await find(call, given.name)
    if not (content := notes.note(template.content.workflow, given.title)):
        titles = ", ".join(notes.documents(template.content.workflow)) or "none"
        raise NotFound(f'the template has no document "{excerpt(given.title)}": it has {titles}')
    return {"name": template.name, "title": given.title, "content": content}
