"""Tells what changes between two versions of an app, in the terms that its user thinks in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from . import jsonio
from .dependencies.requirements import Model, NodePack
from .fields import excerpt
from .graphs.each_run import behaviour
from .graphs.node_names import name_in_prompt
from .graphs.prompt import is_link
from .jsonio import Json
from .model import CheckedApp, FormInput
from .reach.findings import Reach, added_reach, describe

Topic = Literal["reach", "credits", "pack", "model", "form", "output", "node", "value", "wire"]
Action = Literal["added", "removed", "changed"]

MOST_CHANGES = 200  # the most weighty come first, so that cutting hides only nodes and values
_LONGEST_VALUE = 200
_TOPICS_IN_WORDS = {
    "reach": "Reach",
    "credits": "Credits",
    "pack": "Node pack",
    "model": "Model",
    "form": "Form input",
    "output": "Output",
    "node": "Node",
    "value": "Fixed value",
    "wire": "Link",
}
_FORM_ATTRIBUTES = {
    "label": "label",
    "takes": "kind",
    "min": "minimum",
    "max": "maximum",
    "choices": "choices",
    "required": "required",
    "help": "help",
    "seed_behavior": "each run",
}


@dataclass(frozen=True)
class VersionChange:
    """A change is one difference between two versions. `before` and `after` are shortened for showing."""

    topic: Topic
    action: Action
    subject: str
    before: str | None = None
    after: str | None = None

    def sentence(self) -> str:
        start = f"{_TOPICS_IN_WORDS[self.topic]} {self.action}: {self.subject}"
        if self.action == "changed":
            return f"{start}, from {self.before or 'none'} to {self.after or 'none'}"
        value = self.after or self.before
        return f"{start}, {value}" if value else start


@dataclass(frozen=True)
class AppDiff:
    changes: list[VersionChange]
    omitted: int  # how many more changes there are
    new_reach: list[Reach]
    new_packs: list[NodePack]
    starts_spending: bool

    @property
    def needs_consent(self) -> bool:
        """Whether the user is to be asked again before the new version replaces the old."""
        return bool(self.new_reach or self.new_packs or self.starts_spending)


def diff_apps(old: CheckedApp, new: CheckedApp) -> AppDiff:
    new_reach = added_reach(old.reach, new.reach)
    old_pack_names = {pack.name.lower() for pack in old.needs.node_packs}
    changes = [
        *(VersionChange("reach", "added", describe(reach, new.prompt)) for reach in new_reach),
        *(
            VersionChange("reach", "removed", describe(reach, old.prompt))
            for reach in added_reach(new.reach, old.reach)
        ),
        *_credit_changes(old, new),
        *_compare("pack", _packs(old), _packs(new)),
        *_compare("model", _models(old), _models(new)),
        *_form_changes(old, new),
        *_compare("output", _outputs(old), _outputs(new)),
        *_graph_changes(old, new),
    ]
    return AppDiff(
        changes=changes[:MOST_CHANGES],
        omitted=max(len(changes) - MOST_CHANGES, 0),
        new_reach=new_reach,
        new_packs=[pack for pack in new.needs.node_packs if pack.name.lower() not in old_pack_names],
        starts_spending=new.needs.credits and not old.needs.credits,
    )


def _compare(topic: Topic, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[VersionChange]:
    """Compare two sets of things, each given as its name and what is said of it."""
    for name, before in old.items():
        if name not in new:
            yield VersionChange(topic, "removed", name, before=before or None)
    for name, after in new.items():
        if name not in old:
            yield VersionChange(topic, "added", name, after=after or None)
        elif old[name] != after:
            yield VersionChange(topic, "changed", name, old[name] or None, after or None)


def _credit_changes(old: CheckedApp, new: CheckedApp) -> Iterator[VersionChange]:
    if new.needs.credits != old.needs.credits:
        action: Action = "added" if new.needs.credits else "removed"
        yield VersionChange("credits", action, "each run spends credits of your Comfy account")


def _packs(app: CheckedApp) -> dict[str, str]:
    return {pack.name: pack.version or "" for pack in app.needs.node_packs}


def _models(app: CheckedApp) -> dict[str, str]:
    models = {}
    for model in app.needs.models:
        name = f"{model.folder}/{model.path}" if model.folder else model.path
        models[name] = _source_of(model)
    return models


def _source_of(model: Model) -> str:
    facts = []
    if model.link:
        facts.append(model.link)
    if model.sha256:
        facts.append(f"SHA-256 {model.sha256[:16]}")
    return " ".join(facts)


def _outputs(app: CheckedApp) -> dict[str, str]:
    return {_node_name(app, output.node): "" for output in app.form.outputs}


def _form_changes(old: CheckedApp, new: CheckedApp) -> Iterator[VersionChange]:
    for key, item in old.fields.items():
        if key not in new.fields:
            yield VersionChange("form", "removed", _quoted(item.label))
    for key, item in new.fields.items():
        if key not in old.fields:
            yield VersionChange("form", "added", _quoted(item.label), after=_shown(_default_of(new, item)))
            continue
        earlier = old.fields[key]
        pairs = {word: (getattr(earlier, name), getattr(item, name)) for name, word in _FORM_ATTRIBUTES.items()}
        pairs["default"] = (_default_of(old, earlier), _default_of(new, item))
        for word, (before, after) in pairs.items():
            if before != after:
                yield _changed("form", f"{_quoted(earlier.label)} ({word})", before, after)


def _graph_changes(old: CheckedApp, new: CheckedApp) -> Iterator[VersionChange]:
    kept = [
        node_id
        for node_id, node in new.prompt.items()
        if node_id in old.prompt and old.prompt[node_id]["class_type"] == node["class_type"]
    ]
    for node_id in sorted(old.prompt.keys() - kept, key=int):
        yield VersionChange("node", "removed", _node_name(old, node_id))
    for node_id in sorted(new.prompt.keys() - kept, key=int):
        yield VersionChange("node", "added", _node_name(new, node_id))
    for node_id in kept:
        yield from _input_changes(old, new, node_id)


def _input_changes(old: CheckedApp, new: CheckedApp, node_id: str) -> Iterator[VersionChange]:
    old_node = old.prompt[node_id]
    new_node = new.prompt[node_id]
    for name in dict.fromkeys([*old_node["inputs"], *new_node["inputs"]]):
        key = f"{node_id}.{name}"
        if key in old.fields and key in new.fields:  # then it is a default, and the form's changes have it
            continue
        before = _typed_value(old_node, name)
        after = _typed_value(new_node, name)
        if before == after:
            continue
        subject = f"{_quoted(name)} of {_node_name(new, node_id)}"
        if is_link(before) or is_link(after):
            yield VersionChange("wire", "changed", subject, _source(old, before), _source(new, after))
        else:
            yield _changed("value", subject, before, after)


def _changed(topic: Topic, subject: str, before: Any, after: Any) -> VersionChange:
    """Of two long texts, the part from their first difference is shown, since their starts would look the same."""
    if isinstance(before, str) and isinstance(after, str):
        pairs = enumerate(zip(before, after, strict=False))
        first_difference = next((index for index, (one, other) in pairs if one != other), min(len(before), len(after)))
        if first_difference > _LONGEST_VALUE // 2:
            start = first_difference - 20
            before = "…" + before[start:]
            after = "…" + after[start:]
    return VersionChange(topic, "changed", subject, _shown(before), _shown(after))


def _default_of(app: CheckedApp, item: FormInput) -> Any:
    return _typed_value(app.prompt[item.node], item.widget)


def _typed_value(node: Json, name: str) -> Any:
    """A run expands the text as it was typed, so that is what counts where there is one."""
    return behaviour(node, name).text or node["inputs"].get(name)


def _source(app: CheckedApp, value: Any) -> str | None:
    if not is_link(value):
        return _shown(value)
    return f"output {value[1]} of {_node_name(app, value[0])}"


def _node_name(app: CheckedApp, node_id: str) -> str:
    return str(name_in_prompt(node_id, app.prompt.get(node_id, {})))


def _shown(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, str):
        return f'"{excerpt(value, _LONGEST_VALUE)}"'
    return excerpt(jsonio.dumps(value).decode(), _LONGEST_VALUE)


def _quoted(name: str) -> str:
    return f'"{excerpt(name)}"'
