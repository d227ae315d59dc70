"""A shared cache may know a page by its address alone, so a link to a public page says whom the page is for.

`lang=ru` names a language other than English. `personal=1` names a page that no shared cache keeps, so the request
reaches the server with the visitor's cookies. Neither gives consent or rights: only those cookies do.
"""

import re
from urllib.parse import urlencode

from . import language

# No other page is ever kept by a shared cache.
_PUBLIC_PAGE = re.compile(r"/(|start|docs|(about|creators|models|packs|nodes)/.+|apps/[^/]+/[^/]+(/changes|/graph)?)")
_LANGUAGE = re.compile(rb"(?:^|&)lang=([a-z]+)(?:&|$)")
_LINK = re.compile(r'(<a (?:[^>]* )?href=")(/[^"]*)')
_APP_FORM = re.compile(r'(<form (?:[^>]* )?action=")(/apps/[^"]*)')  # each leads back to the app's page
_SEARCH_FORM = re.compile(r'<form (?:[^>]* )?action="/"[^>]*>')

Marks = dict[str, str]


def marks_for(code: str, is_personal: bool) -> Marks:
    """Return the parameters that the links of such a visitor carry."""
    marks = {}
    if code != language.DEFAULT:
        marks["lang"] = code
    if is_personal:
        marks["personal"] = "1"
    return marks


def named_language(query: bytes) -> str | None:
    match = _LANGUAGE.search(query)
    if match and match[1].decode() in language.NAMES:
        return match[1].decode()
    return None


def is_public(path: str, query: bytes) -> bool:
    """Say whether a shared cache may keep a page at this address."""
    return bool(_PUBLIC_PAGE.fullmatch(path)) and b"personal=1" not in query.split(b"&")


def marked(address: str, marks: Marks) -> str:
    """Return a public page's address with these marks in place of any that it has, and any other as it is."""
    path = re.split(r"[?#]", address, maxsplit=1)[0]
    if not _PUBLIC_PAGE.fullmatch(path):
        return address
    return _with_marks(address, marks)


def mark_page(html: str, marks: Marks) -> str:
    """Put the marks into a page's links and forms. So no template can forget them, and its parts suit everyone."""

    def in_link(match: re.Match[str]) -> str:
        return match[1] + marked(match[2].replace("&amp;", "&"), marks).replace("&", "&amp;")

    def in_action(match: re.Match[str]) -> str:
        return match[1] + _with_marks(match[2], marks).replace("&", "&amp;")

    fields = "".join(f'<input type="hidden" name="{name}" value="{value}">' for name, value in marks.items())
    html = _LINK.sub(in_link, html)
    html = _APP_FORM.sub(in_action, html)
    return _SEARCH_FORM.sub(lambda form: form[0] + fields, html)


def _with_marks(address: str, marks: Marks) -> str:
    address, hash_sign, fragment = address.partition("#")
    path, _, query = address.partition("?")
    parameters = [part for part in query.split("&") if part and not part.startswith(("lang=", "personal="))]
    if marks:
        parameters.append(urlencode(marks))
    if parameters:
        path += "?" + "&".join(parameters)
    return path + hash_sign + fragment
