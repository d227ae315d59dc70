"""This router has every page."""

from litestar import Router

from . import about_pages, app_pages, browse_pages, dependency_pages, forms, media, sign_in, site_pages
from .dashboard import routes as dashboard

_PARTS = (about_pages, app_pages, browse_pages, forms, dashboard, media, dependency_pages, sign_in, site_pages)
ROUTER = Router("/", route_handlers=[part.ROUTER for part in _PARTS])
