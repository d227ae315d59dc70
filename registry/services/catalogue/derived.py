"""What is worked out from a bundle when it is stored. All of it runs in a helper process, and is bounded in size."""

import gzip
import json
import re
from dataclasses import replace
from typing import Any

from ...bundle import jsonio
from ...bundle.dependencies.requirements import Needs
from ...bundle.jsonio import Json
from ...bundle.limits import MIB
from ...bundle.model import CheckedApp
from ...bundle.translations import Translations
from ...bundle.validate import pricing
from ...storage.search import entries
from ...storage.versions import Derived, Outdated
from ..search.language import app_terms
from .rendering import markdown, outline, svg

# Raise it when `derive` would give a stored bundle another result, also through a change to the validator or to
# `rendering`. `operations.rederiving` then brings the stored versions up to date.
RULES_REVISION = 7

_FORM_BYTES = MIB // 4
_LIST_BYTES = MIB // 8  # for each list of requirements
_PUNCTUATION = re.compile(r"[\s:,]*")


def derive(app: CheckedApp, raw: bytes) -> Derived:
    """`raw` is the bundle as it is stored."""
    form = app.form.as_json()
    detail = {"inputs": form["inputs"], "outputs": form["outputs"], "requirements": app.needs.as_json()}
    detail |= {"spends_credits": True} if app.needs.credits else {}
    detail |= {"vram_gb": app.deps.vram_gb} if app.deps.vram_gb else {}
    manifest = app.manifest
    detail |= {"translations": manifest.translations} if manifest.translations else {}
    found = _derive(manifest.name, manifest.description, pricing(manifest.pricing_json), detail, app.workflow, raw)
    return (
        replace(found, download_size=app.deps.download_size)
        if app.deps.download_size and not found.download_size
        else found
    )


def derive_refused(stored: Outdated, raw: bytes) -> Derived:
    """For a stored bundle that today's validator refuses, from what its row holds."""
    workflow = json.loads(raw).get("workflow")
    price = stored.pricing and jsonio.dumps(jsonio.strict(json.loads(stored.pricing))).decode()
    graph = workflow if isinstance(workflow, dict) else None
    detail = json.loads(stored.detail)
    detail["requirements"] = Needs.from_json(detail["requirements"]).as_json()  # with today's keys
    return _derive(stored.name, stored.description, price, detail, graph, raw)


def _derive(
    name: str, description: str, price: str | None, whole_detail: Json, workflow: Json | None, raw: bytes
) -> Derived:
    detail, text = jsonio.strict(_abridged(whole_detail)), markdown.render(description)
    start, end = (None, None) if workflow is None else workflow_span(raw)
    meant = app_terms.of_version(name, description, detail)
    return Derived(
        tasks=meant.tasks,
        wish_terms=meant.terms,
        detail=jsonio.dumps(detail).decode(),
        rules_revision=RULES_REVISION,
        pricing=price,
        search_text=search_text(name, description, whole_detail).as_text(),
        summary=text.summary,
        description_html=text.html,
        translated=_translated(detail.get("translations", {})),
        outline=outline.write(detail),
        graph_svgz=None if workflow is None else gzip.compress(svg.draw(workflow), compresslevel=1, mtime=0),
        workflow_start=start,
        workflow_end=end,
        download_size=None
        if "abridged" in whole_detail
        else Needs.from_json(whole_detail["requirements"]).download_size,
    )


def _translated(translations: Translations) -> str | None:
    """As pages show them."""
    shown: Translations = {}
    for language, texts in translations.items():
        shown[language] = {"name": texts["name"]} if "name" in texts else {}
        if "description" in texts:
            text = markdown.render(texts["description"])
            shown[language] |= {"summary": text.summary, "html": text.html}
    return jsonio.dumps(shown).decode() if shown else None


def workflow_span(raw: bytes) -> tuple[int, int] | tuple[None, None]:
    """Where the workflow lies in a valid bundle's bytes, if they are UTF-8, as those of any registry are."""
    if json.detect_encoding(raw) != "utf-8":
        return None, None
    text = raw.decode("latin-1")  # so that a character's position is its byte's
    read = json.JSONDecoder(object_hook=lambda _: None).raw_decode

    def next_value(position: int) -> int:
        gap = _PUNCTUATION.match(text, position)
        assert gap
        return gap.end()

    span: tuple[int, int] | tuple[None, None] = None, None
    end = text.index("{") + 1
    while text[start := next_value(end)] != "}":
        name, end = read(text, start)
        _, end = read(text, start := next_value(end))
        if name == "workflow":
            span = start, end
    return span


def _abridged(detail: Json) -> Json:
    inputs = detail["inputs"]
    if len(jsonio.dumps(inputs)) > _FORM_BYTES:  # such as an image in base64 as a default
        inputs = [
            {name: value for name, value in item.items() if name not in ("default", "choices")} for item in inputs
        ]
    needs = {name: _first(items, _LIST_BYTES) for name, items in detail["requirements"].items()}
    kept = {**detail, "inputs": _first(inputs, _FORM_BYTES), "requirements": needs}
    whole = len(kept["inputs"]) == len(inputs) and needs == detail["requirements"]
    return kept if whole else {**kept, "abridged": True}


def _first(items: list[Any], room: int) -> list[Any]:
    if len(jsonio.dumps(items)) <= room:
        return items
    for count, item in enumerate(items):
        if (room := room - len(jsonio.dumps(item)) - 1) < 0:
            return items[:count]
    return items


def search_text(name: str, description: str, detail: Json) -> entries.Folded:
    outputs = [output.get("medium") or output["kind"] for output in detail["outputs"]]
    needs = Needs.from_json(detail["requirements"], "spends_credits" in detail)
    translated = [text for texts in detail.get("translations", {}).values() for text in texts.values()]
    return entries.fold_version(name, "\n".join([description, *translated]), outputs, needs)
