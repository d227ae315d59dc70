"""This module renders creators' Markdown with no raw HTML, no images, and links only to the web."""

import re
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ....bundle.fields import printable

_SUMMARY_LENGTH = 500
_MAX_CELLS = 2_000
_MAX_LINK_BYTES = 32 * 1024
_MAX_HTML_BYTES = 64 * 1024


class RenderedText(NamedTuple):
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
_SENTENCE_MARKS = ".,;:!?'"
# Chinese puts no space around an address, and link finders take its characters for part of one.
_BARE_URL = re.compile(r"(?<![A-Za-z0-9])https?://[A-Za-z0-9][^\s<>\"«»“”\u2e80-\u9fff\uff00-\uffef]*", re.IGNORECASE)


def render(source: str) -> RenderedText:
    """Render Markdown. Text that would grow out of all proportion is shown as it was typed."""
    parser = _PARSER if _most_cells(source) <= _MAX_CELLS else _WITHOUT_TABLES
    tokens = parser.parse(source)
    inline = []
    for token in tokens:
        if token.children:
            inline += [*token.children, _SPACE]
    summary = summarise("".join(" " if "break" in child.type else child.content for child in inline))
    html = None
    if _link_bytes(inline) <= _MAX_LINK_BYTES:
        html = _to_html(tokens)
    if html is None or len(html.encode()) > _MAX_HTML_BYTES:
        html = as_typed(source).html
    return RenderedText(printable(html), printable(summary))  # an entity can spell any character


def _link_bytes(inline: list[Token]) -> int:
    """Return the size of all links. Each use of a reference repeats its address and title."""
    total = 0
    for token in inline:
        total += sum(len(str(value)) for value in token.attrs.values())
    return total


def as_typed(source: str) -> RenderedText:
    """Render text without reading it as Markdown, which costs next to nothing."""
    lines = escape(source).replace("\n", "<br>")
    return RenderedText(f"<p>{lines}</p>" if source else "", summarise(source))


def summarise(text: str, limit: int = _SUMMARY_LENGTH) -> str:
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    return line[: limit - 1].rstrip() + "…"


def _most_cells(source: str) -> int:
    """Return the most cells that a text's tables can have. The parser fills short rows to the heading's width."""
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
    """Yield the tokens with bare addresses and images as links. An image would tell a third party who is reading."""
    in_link = False
    for token in tokens:
        if token.type == "link_open":
            in_link = True
            token.attrs.update(_LINK_ATTRIBUTES)
        elif token.type == "link_close":
            in_link = False

        if token.type == "text" and not in_link and "://" in token.content:
            yield from _bare_links(token.content)
        elif token.type == "image" and in_link:
            yield _text(token.content or "image")
        elif token.type == "image":
            yield from _link(str(token.attrs["src"]), token.content or "image")
        else:
            yield token


def _bare_links(text: str) -> Iterator[Token]:
    end = 0
    for match in _BARE_URL.finditer(text):
        url = match[0].rstrip(_SENTENCE_MARKS)
        if url.count(")") > url.count("("):  # the address stands in brackets
            url = url.rpartition(")")[0].rstrip(_SENTENCE_MARKS)
        yield _text(text[end : match.start()])
        yield from _link(_PARSER.normalizeLink(url), url)
        end = match.start() + len(url)
    yield _text(text[end:])


def _link(url: str, label: str) -> list[Token]:
    return [
        Token("link_open", "a", 1, attrs={"href": url, **_LINK_ATTRIBUTES}),
        _text(label),
        Token("link_close", "a", -1),
    ]


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)
