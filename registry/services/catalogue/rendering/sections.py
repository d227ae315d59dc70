"""The parts of an app's page that show its form and its needs."""

import re
from pathlib import Path
from urllib.parse import quote_plus

import jinja2

from ....bundle.fields import printable
from ....bundle.jsonio import Json
from ....bundle.needs.items import Needs
from ....protocol.replies import Detail

_MOST_BYTES = 64 * 1024
_ROWS = (300, 60, 12, 2)  # of each list, tried in turn

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {
    "host": lambda url: re.split(r"[/\\?#]", url.partition("://")[2])[0].rpartition("@")[2],
    "in_query": quote_plus,
}


def form_html(detail: Json) -> str:
    form = Detail.model_construct(inputs=detail["inputs"], outputs=detail["outputs"]).form
    return _fitted("form.html", form=form, abridged="abridged" in detail)


def needs_html(detail: Json) -> str:
    return _fitted("needs.html", needs=Needs.from_json(detail["requirements"]), abridged="abridged" in detail)


def with_nsfw_links(html: str) -> str:
    """For a visitor who has asked to see NSFW apps. A creator's quotes are escaped, so only our own links match."""
    return html.replace('href="/?', 'href="/?nsfw=1&amp;')


def _fitted(template: str, **values: object) -> str:
    for most in _ROWS:
        # A form's defaults are stored as they came, control characters and all.
        html = printable(_TEMPLATES.get_template(template).render(values, most=most))
        if len(html.encode()) <= _MOST_BYTES:
            break
    return html
