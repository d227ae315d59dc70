"""The parts of the API that pages use are also served here, at addresses where a browser's sign-in counts."""

from litestar import Router

from ..api import apps, examples
from ..api.http.declarations import DEPENDENCIES

PREFIX = "/media"


def address(api_path: str) -> str:
    return PREFIX + api_path.removeprefix("/v1")


ROUTER = Router(
    PREFIX,
    route_handlers=[apps.get_thumbnail, apps.list_versions, apps.suggest, examples.get_example, examples.get_rendition],
    dependencies=DEPENDENCIES,
)
