"""This module renders templates, and sends pages with the headers that they all get."""

import re
import zlib
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from litestar import Response

from ..api.http import responses
from ..api.http.content import Content
from ..api.http.requests import Request
from ..bundle.dependencies.requirements import NodePack, file_name
from ..bundle.fields import printable
from ..services.catalogue.rendering import markdown
from ..services.slugs import slugify
from . import addresses, language, media, refusals
from .visitor import Visitor

HTML = "text/html"
SECURITY_HEADERS = {
    "content-security-policy": "default-src 'none'; img-src 'self'; media-src 'self'; style-src 'self'; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
}
PAGE_HEADERS = SECURITY_HEADERS | {"vary": "accept-encoding, accept-language, cookie"}

_PUBLIC_PAGE = "public, max-age=0, s-maxage=10"
_PERSONAL_PAGE = "private, no-cache"

_HERE = Path(__file__).parent
_STATIC_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def static_files() -> dict[str, Content]:
    files = (path for path in (_HERE / "static").rglob("*") if path.suffix in _STATIC_TYPES)
    return {path.name: Content(path.read_bytes(), _STATIC_TYPES[path.suffix]) for path in files}


def link(path: str, params: dict[str, Any] | None = None, **changes: Any) -> str:
    """Return an address with these parameters, but for the empty ones."""
    merged = (params or {}) | changes
    query = urlencode({name: value for name, value in merged.items() if value})
    return f"{path}?{query}" if query else path


def _sentence(text: str) -> str:
    """Give an error a capital and a full stop. A file's or a field's name at its start keeps its case."""
    first_word = text.partition(" ")[0]
    if first_word.isalpha():
        return f"{text[0].upper()}{text[1:]}."
    return f"{text}."


def _initials(name: str) -> str:
    words = re.findall(r"(?<![^\W_])[^\W\d_]+", name)
    if not words:
        return name[0]
    return "".join(word[0] for word in words[:2]).upper()


def _host(url: str) -> str:
    authority = re.split(r"[/\\?#]", url.partition("://")[2])[0]
    return authority.rpartition("@")[2]


_FILTERS = {
    "summary": markdown.summarise,
    "timestamp": lambda seconds: datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    "initials": _initials,
    "slugify": slugify,
    "media": media.address,
    "hue": lambda text: zlib.crc32(text.encode()) % 8,
    "host": _host,
    "in_path": lambda name: quote(name, safe=""),
    "file_name": file_name,
    "sentence": _sentence,
    "recognise_refusal": refusals.recognise,
    "pack_page": lambda name: NodePack.named(name).page,
}


@cache
def templates(code: str) -> jinja2.Environment:
    """Return the templates in the language of that code."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"link": link, "static": _static, "language": code, "languages": language.NAMES}
    environment.globals |= language.messages(code)
    environment.filters |= _FILTERS
    environment.filters |= language.filters(code)
    return environment


@cache
def _static(name: str) -> str:
    return f"/static/{name}?v={static_files()[name].etag[:10]}"


def render(template: str, visitor: Visitor, media_type: str = HTML, clean: bool = False, **values: Any) -> Content:
    """Render a page. `clean` says that no value can hold a control character, as what a visitor typed can."""
    text = templates(visitor.language).get_template(template).render(values, visitor=visitor)
    if not clean:
        text = printable(text)
    if visitor.marks:
        text = addresses.mark_page(text, visitor.marks)
    return Content(text.encode(), media_type)


async def send(request: Request, content: Content, cache_control: str = responses.FRESH) -> Response[bytes]:
    """Send what is the same for every visitor."""
    response = await responses.cacheable(request, content, cache_control)
    response.headers.update(SECURITY_HEADERS)
    return response


async def send_page(request: Request, who: Visitor, content: Content) -> Response[bytes]:
    """Send a page, which varies with the visitor's language and cookies. Many CDNs ignore `Vary`."""
    response = await responses.cacheable(request, content, _PUBLIC_PAGE if who.is_public else _PERSONAL_PAGE)
    response.headers.update(PAGE_HEADERS)
    return response


def go_to(path: str, status: int, headers: dict[str, str] | None = None) -> Response[bytes]:
    """Return a redirect."""
    return Response(
        b"", status_code=status, headers={"location": path, "cache-control": responses.PRIVATE, **(headers or {})}
    )
