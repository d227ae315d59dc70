"""Some queries are not words, but something pasted that names one app or one file."""

import re
from urllib.parse import unquote

from ...bundle.dependencies.model_files import MODEL_SUFFIX
from ...bundle.dependencies.requirements import file_name
from ...bundle.fields import UUID
from ..slugs import SLUG

_MAX_CHARS = 2_000
_APP_ADDRESS = re.compile(
    rf"[^\s?#]*/apps/(?:by-slug/)?(?P<ref>{UUID.pattern}|{SLUG.pattern})(?:[/@?#]\S*)?", re.IGNORECASE
)


def app_in_address(query: str) -> str | None:
    """Return the id or slug of the app whose address the query is."""
    match = _APP_ADDRESS.fullmatch(query[:_MAX_CHARS])
    return match["ref"].lower() if match else None


def model_file(query: str) -> str | None:
    """Return the name of the model file that the query is the name, path or link of."""
    path = query.strip("\"'")
    if "://" in path:
        path = unquote(path.partition("?")[0])
    return file_name(path) if MODEL_SUFFIX.search(path) else None
