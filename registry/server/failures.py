"""An error goes out as its reader needs it: JSON for a program, and a page for a person."""

import re

from litestar import Response

from ..api.http import errors
from ..api.http.bodies import AnyRequest
from ..services.errors import NoAccess
from ..web import sign_in, site_pages

FOR_PROGRAMS = re.compile(r"/+(?:v1(?:/|$)|healthz|readyz|metrics|openapi\.json)")


def failed(request: AnyRequest, error: Exception) -> Response[bytes]:
    failure = errors.explain(request, error)
    if FOR_PROGRAMS.match(request.scope["path"]):
        return errors.as_response(failure)
    if isinstance(error, NoAccess):
        return sign_in.page(request, 401)
    return site_pages.error_page(request, failure)
