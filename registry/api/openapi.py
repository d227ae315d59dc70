"""The OpenAPI document, made from the same declarations that make the routes."""

import re
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from ..bundle.jsonio import Json
from . import apps, engagement, moderators, owners, probes, schemas
from .http.responses import JSON, as_json, cacheable
from .routing import Request, Response, Route, Routes

routes = Routes("Reference")
GROUPS = [apps.routes, engagement.routes, owners.routes, moderators.routes, probes.routes, routes]

_PATH_SCHEMAS = {"id": {"type": "string", "format": "uuid"}, "version": {"type": "integer", "minimum": 1}}
_SECURITY = {
    "owner": {"type": "http", "scheme": "bearer", "description": "A creator key."},
    "moderator": {"type": "http", "scheme": "bearer", "description": "The registry's admin token."},
}


@routes("GET", "/openapi.json", reply=dict[str, Any])
async def get_openapi(request: Request) -> Response:
    """This API as an OpenAPI 3.1 document."""
    return await cacheable(request, as_json(document()))


@cache
def document() -> Json:
    shapes = {schemas.Error, *(shape for group in GROUPS for r in group.all for shape in (r.body, r.reply))}
    adapters = [(shape, TypeAdapter[Any](shape)) for shape in shapes if shape and not isinstance(shape, str)]
    found, definitions = TypeAdapter.json_schemas(
        [(shape, "validation", adapter) for shape, adapter in adapters], ref_template="#/components/schemas/{model}"
    )
    content = {shape: {JSON: {"schema": schema}} for (shape, _), schema in found.items()}
    paths: Json = {}
    for group in GROUPS:
        for route in group.all:
            operation = {"tags": [group.title], **_operation(route, content)}
            paths.setdefault(route.path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "comfy-app-registry",
            "version": version("comfy-app-registry"),
            "description": "Success is 200, also for POST. Every GET answers HEAD. Times are Unix seconds.",
        },
        "paths": paths,
        "components": {"schemas": definitions["$defs"], "securitySchemes": _SECURITY},
    }


def _operation(route: Route, content: dict[Any, Json]) -> Json:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": _PATH_SCHEMAS.get(name, {"type": "string"})}
        for name in re.findall(r"\{(\w+)\}", route.path)
    ]
    in_query = [
        {"name": name, "in": "query", "required": p.required, "description": p.description, "schema": dict(p.schema)}
        for name, p in route.query.items()
    ]
    replies = {"200": {"description": "OK", "content": content.get(route.reply) or {route.reply: {}}}}
    if (
        route.method == "GET"
        and not route.auth
        and route.reply is not schemas.StarState
        and route not in probes.routes.all
    ):
        replies["304"] = {"description": "The ETag in If-None-Match is current"}
    for status in sorted(_errors(route)):
        replies[str(status)] = {"description": HTTPStatus(status).phrase, "content": content[schemas.Error]}
    operation: Json = {
        "operationId": route.handler.__name__,
        "summary": route.handler.__doc__,
        "parameters": in_path + in_query,
        "responses": replies,
    }
    if route.body:
        operation["requestBody"] = {"required": bool(route.body.__required_keys__), "content": content[route.body]}
    if route.auth:
        operation["security"] = [{route.auth: []}]
    return operation


def _errors(route: Route) -> set[int]:
    errors = {*route.errors}
    if route.path.startswith("/v1") or route.path == "/readyz":
        errors.add(503)
    if "{" in route.path or route.auth == "moderator":
        errors.add(404)
    if route.body:
        errors |= {400, 408, 413}
    if route.auth:
        errors |= {401, 403}
    if route.auth == "owner":
        errors.add(429)
    return errors
