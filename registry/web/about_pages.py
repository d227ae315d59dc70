"""This route serves the operator's own pages, such as their terms. They are read once, as the server starts."""

from pathlib import Path
from typing import NamedTuple

from litestar import Response, Router, get
from litestar.params import FromPath
from markdown_it import MarkdownIt

from ..api.http.requests import Request
from ..bundle.errors import NotFound
from ..storage.errors import SetupError
from . import visitor
from .rendering import render, send_page

_PARSER = MarkdownIt("js-default")  # raw HTML stays text


class AboutPage(NamedTuple):
    name: str
    title: str
    has_heading: bool
    html: str


def read_pages(folder: Path | None) -> dict[str, AboutPage]:
    """Return, by name, a page for each Markdown file in the folder."""
    if folder is None:
        return {}
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".md" and not path.name.startswith("."))
    return {path.stem: _read_page(path) for path in paths}


def _read_page(path: Path) -> AboutPage:
    try:
        source = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not in UTF-8: save it as that") from None
    tokens = _PARSER.parse(source)
    has_heading = bool(tokens) and tokens[0].tag == "h1"
    title = ""
    if has_heading:
        title = "".join(part.content for part in tokens[1].children or ())
    return AboutPage(path.stem, title or path.stem.capitalize(), has_heading, _PARSER.render(source))


@get("/about/{name:str}")
async def about(request: Request, name: FromPath[str]) -> Response[bytes]:
    page = request.app.state["about"].get(name)
    if page is None:
        raise NotFound("there is no such page")
    who = visitor.of(request)
    return await send_page(request, who, render("about.html", who, page=page))


ROUTER = Router("/", route_handlers=[about])
