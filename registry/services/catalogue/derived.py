"""This module works out what is stored beside a bundle. It runs in a worker process, and its results are bounded."""

import json
import re
from dataclasses import replace
from typing import Any

from ...bundle import jsonio
from ...bundle.content import content_digest
from ...bundle.dependencies.requirements import Needs, Requirements
from ...bundle.jsonio import Json
from ...bundle.limits import MIB
from ...bundle.model import CheckedApp
from ...bundle.reach.findings import kinds_of
from ...bundle.translations import Translations
from ...bundle.validate import check_pricing
from ...protocol.app_info import VersionDetail
from ...storage import versions
from ...storage.search import entries
from ...storage.versions import Derived, Outdated
from ..search.language import app_terms
from .graph_digest import graph_digest
from .rendering import markdown, outline, reach

# Raise it when `derive` would give a stored bundle another result, also through a change to the validator, to
# `bundle.reach` or to `rendering`. `operations.derived_results` then brings the stored versions up to date.
RULES_REVISION = 11

_FORM_BYTES = MIB // 4
_LIST_BYTES = MIB // 8  # for each list of requirements
_PUNCTUATION = re.compile(r"[\s:,]*")


def derive(app: CheckedApp, raw: bytes) -> Derived:
    """Derive a version. `raw` is its bundle as it is stored."""
    manifest = app.manifest
    price = check_pricing(manifest.pricing_json)
    derived = _derive(
        manifest.name, manifest.description, price, _detail_of(app), app.workflow, raw, reach.for_page(app)
    )
    derived = replace(derived, reach=list(kinds_of(app.reach)), graph_digest=graph_digest(app.prompt))
    derived = replace(derived, content_digest=content_digest(app))
    if app.deps.download_size and not derived.download_size:
        return replace(derived, download_size=app.deps.download_size)
    return derived


def _detail_of(app: CheckedApp) -> VersionDetail:
    form = app.form.as_json()
    findings, is_reach_abridged = reach.for_detail(app)
    return VersionDetail.model_construct(  # the bundle's validator has checked all of this
        inputs=form["inputs"],
        outputs=form["outputs"],
        requirements=app.needs.as_json(),
        spends_credits=app.needs.credits,
        translations=app.manifest.translations or {},
        vram_gb=app.deps.vram_gb,
        reach=findings,
        reach_abridged=is_reach_abridged,
    )


def derive_refused(stored: Outdated, raw: bytes) -> Derived:
    """Derive a stored version whose bundle today's validator refuses, from what its row holds."""
    workflow = json.loads(raw).get("workflow")
    if not isinstance(workflow, dict):
        workflow = None
    price = stored.pricing
    if price:
        price = jsonio.dumps(jsonio.strict(json.loads(price))).decode()
    detail = versions.read_detail(stored.detail)
    detail.requirements = _needs(detail).as_json()  # with today's keys
    detail.reach = None  # today's rules have not seen its prompt
    detail.reach_abridged = False
    return _derive(stored.name, stored.description, price, detail, workflow, raw, shown_reach=None)


def _derive(
    name: str,
    description: str,
    price: str | None,
    whole_detail: VersionDetail,
    workflow: Json | None,
    raw: bytes,
    shown_reach: reach.ShownReach | None,
) -> Derived:
    stored_detail = jsonio.strict(versions.detail_as_json(_abridged(whole_detail)))
    detail = VersionDetail.model_construct(**stored_detail)
    text = markdown.render(description)
    meaning = app_terms.of_version(name, description, detail)
    derived = Derived(
        detail=jsonio.dumps(stored_detail).decode(),
        rules_revision=RULES_REVISION,
        pricing=price,
        search_text=search_text(name, description, whole_detail).as_text(),
        summary=text.summary,
        description_html=text.html,
        translated=_render_translations(detail.translations),
        outline=outline.write(detail, shown_reach),
        node_facets=entries.node_facets(_needs(whole_detail)),
        tasks=meaning.tasks,
        wish_terms=meaning.terms,
        download_size=None if whole_detail.abridged else _needs(whole_detail).download_size,
    )
    if workflow is None:
        return derived
    start, end = workflow_span(raw)
    return replace(derived, workflow_start=start, workflow_end=end)


