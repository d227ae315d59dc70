"""Every signed-in page."""

from litestar import Router

from ..posting import from_own_pages
from . import creator, dashboard, key_page, moderation, publishing

ROUTER = Router(
    "/",
    route_handlers=[part.ROUTER for part in (creator, dashboard, key_page, moderation, publishing)],
    guards=[from_own_pages],
    exception_handlers={creator.SignedOut: creator.ask_for_key},
)
