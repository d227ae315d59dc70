"""The one validator. What it returns, the panel installs; and it returns its own output unchanged."""

from typing import Any

from . import fields, jsonio
from .credit import read_credit
from .dependencies.deps import Deps
from .dependencies.from_graphs import complete_deps
from .errors import InvalidApp, TooLarge
from .form import check_form, named_ids
from .graphs.prompt import check_prompt
from .graphs.renumber import new_ids, renumber
from .graphs.workflow import check_workflow, node_ids
from .jsonio import Json
from .limits import (
    MAX_BUNDLE_BYTES,
    MAX_DESCRIPTION,
    MAX_EDIT,
    MAX_EDITS,
    MAX_NAME,
    MAX_PRICING,
    MAX_PRICING_DEPTH,
    MAX_WARNINGS,
)
from .model import CheckedApp, Manifest
from .surrogates import to_utf8
from .translations import check_translations

FORMAT = 1


def check_app(manifest: Any, prompt: Any, workflow: Any = None) -> CheckedApp:
    """Check an app's parts and bring them into the form that installs, or raise `InvalidApp`."""
    warnings: list[str] = []
    sent = fields.mapping(manifest, "the manifest")
    app_id = fields.app_id(sent.get("id"))
    name = fields.line(sent.get("name"), "the app name", MAX_NAME)
    if not name:
        raise InvalidApp("the app name is required")
    description = fields.text(sent.get("description"), "the description", MAX_DESCRIPTION)
    hidden = fields.flag(sent.get("hideWorkflow"), "hide_workflow")
    nodes = check_prompt(prompt, warnings)
    graph = check_workflow(workflow, hidden)
    form = fields.mapping(sent.get("appMode"), "the form (app mode)")
    ids = new_ids(nodes, named_ids(form) | node_ids(graph))
    check_pricing(sent.get("pricing_json"))
    checked_form = check_form(form, nodes, ids, warnings)
    deps = complete_deps(Deps(fields.mapping(sent.get("deps"), "deps")), nodes, graph)
    checked = Manifest(
        id=app_id,
        name=name,
        description=description,
        hide_workflow=hidden,
        form=checked_form,
        deps=deps.stored,
        pricing_json=sent.get("pricing_json"),
        hosted_only=fields.optional_flag(sent.get("hosted_only"), "hosted_only"),
        translations=check_translations(sent.get("translations")),
        edited=_check_marks(sent.get("edited")),
        based_on=read_credit(app_id, sent.get("based_on"), graph),
    )
    return CheckedApp(checked, renumber(nodes, ids), graph, shorten(warnings))


def check_again(app: CheckedApp) -> CheckedApp:
    """Check an app whose parts were changed. The result has only the warnings of this check."""
    return check_app(app.manifest.as_json(), app.prompt, app.workflow)


def parse_bundle(raw: bytes) -> CheckedApp:
    document = jsonio.loads_object(raw, "the bundle")
    if document.get("format", FORMAT) != FORMAT:
        raise InvalidApp(f"the bundle has format {fields.excerpt(document['format'])}: upgrade comfy-apps")
    return check_app(document.get("manifest"), document.get("prompt"), document.get("workflow"))


def encode_bundle(app: CheckedApp) -> bytes:
    """Return the bytes that are stored and served. They are within every limit that an importer applies."""
    document: Json = {"format": FORMAT, "manifest": app.manifest.as_json(), "prompt": app.prompt}
    if app.workflow is not None:
        document["workflow"] = app.workflow
    raw = jsonio.dumps(document)
    if len(raw) > MAX_BUNDLE_BYTES:
        raise TooLarge("the bundle is larger than 16 MiB, so it could not be installed")
    jsonio.check_shape(raw, "the bundle")
    return raw


def check_pricing(pricing_json: Any) -> str | None:
    """Return `pricing_json` as strict JSON text that can stand inside any reply."""
    if pricing_json is None:
        return None
    if not isinstance(pricing_json, str) or len(pricing_json) > MAX_PRICING:
        raise InvalidApp(f"pricing_json must be JSON text of at most {MAX_PRICING:,} characters")
    value = jsonio.loads(to_utf8(pricing_json), "pricing_json", MAX_PRICING_DEPTH)
    jsonio.dumps(value, "pricing_json")  # refuses NaN
    return jsonio.dumps(jsonio.strict(value)).decode()


def shorten(warnings: list[str]) -> list[str]:
    """Return the distinct warnings, and past a limit only the number of the rest."""
    distinct = list(dict.fromkeys(warnings))
    if len(distinct) <= MAX_WARNINGS:
        return distinct
    return [*distinct[: MAX_WARNINGS - 1], f"There are {len(distinct) - MAX_WARNINGS + 1:,} more warnings."]


def _check_marks(sent: Any) -> list[str] | None:
    """Only packing writes `edited`, so anything else under that name is dropped like any unknown key."""
    if not isinstance(sent, list):
        return None
    return sorted({fields.line(mark, "", MAX_EDIT) for mark in sent[:MAX_EDITS] if isinstance(mark, str)})