def _needs(detail: VersionDetail) -> Needs:
    return detail.needs or Needs([], [], [])


def _render_translations(translations: Translations) -> str | None:
    """Return the `name`, `summary` and `html` that pages show in each language, as JSON."""
    if not translations:
        return None
    by_language = {}
    for language, texts in translations.items():
        shown = {}
        if "name" in texts:
            shown["name"] = texts["name"]
        if "description" in texts:
            rendered = markdown.render(texts["description"])
            shown["summary"] = rendered.summary
            shown["html"] = rendered.html
        by_language[language] = shown
    return jsonio.dumps(by_language).decode()


def workflow_span(raw: bytes) -> tuple[int, int] | tuple[None, None]:
    """Return where the workflow lies in a valid bundle's bytes, if they are UTF-8, as any registry's are."""
    if json.detect_encoding(raw) != "utf-8":
        return None, None
    return member_span(raw, "workflow")


def member_span(raw: bytes, wanted: str) -> tuple[int, int] | tuple[None, None]:
    """Return where a member's value lies in the UTF-8 bytes of a JSON object."""
    text = raw.decode("latin-1")  # so that a character's position is its byte's
    read_value = json.JSONDecoder(object_hook=lambda _: None).raw_decode

    def next_value(position: int) -> int:
        gap = _PUNCTUATION.match(text, position)
        assert gap
        return gap.end()

    span: tuple[int, int] | tuple[None, None] = None, None
    name_start = next_value(text.index("{") + 1)
    while text[name_start] != "}":
        name, name_end = read_value(text, name_start)
        value_start = next_value(name_end)
        _, value_end = read_value(text, value_start)
        if name == wanted:
            span = (value_start, value_end)
        name_start = next_value(value_end)
    return span


def _abridged(detail: VersionDetail) -> VersionDetail:
    """Return the detail with each of its lists cut to a size that a reply can carry."""
    inputs = detail.inputs or []
    if len(jsonio.dumps(inputs)) > _FORM_BYTES:  # such as an image in base64 as a default
        inputs = [_without_values(item) for item in inputs]
    kept_inputs = _items_that_fit(inputs, _FORM_BYTES)

    requirements = detail.requirements
    assert requirements is not None  # only the Worker's details lack them
    kept_requirements = Requirements(
        models=_items_that_fit(requirements["models"], _LIST_BYTES),
        node_packs=_items_that_fit(requirements["node_packs"], _LIST_BYTES),
        node_classes=_items_that_fit(requirements["node_classes"], _LIST_BYTES),
    )
    is_cut = len(kept_inputs) < len(inputs) or kept_requirements != requirements
    return detail.model_copy(
        update={"inputs": kept_inputs, "requirements": kept_requirements, "abridged": detail.abridged or is_cut}
    )


def _without_values(form_input: Json) -> Json:
    return {name: value for name, value in form_input.items() if name not in ("default", "choices")}


def _items_that_fit(items: list[Any], room: int) -> list[Any]:
    if len(jsonio.dumps(items)) <= room:
        return items
    for count, item in enumerate(items):
        room -= len(jsonio.dumps(item)) + 1
        if room < 0:
            return items[:count]
    return items


def search_text(name: str, description: str, detail: VersionDetail) -> entries.Folded:
    """Return a version's text in every language, cut up for the search index."""
    prose = [description]
    for texts in detail.translations.values():
        prose.extend(texts.values())
    outputs = [output.makes for output in detail.form.outputs]
    return entries.fold_version(name, "\n".join(prose), outputs, _needs(detail))
