"""Templates, and the headers that every page gets."""

import re
import zlib
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from litestar import Response

from ..api.http import responses
from ..api.http.content import Content
from ..api.http.requests import Request
from ..bundle.fields import printable
from ..services.catalogue.naming import slugify
from ..services.catalogue.rendering import markdown, sections

HTML = "text/html"
SECURITY_HEADERS = {
    "content-security-policy": "default-src 'none'; img-src 'self'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
}

_HERE = Path(__file__).parent
_STATIC_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HOST = re.compile(r"(?:[A-Za-z0-9.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::[0-9]{1,5})?")


@cache
def static_files() -> dict[str, Content]:
    files = (path for path in (_HERE / "static").iterdir() if path.suffix in _STATIC_TYPES)
    return {path.name: Content(path.read_bytes(), _STATIC_TYPES[path.suffix]) for path in files}


def link(path: str, params: dict[str, Any] | None = None, **changes: Any) -> str:
    query = urlencode({name: value for name, value in {**(params or {}), **changes}.items() if value})
    return f"{path}?{query}" if query else path


def _count(number: int) -> str:
    return (
        f"{number / 1e6:.1f}M" if number >= 999_500 else f"{number / 1e3:.0f}k" if number >= 10_000 else f"{number:,}"
    )


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.globals |= {"link": link, "static": lambda name: f"/static/{name}?v={static_files()[name].etag[:10]}"}
_TEMPLATES.filters |= {
    "summary": markdown.summarise,
    "with_nsfw_links": sections.with_nsfw_links,
    "count": _count,
    "date": lambda seconds: f"{(day := datetime.fromtimestamp(seconds, UTC)).day} {day:%b %Y}",
    "timestamp": lambda seconds: datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    "initials": lambda name: (
        "".join(word[0] for word in re.findall(r"(?<![^\W_])[^\W\d_]+", name)[:2]).upper() or name[0]
    ),
    "slugify": slugify,
    "hue": lambda text: zlib.crc32(text.encode()) % 8,
}


def render(template: str, media_type: str = HTML, clean: bool = False, **values: Any) -> Content:
    """`clean` says that no value can hold a control character, as what a visitor typed can."""
    text = _TEMPLATES.get_template(template).render(values)
    return Content((text if clean else printable(text)).encode(), media_type)


def origin(request: Request) -> str:
    """Where this registry is, for what is read away from it: previews, feeds, the install command."""
    if public_url := request.registry.settings.public_url:
        return public_url
    host = responses.header(request, b"host")
    return f"{request.scope['scheme']}://{host if _HOST.fullmatch(host) else 'localhost'}"


async def send(request: Request, content: Content, cache_control: str = responses.FRESH) -> Response[bytes]:
    response = await responses.cacheable(request, content, cache_control)
    response.headers.update(SECURITY_HEADERS)
    return response
