"""Finds the keys of a hand-edited manifest that nothing reads."""

from collections.abc import Collection
from difflib import get_close_matches

from pydantic import BaseModel

from ...bundle.fields import excerpt
from ...bundle.jsonio import Json, member, objects
from ...bundle.limits import MAX_FORM_FIELDS, MAX_WARNINGS
from ...bundle.model import Form, FormInput, FormOutput, Manifest

_FOLDER_KEYS = ("version", "createdAt", "updatedAt", "source", "published", "tags", "tasks", "license", "nsfw")


def unknown_keys(manifest: Json) -> list[str]:
    """Return a warning for each key that has no effect."""
    form = member(manifest, "appMode")
    parts = [("manifest.json", manifest, [*_keys(Manifest), *_FOLDER_KEYS]), ("appMode", form, _keys(Form))]
    for kind, model in (("input", FormInput), ("output", FormOutput)):
        entries = objects(form.get(f"{kind}s"))[:MAX_FORM_FIELDS]
        for number, entry in enumerate(entries, 1):
            parts.append((f"form {kind} {number}", entry, _keys(model)))
    unknown = []
    for where, part, known in parts:
        unknown += [(where, key, known) for key in part if key not in known]
    return [_warning(where, key, known) for where, key, known in unknown[:MAX_WARNINGS]]


def _keys(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _warning(where: str, key: str, known: Collection[str]) -> str:
    by_letters = {name.lower(): name for name in known}
    close = get_close_matches(key[:100].lower(), by_letters, 1)
    hint = f': did you mean "{by_letters[close[0]]}"?' if close else "."
    return f'The key "{excerpt(key)}" in {where} is not known, and has no effect{hint}'
