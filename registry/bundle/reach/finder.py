"""Finds the reach of a prompt, from its values, its inputs' names and its node classes, in time linear in its size."""

from collections.abc import Iterator
from functools import cache

from ..fields import is_number
from ..jsonio import Json
from . import spellings
from .findings import Reach, ReachKind, has_only_core_nodes
from .judge import KIND_OF_ROLE, Text, judge
from .names import InputRoles, is_named_like_media
from .roles import Role
from .wires import Source, Wires, digest_of, texts_in

__all__ = ["find_reach", "has_only_core_nodes"]

# One long text can be wired to thousands of inputs. Past this many characters of repeats, it is given as unknown.
_MAX_REPEATED_TEXT = 1_000_000

_Values = dict[ReachKind, str | None]  # what one input has of each kind


def find_reach(prompt: Json) -> list[Reach]:
    """Return each input through which a checked prompt reaches beyond ComfyUI's own folders."""
    finder = _Finder(prompt)
    return [reach for node_id, node in prompt.items() for reach in finder.in_node(node_id, node)]


class _Finder:
    def __init__(self, prompt: Json) -> None:
        self._wires = Wires(prompt)
        self._judge = cache(judge)
        self._roles_of_class = cache(InputRoles)
        self._shown: set[Text] = set()
        self._repeated_length = 0

    def in_node(self, node_id: str, node: Json) -> Iterator[Reach]:
        class_type = node["class_type"]
        roles = self._roles_of_class(class_type)
        surroundings: dict[ReachKind, str] = {}
        for name in node["inputs"]:
            for kind, value in self._in_input(node, name, roles).items():
                if kind not in surroundings:
                    surroundings[kind] = self._surroundings(node, kind, roles)
                context = surroundings[kind]
                if value is None:
                    context += self._feeders_digest(node, name)
                yield Reach(kind, node_id, name, value, class_type, context)

    def _in_input(self, node: Json, name: str, roles: InputRoles) -> _Values:
        if not isinstance(node["inputs"][name], str | list | dict):
            return {}
        role = roles.of_input(name)
        if role is Role.HARMLESS:
            return {}
        source = self._wires.source_of(node["inputs"][name])
        if source is None:
            return self._in_value(node, name, role, roles)
        if source.texts is None:
            kind = _kind_of_unknown_text(source, role, roles.writes_to(name))
            return {kind: None} if kind else {}
        return self._in_wired_texts(source.texts, role, roles.writes_to(name))

    def _in_value(self, node: Json, name: str, role: Role, roles: InputRoles) -> _Values:
        is_written = roles.writes_to(name)
        has_tokens_filled = name == "filename_prefix" and role is not Role.OUTPUT_NAME
        found: dict[ReachKind, list[str]] = {}
        with_tokens: list[str] = []
        for key, text in texts_in(node, name):
            kind = judge(text, role, is_written)
            if kind is None and key is not None:
                kind = judge(text, roles.by_name(key), roles.writes_to(key))
            if kind:
                found.setdefault(kind, []).append(text.value)
            elif has_tokens_filled and spellings.tokens_could_leave_folder(text.value):
                with_tokens.append(text.value)
        if with_tokens and not found:
            return {KIND_OF_ROLE.get(role, "writes"): None}
        return {kind: _as_one_value(values + with_tokens) for kind, values in found.items()}

    def _in_wired_texts(self, texts: tuple[Text, ...], role: Role, is_written: bool) -> _Values:
        found: dict[ReachKind, list[Text]] = {}
        for text in texts:
            kind = self._judge(text, role, is_written)
            if kind:
                found.setdefault(kind, []).append(text)
        return {kind: self._value_to_show(reaching) for kind, reaching in found.items()}

    def _value_to_show(self, texts: list[Text]) -> str | None:
        if self._shown.issuperset(texts):
            self._repeated_length += sum(len(text.value) for text in texts)
            if self._repeated_length > _MAX_REPEATED_TEXT:
                return None
        self._shown.update(texts)
        return _as_one_value([text.value for text in texts])

    def _feeders_digest(self, node: Json, name: str) -> str:
        if self._wires.source_of(node["inputs"][name]):
            return digest_of(self._wires.facts_of(node, name))
        return self._wires.prompt_digest  # a token can name any node

    def _surroundings(self, node: Json, kind: ReachKind, roles: InputRoles) -> str:
        """Return a digest of the node's inputs that decide what its reach does, such as the name and text of a file."""
        facts = {}
        for name, value in node["inputs"].items():
            names_a_target = roles.of_input(name) in KIND_OF_ROLE or name == "port"
            if names_a_target or (kind in ("code", "writes") and self._may_be_content(name, value)):
                facts[name] = self._wires.facts_of(node, name)
        return digest_of(facts)

    def _may_be_content(self, name: str, value: object) -> bool:
        """Return False for a number or a picture, so that another seed or prompt is not other reach."""
        source = self._wires.source_of(value)
        if source is None:
            return not is_number(value)
        return source.may_be_text or not is_named_like_media(name)


def _kind_of_unknown_text(source: Source, role: Role, is_written: bool) -> ReachKind | None:
    if role in KIND_OF_ROLE:
        return KIND_OF_ROLE[role]
    if role is Role.PICTURE_OR_PATH and source.may_be_text:
        return "reads"
    if role is not Role.UNKNOWN:
        return None
    if source.hint == "reads" and is_written:
        return "writes"
    return source.hint


def _as_one_value(values: list[str]) -> str:
    return "\n".join(dict.fromkeys(values))
