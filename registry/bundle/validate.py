"""The one validator. What it returns, the panel installs; and it returns its own output unchanged."""

from dataclasses import dataclass, field
from typing import Any

from . import fields, jsonio
from .errors import InvalidApp, TooLarge
from .form import check_form, named_ids
from .jsonio import Json
from .limits import MAX_BUNDLE_BYTES, MAX_DESCRIPTION, MAX_NAME, MAX_PRICING, MAX_PRICING_DEPTH, MAX_WARNINGS
from .prompt import check_prompt
from .renumber import new_ids, renumber
from .requirements import Requirements, fill_deps, requirements
from .workflow import all_nodes, check_workflow

FORMAT = 1


@dataclass(frozen=True)
class Bundle:
    """An app: its manifest, API prompt and, unless hidden, UI workflow. Make one with `make_bundle`."""

    manifest: Json
    prompt: Json
    workflow: Json | None
    warnings: list[str] = field(default_factory=list, compare=False)

    @property
    def requirements(self) -> Requirements:
        return requirements(self.manifest["deps"], self.prompt)


def make_bundle(manifest: Any, prompt: Any, workflow: Any = None) -> Bundle:
    """Check an app's parts and bring them into the form that installs, or raise `InvalidApp`."""
    warnings: list[str] = []
    sent = fields.mapping(manifest, "the manifest")
    checked = _identity(sent)
    nodes = check_prompt(prompt, warnings)
    graph = check_workflow(workflow, checked["hideWorkflow"])
    form = fields.mapping(sent.get("appMode"), "the form (app mode)")
    ids = new_ids(nodes, named_ids(form) | {str(node.get("id")) for node in all_nodes(graph)})
    checked["appMode"] = check_form(form, nodes, ids, warnings)
    checked["deps"] = fill_deps(fields.mapping(sent.get("deps"), "deps"), nodes, graph)
    if sent.get("pricing_json") is not None:
        pricing(sent["pricing_json"])
        checked["pricing_json"] = sent["pricing_json"]
    if sent.get("hosted_only") is not None:
        checked["hosted_only"] = fields.flag(sent["hosted_only"], "hosted_only")
    return Bundle(checked, renumber(nodes, ids), graph, shorten(warnings))


def parse_bundle(raw: bytes) -> Bundle:
    document = jsonio.loads_object(raw, "the bundle")
    if document.get("format", FORMAT) != FORMAT:
        raise InvalidApp(f"the bundle has format {fields.excerpt(document['format'])}: upgrade comfy-apps")
    return make_bundle(document.get("manifest"), document.get("prompt"), document.get("workflow"))


def encode_bundle(bundle: Bundle) -> bytes:
    """The bytes that are stored and served. They are within every limit that an importer applies."""
    document = {"format": FORMAT, "manifest": bundle.manifest, "prompt": bundle.prompt}
    if bundle.workflow is not None:
        document["workflow"] = bundle.workflow
    raw = jsonio.dumps(document)
    if len(raw) > MAX_BUNDLE_BYTES:
        raise TooLarge("the bundle is larger than 16 MiB, so it could not be installed")
    jsonio.check_shape(raw, "the bundle")
    return raw


def pricing(pricing_json: Any) -> str | None:
    """`pricing_json` as strict JSON text that can stand inside any reply."""
    if pricing_json is None:
        return None
    if not isinstance(pricing_json, str) or len(pricing_json) > MAX_PRICING:
        raise InvalidApp(f"pricing_json must be JSON text of at most {MAX_PRICING:,} characters")
    value = jsonio.loads(pricing_json.encode(errors="replace"), "pricing_json", MAX_PRICING_DEPTH)
    return jsonio.dumps(value, "pricing_json").decode()


def shorten(warnings: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    if len(distinct) <= MAX_WARNINGS:
        return distinct
    return [*distinct[: MAX_WARNINGS - 1], f"There are {len(distinct) - MAX_WARNINGS + 1:,} more warnings."]


def _identity(sent: Json) -> Json:
    app_id = fields.app_id(sent.get("id"))
    name = fields.line(sent.get("name"), "the app name", MAX_NAME)
    if not name:
        raise InvalidApp("the app name is required")
    return {
        "id": app_id,
        "name": name,
        "description": fields.text(sent.get("description"), "the description", MAX_DESCRIPTION),
        "hideWorkflow": fields.flag(sent.get("hideWorkflow"), "hide_workflow"),
    }
