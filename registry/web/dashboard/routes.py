"""This router has every signed-in page."""

from litestar import Router

from ..posted_forms import from_own_pages
from . import account_page, app_forms, creator, key_page, marks, moderation, publish_page

ROUTER = Router(
    "/",
    route_handlers=[
        part.ROUTER for part in (creator, account_page, app_forms, key_page, marks, moderation, publish_page)
    ],
    guards=[from_own_pages],
    exception_handlers={creator.SignedOut: creator.ask_for_key},
)
