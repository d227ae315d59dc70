"""Judges one text by the role of the input that it is in."""

from dataclasses import dataclass

from . import spellings
from .findings import ReachKind
from .roles import Role

# What an input does with a text that it is given, where its role tells.
KIND_OF_ROLE: dict[Role, ReachKind] = {
    Role.CODE: "code",
    Role.FORMULA: "code",
    Role.ADDRESS: "network",
    Role.INPUT_NAME: "reads",
    Role.READ_PATH: "reads",
    Role.READ_ANYWHERE: "reads",
    Role.WRITE_PATH: "writes",
    Role.WRITE_ANYWHERE: "writes",
}
_NOTHING = ("", "none", "null", "undefined")  # what packs put into an input that is not used


@dataclass(frozen=True, eq=False)  # comparing long texts for each wire would take quadratic time
class Text:
    """A text that an input can have in a run."""

    value: str
    expands: bool = False  # each run makes its `{a|b}` choices and drops its comments


def judge(text: Text, role: Role, is_written: bool) -> ReachKind | None:
    """Return how a text reaches out, if it does. `is_written` says what becomes of a path where the role does not."""
    if role is Role.HARMLESS:
        return None
    path_kind: ReachKind = "writes" if is_written else "reads"
    kind = _judge_as_it_stands(text.value, role, path_kind)
    if kind or not text.expands:
        return kind
    if role is Role.UNKNOWN and ("/" in text.value or "\\" in text.value):
        return path_kind
    if role in (Role.READ_PATH, Role.WRITE_PATH) and spellings.has_only_plain_choices(text.value):
        return None
    return KIND_OF_ROLE.get(role)


def _judge_as_it_stands(value: str, role: Role, path_kind: ReachKind) -> ReachKind | None:
    if value.strip().lower() in _NOTHING:
        # Without a folder, a file lands beside ComfyUI's program.
        return "writes" if role is Role.WRITE_ANYWHERE else None
    if role is Role.CODE:
        return "code"
    if role is Role.FORMULA:
        return "code" if spellings.is_more_than_arithmetic(value) else None
    if role is Role.PICTURE_OR_PATH:
        return "reads"
    if role is Role.PROSE and len(value.split(maxsplit=1)) > 1:
        return None
    if role is Role.UNKNOWN and spellings.looks_like_code(value):
        return "code"

    lines = [line for line in spellings.lines_of(value) if line]
    if role is Role.INPUT_NAME:
        return "reads" if any(map(spellings.leaves_folder, lines)) else None
    if role is Role.OUTPUT_NAME:
        return "writes" if any(map(spellings.is_plainly_outside, lines)) else None
    if any(_is_outside(line, role) for line in lines if not _is_plain_url(line)):
        if role is Role.ADDRESS:
            return path_kind
        return KIND_OF_ROLE.get(role, path_kind)
    if role is Role.ADDRESS or any(map(spellings.is_url, lines)):
        return "network"
    return None


def _is_plain_url(line: str) -> bool:
    return spellings.is_url(line) and not spellings.is_plainly_outside(line)  # `http://../../x` is a path too


def _is_outside(line: str, role: Role) -> bool:
    if role in (Role.READ_PATH, Role.WRITE_PATH):
        return spellings.leaves_folder(line)
    if role in (Role.READ_ANYWHERE, Role.WRITE_ANYWHERE):
        return not spellings.is_in_data_folder(line)
    if role is Role.ADDRESS and spellings.is_url(line):
        return False
    return spellings.is_plainly_outside(line)
