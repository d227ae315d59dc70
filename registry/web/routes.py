"""Every page."""

from litestar import Router

from . import app_pages, browse_pages, forms, media, need_pages, sign_in, site_pages
from .managing import routes as managing

_PARTS = (app_pages, browse_pages, forms, managing, media, need_pages, sign_in, site_pages)
ROUTER = Router("/", route_handlers=[part.ROUTER for part in _PARTS])
