"""Creators' Markdown: no raw HTML, no images, and links only to the web."""

import re
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ....bundle.fields import printable

_SUMMARY_LENGTH = 500
_MOST_CELLS = 2_000
_MOST_LINK_BYTES = 32 * 1024
_MOST_HTML_BYTES = 64 * 1024


class Rendered(NamedTuple):
    html: str
    summary: str  # plain text


class _WebLinksOnly(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://", url, re.IGNORECASE))


_OPTIONS = {"breaks": True, "maxNesting": 20}
_PARSER = _WebLinksOnly("js-default", _OPTIONS)
_WITHOUT_TABLES = _WebLinksOnly("js-default", _OPTIONS).disable("table")
_LINK_ATTRIBUTES = {"rel": "nofollow ugc noopener"}
_SPACE = Token("softbreak", "", 0)
# Chinese puts no space around an address, and link finders take its characters for part of one.
_BARE_URL = re.compile(r"(?<![A-Za-z0-9])https?://[A-Za-z0-9][^\s<>\"«»“”\u2e80-\u9fff\uff00-\uffef]*", re.IGNORECASE)


def render(source: str) -> Rendered:
    """Text that would grow out of all proportion is shown as it was typed."""
    tokens = (_PARSER if _most_cells(source) <= _MOST_CELLS else _WITHOUT_TABLES).parse(source)
    inline = [child for token in tokens if token.children for child in [*token.children, _SPACE]]
    summary = summarise("".join(" " if "break" in child.type else child.content for child in inline))
    # Each use of a reference repeats its address and title.
    link_bytes = sum(len(str(value)) for child in inline for value in child.attrs.values())
    if link_bytes > _MOST_LINK_BYTES or len((html := _to_html(tokens)).encode()) > _MOST_HTML_BYTES:
        html = as_typed(source).html
    return Rendered(printable(html), printable(summary))  # an entity can spell any character


def as_typed(source: str) -> Rendered:
    """Without reading it as Markdown, so that it costs next to nothing."""
    lines = escape(source).replace("\n", "<br>")
    return Rendered(f"<p>{lines}</p>" if source else "", summarise(source))


def summarise(text: str, limit: int = _SUMMARY_LENGTH) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def _most_cells(source: str) -> int:
    """That its tables can have. The parser fills each short row up to the heading's width."""
    blocks = (block.split("\n") for block in source.split("\n\n") if "|" in block)
    return sum(len(lines) * (1 + max(line.count("|") for line in lines)) for lines in blocks)


def _to_html(tokens: list[Token]) -> str:
    for token in tokens:
        token.attrs.pop("style", None)  # a table's alignment, which the Content Security Policy would block
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h3"  # below the page's own headings
        elif token.type == "table_open":
            token.attrs["tabindex"] = 0  # it may scroll
        if token.children:
            token.children = list(_with_web_links(token.children))
    html: str = _PARSER.renderer.render(tokens, _PARSER.options, {})
    return html.replace("<pre>", '<pre tabindex="0">')


def _with_web_links(tokens: list[Token]) -> Iterator[Token]:
    """An image becomes a link to it, since loading it would tell a third party who is reading."""
    in_link = False
    for token in tokens:
        if token.type == "text" and not in_link and "://" in token.content:
            yield from _bare_links(token.content)
            continue
        if token.type != "image":
            if token.type in ("link_open", "link_close"):
                in_link = token.type == "link_open"
                token.attrs.update(_LINK_ATTRIBUTES if in_link else {})
            yield token
            continue
        label = token.content or "image"
        yield from [_text(label)] if in_link else _link(str(token.attrs["src"]), label)


def _bare_links(text: str) -> Iterator[Token]:
    end = 0
    for found in _BARE_URL.finditer(text):
        url = found[0].rstrip(".,;:!?'")
        url = url if url.count("(") >= url.count(")") else url.rpartition(")")[0].rstrip(".,;:!?'")
        yield from [_text(text[end : found.start()]), *_link(_PARSER.normalizeLink(url), url)]
        end = found.start() + len(url)
    yield _text(text[end:])


def _link(url: str, label: str) -> list[Token]:
    return [
        Token("link_open", "a", 1, attrs={"href": url, **_LINK_ATTRIBUTES}),
        _text(label),
        Token("link_close", "a", -1),
    ]


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)
