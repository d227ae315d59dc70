"""The manifest's `deps`. The prompt decides what is needed; the workflow and the creator add folder, link and pack."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from .. import fields
from ..errors import InvalidApp
from ..graphs.credits import spends_credits
from ..graphs.workflow import all_nodes
from ..jsonio import Json, member, objects
from ..limits import MAX_DEPENDENCIES, MAX_IDENTIFIER, MAX_MODEL_BYTES, MAX_PROMPT_NAME
from .model_files import goes_by, model_uses, models_in_text, usual_folder
from .requirements import Model, Needs, NodePack, Use, file_link, file_name, with_slashes

_WEB_URL = re.compile(r"https?://[^\s\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,2000}", re.IGNORECASE)
_SHA256 = re.compile("[0-9a-fA-F]{64}")
# How an entry of `deps.models` is known for a model of the prompt, surest first.
_LIKENESSES: tuple[Callable[[Model], Hashable], ...] = (
    lambda model: (with_slashes(model.path), model.folder),
    lambda model: with_slashes(model.path),
    lambda model: file_name(model.path),
)


def fill_deps(sent: Json, prompt: Json, workflow: Json | None) -> Json:
    """All that the creator sent, completed from the two graphs."""
    models = _fill_models(fields.sequence(sent.get("models"), "deps.models", MAX_DEPENDENCIES), prompt, workflow)
    custom = list(fields.sequence(sent.get("customNodes"), "deps.customNodes", MAX_DEPENDENCIES))
    apart = list(fields.sequence(sent.get("nodePacks"), "deps.nodePacks", MAX_DEPENDENCIES))
    # The panel sends class names, and shows that list as text. So the packs of its apps are kept apart.
    _add_packs(apart if "customNodes" in sent and not objects(custom) else custom, _prompt_packs(prompt, workflow))
    # The first release listed one model for each file name, so what it stored can hold more namesakes than fit.
    models, beyond = models[:MAX_DEPENDENCIES], models[MAX_DEPENDENCIES:]
    if max(len(custom), len(apart)) > MAX_DEPENDENCIES or (beyond and _file_names(beyond) - _file_names(models)):
        raise InvalidApp(f"the app needs more than {MAX_DEPENDENCIES:,} models or node packs")
    return {**sent, "models": models, "customNodes": custom} | ({"nodePacks": apart} if apart else {})


def _add_packs(listed: list[Any], found: list[Json]) -> None:
    position = {_label(item.get("pack")).lower(): i for i, item in enumerate(listed) if isinstance(item, dict)}
    for pack in found:
        index = position.setdefault(pack["pack"].lower(), len(listed))
        if index == len(listed):
            listed.append(pack)
        else:
            listed[index] = pack | listed[index]


def read_needs(deps: Json, prompt: Json) -> Needs:
    """From `deps` as `fill_deps` left it."""
    distinct: dict[Hashable, Model] = {}
    for model in map(read_model, deps["models"]):
        if model.path:
            distinct.setdefault((model.path, model.folder), model)
    models, used = list(distinct.values()), _used_models(_uses(prompt), lambda _: {})
    for index, model in zip(_pair(models, used), used, strict=True):
        if index is not None:
            models[index] = replace(models[index], uses=model.uses)
    packs = {
        name: NodePack.named(name, _label(pack.get("version")) or None, _labels(pack.get("classes")))
        for pack in pack_entries(deps)
        if (name := _label(pack.get("pack")))
    }
    classes = {_label(name) for name in (*(node["class_type"] for node in prompt.values()), *deps["customNodes"])}
    return Needs(models, list(packs.values()), sorted(classes - {""}), spends_credits(prompt))


def pack_entries(deps: Json) -> list[Json]:
    return [*objects(deps.get("nodePacks")), *objects(deps["customNodes"])]


def read_model(entry: Any) -> Model:
    """An entry of `deps.models` or of a workflow's `models`, which may be a bare name. Junk has an empty path."""
    facts = entry if isinstance(entry, dict) else {"name": entry}
    url, digest, size = facts.get("url"), _label(facts.get("sha256") or facts.get("hash")), facts.get("size")
    return Model(
        path=_label(facts.get("name") or facts.get("fileName")),
        folder=_label(facts.get("directory")) or None,
        links=(file_link(url),) if isinstance(url, str) and _WEB_URL.fullmatch(url) else (),
        sha256=digest.lower() if _SHA256.fullmatch(digest) else None,
        size=size if type(size) is int and 0 <= size <= MAX_MODEL_BYTES else None,
    )


def _fill_models(sent: list[Any], prompt: Json, workflow: Json | None) -> list[Any]:
    uses = _uses(prompt)
    declared = _declarations(uses, workflow)
    entries, used = list(sent), _used_models(uses, declared)
    for index, model in zip(_pair(list(map(read_model, sent)), used), used, strict=True):
        use, known = model.uses[0], {"directory": model.folder, "url": model.link}
        if index is None:
            widget = use.widget if len(use.widget) <= MAX_PROMPT_NAME else None
            entry = {"name": model.path, "nodeType": use.class_type, "widget": widget, **known}
            entries.append(_filled(entry | {"hash": _label(declared(use).get("hash"))}))
        elif isinstance(entry := entries[index], dict):
            entries[index] = entry | {key: value for key, value in _filled(known).items() if not entry.get(key)}
    for named in models_in_text(prompt):
        is_listed = any(goes_by(read_model(entry).path, named.path) for entry in entries[:MAX_DEPENDENCIES])
        if not is_listed and len(entries) < MAX_DEPENDENCIES:
            entries.append({"name": named.path, "directory": named.folder})
    return entries


