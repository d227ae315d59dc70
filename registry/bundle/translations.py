"""Checks an app's name and description in other languages."""

import re
from typing import Any

from . import fields, jsonio
from .errors import InvalidApp
from .limits import MAX_DESCRIPTION, MAX_LANGUAGES, MAX_NAME, MAX_TRANSLATION_BYTES

LANGUAGE = re.compile(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8})?")
Translations = dict[str, dict[str, str]]  # by language, then `name` or `description`


def check_translations(sent: Any) -> Translations | None:
    given = fields.mapping(sent, "translations")
    if len(given) > MAX_LANGUAGES:
        raise InvalidApp(f"translations has more than {MAX_LANGUAGES} languages")
    checked = {}
    for language in sorted(given):
        texts = _check_texts(language, given[language])
        if texts:
            checked[language] = texts
    if len(jsonio.dumps(checked)) > MAX_TRANSLATION_BYTES:
        raise InvalidApp(f"translations is larger than {MAX_TRANSLATION_BYTES // 1024} KiB")
    return checked or None


def _check_texts(language: str, sent: Any) -> dict[str, str]:
    if not LANGUAGE.fullmatch(language):
        raise InvalidApp(f'"{fields.excerpt(language)}" in translations is not a language code such as ru or zh-TW')
    where = f"translations.{language}"
    given = fields.mapping(sent, where)
    unknown = sorted(given.keys() - {"name", "description"})
    if unknown:
        raise InvalidApp(f'{where} can have a name and a description, but no "{fields.excerpt(unknown[0])}"')
    texts = {
        "name": fields.line(given.get("name"), f"{where}.name", MAX_NAME),
        "description": fields.text(given.get("description"), f"{where}.description", MAX_DESCRIPTION),
    }
    return {part: text for part, text in texts.items() if text}
