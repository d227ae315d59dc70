"""Creators' Markdown: no raw HTML, no images, and links only to the web."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup


class _WebLinksOnly(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://", url, re.IGNORECASE))


_PARSER = _WebLinksOnly("js-default", {"breaks": True, "maxNesting": 20})
_LINK_ATTRIBUTES = {"rel": "nofollow ugc noopener"}


def to_html(source: str) -> Markup:
    tokens = _PARSER.parse(source)
    for token in tokens:
        token.attrs.pop("style", None)  # a table's alignment, which the Content Security Policy would block
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h3"  # below the page's own headings
        elif token.type == "table_open":
            token.attrs["tabindex"] = 0  # it may scroll
        if token.children:
            token.children = list(_without_images(token.children))
    html = _PARSER.renderer.render(tokens, _PARSER.options, {})
    return Markup(html.replace("<pre>", '<pre tabindex="0">'))


def to_summary(source: str, limit: int) -> str:
    inline = [token.children for token in _PARSER.parse(source[: 3 * limit]) if token.children]
    words = (" " if "break" in child.type else child.content for line in inline for child in [*line, _SPACE])
    text = " ".join("".join(words).split())
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


_SPACE = Token("softbreak", "", 0)


def _without_images(tokens: list[Token]) -> Iterator[Token]:
    """An image becomes a link to it, since loading it would tell a third party who is reading."""
    in_link = False
    for token in tokens:
        if token.type != "image":
            if token.type in ("link_open", "link_close"):
                in_link = token.type == "link_open"
                token.attrs.update(_LINK_ATTRIBUTES if in_link else {})
            yield token
            continue
        label = Token("text", "", 0, content=token.content or "image")
        opening = Token("link_open", "a", 1, attrs={"href": token.attrs["src"], **_LINK_ATTRIBUTES})
        yield from [label] if in_link else [opening, label, Token("link_close", "a", -1)]