def _filled(entry: Json) -> Json:
    return {key: value for key, value in entry.items() if value}


def _file_names(entries: list[Any]) -> set[str]:
    return {file_name(read_model(entry).path) for entry in entries}


def _uses(prompt: Json) -> list[Use]:
    """Past what `deps` can list, only enough of them to show that there are too many."""
    uses, paths, files = [], set[str](), set[str]()
    for use in model_uses(prompt):
        if use.value not in paths:
            name = file_name(use.value)
            if len(paths) > 2 * MAX_DEPENDENCIES and (name in files or len(files) > MAX_DEPENDENCIES):
                continue
            paths.add(use.value)
            files.add(name)
        uses.append(use)
    return uses


def _used_models(uses: list[Use], declared: Callable[[Use], Json]) -> list[Model]:
    """One for each path in each folder. A use whose folder is unknown joins another of the same path."""
    known: dict[Hashable, Model] = {}

    def facts_of(use: Use) -> Model:
        usual = usual_folder(use.class_type, use.widget)
        if (key := (use.class_type, use.value, usual)) not in known:
            facts = read_model(declared(use))
            known[key] = replace(facts, folder=facts.folder or usual)
        return known[key]

    found = [(use, facts_of(use)) for use in uses]
    some_folder = {with_slashes(use.value): facts.folder for use, facts in reversed(found) if facts.folder}
    groups: dict[tuple[str, str | None], list[tuple[Use, Model]]] = defaultdict(list)
    for use, facts in found:
        path = with_slashes(use.value)
        groups[path, facts.folder or some_folder.get(path)].append((use, facts))
    return [
        Model(
            path=group[0][0].value,
            folder=folder,
            links=tuple(dict.fromkeys(link for _, facts in group for link in facts.links)),
            uses=tuple(use for use, _ in group),
        )
        for (_, folder), group in groups.items()
    ]


def _pair(listed: list[Model], used: list[Model]) -> list[int | None]:
    """For each used model, the position of the listed one that stands for it. None stands for two."""
    paired: list[int | None] = [None] * len(used)
    for likeness in _LIKENESSES:
        free: dict[Hashable, list[int]] = defaultdict(list)
        for index in sorted(set(range(len(listed))).difference(paired), reverse=True):
            free[likeness(listed[index])].append(index)
        for place, model in enumerate(used):
            if paired[place] is None and (candidates := free.get(likeness(model))):
                paired[place] = candidates.pop()
    return paired


def _declarations(uses: list[Use], workflow: Json | None) -> Callable[[Use], Json]:
    """Finds what the workflow says of a model. It names models by file, which two of them can share."""
    on_node: dict[tuple[str, str], Json] = {}
    by_name: dict[str, Json] = {}
    for node in (workflow or {}, *all_nodes(workflow)):
        holder = node if node is workflow else member(node, "properties")
        entries = {read_model(entry).path: entry for entry in objects(holder.get("models"))}
        by_name |= entries
        by_file, saved = {file_name(path): entry for path, entry in entries.items()}, node.get("widgets_values")
        kind = str(node.get("type"))
        for value in saved if by_file and isinstance(saved, list) else ():
            if isinstance(value, str) and file_name(value) in by_file:
                on_node[kind, value] = by_file[file_name(value)]
    by_file = {file_name(path): entry for path, entry in by_name.items()}
    namesakes = Counter(map(file_name, {with_slashes(use.value) for use in uses}))

    def declared(use: Use) -> Json:
        alone = by_file.get(file_name(use.value)) if namesakes[file_name(use.value)] == 1 else None
        return on_node.get((use.class_type, use.value)) or by_name.get(use.value) or alone or {}

    return declared


def packs_of_classes(workflow: Json | None) -> dict[str, str]:
    """By class, the pack that a workflow's nodes name."""
    return {str(node.get("type")): pack for node in all_nodes(workflow) if (pack := _pack_of(node))}


def _pack_of(node: Json) -> str:
    properties = member(node, "properties")
    pack = _label(properties.get("cnr_id")) or _label(properties.get("aux_id"))
    return "" if pack == "comfy-core" else pack


def _prompt_packs(prompt: Json, workflow: Json | None) -> list[Json]:
    """One for each pack, with the first version that a node gives."""
    packs: dict[str, Json] = {}
    classes = {node["class_type"] for node in prompt.values()}
    for node in all_nodes(workflow):
        if (pack := _pack_of(node)) and str(node.get("type")) in classes:
            found = _filled({"pack": pack, "version": _label(member(node, "properties").get("ver"))})
            packs[pack.lower()] = found | packs.get(pack.lower(), {})
    return list(packs.values())


def _labels(value: Any) -> list[str]:
    return [label for item in value[:MAX_DEPENDENCIES] if (label := _label(item))] if isinstance(value, list) else []


def _label(value: Any) -> str:
    return fields.one_line(value[:MAX_IDENTIFIER]) if isinstance(value, str) else ""
