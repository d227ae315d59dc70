"""This module joins the API into one router, and has Litestar make the OpenAPI document of it."""

from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from itertools import chain
from typing import Any

from litestar import Litestar, Response, Router, get
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, Schema, SecurityScheme, Tag
from litestar.plugins import OpenAPISchemaPlugin
from litestar.routes import HTTPRoute
from litestar.typing import FieldDefinition
from pydantic import BaseModel, TypeAdapter
from typing_extensions import is_typeddict

from ..bundle.jsonio import Json
from ..protocol.replies import Error
from . import access, advisories, apps, dependencies, engagement, examples, marks, moderators, owners, probes
from .http import guards
from .http.content import JSON, OPAQUE, as_json
from .http.declarations import DEPENDENCIES, statuses
from .http.requests import Request
from .http.responses import Private, cacheable

_REFERENCE = "#/components/schemas/{model}"
# For each guard: what its bearer token is, and the statuses with which it refuses.
_GUARDS: dict[Any, tuple[str, set[int]]] = {
    guards.owner: ("A creator key.", {401, 403, 429}),
    guards.moderator: ("The registry's admin token, or an access token that may moderate.", {401, 403, 404}),
}


@get("/openapi.json", responses=statuses(304))
async def get_openapi(request: Request) -> Response[Json]:
    """This API as an OpenAPI 3.1 document."""
    return await cacheable(request, as_json(document()))


_GROUPS = [
    *(
        module.ROUTER
        for module in (apps, advisories, examples, dependencies, engagement, access, owners, moderators, marks, probes)
    ),
    Router("/", tags=["Reference"], route_handlers=[get_openapi]),
]
ROUTER = Router(
    "/",
    route_handlers=[*_GROUPS, owners.unpublish],
    request_class=Request,
    response_class=Private,
    dependencies=DEPENDENCIES,
)


@dataclass
class _SchemaReference(Schema):
    name: str = ""

    def to_schema(self) -> Json:
        return {"$ref": _REFERENCE.format(model=self.name)}


class _ProtocolSchemas(OpenAPISchemaPlugin):
    """This plugin leaves the protocol's models to pydantic, since Litestar would miss `DocumentedAs`."""

    def __init__(self) -> None:
        self._models: set[Any] = set()

    @staticmethod
    def is_plugin_supported_type(value: Any) -> bool:
        return is_typeddict(value) or (isinstance(value, type) and issubclass(value, BaseModel))

    def to_openapi_schema(self, field_definition: FieldDefinition, schema_creator: Any) -> Schema:
        return self._reference(field_definition.annotation)

    def content(self, model: Any) -> Json:
        return {JSON: {"schema": self._reference(model).to_schema()}}

    def definitions(self) -> Json:
        adapters = [TypeAdapter[Any](model) for model in self._models]
        _, schemas = TypeAdapter.json_schemas(
            [(key, "validation", adapter) for key, adapter in enumerate(adapters)], ref_template=_REFERENCE
        )
        return dict(schemas["$defs"])

    def _reference(self, model: Any) -> _SchemaReference:
        self._models.add(model)
        return _SchemaReference(name=model.__name__)


@cache
def document() -> Json:
    schemes = {guard.__name__: SecurityScheme("http", text, scheme="bearer") for guard, (text, _) in _GUARDS.items()}
    config = OpenAPIConfig(
        title="comfy-app-registry",
        version=version("comfy-app-registry"),
        description="Success is 200, also for POST. Every GET answers HEAD. Times are Unix seconds. "
        "A private registry answers 401 without an access token in X-Access-Token.",
        tags=[Tag(tag) for tag in chain.from_iterable(group.tags for group in _GROUPS)],
        components=Components(security_schemes=dict(schemes)),
        operation_id_creator=lambda handler, *_: handler.handler_name,
    )
    # An application of its own, since the one that serves would also get Litestar's routes under /schema.
    models = _ProtocolSchemas()
    app = Litestar([ROUTER], openapi_config=config, plugins=[models], logging_config=None)
    openapi: Json = app.openapi_schema.to_schema()
    for route in app.routes:
        if not isinstance(route, HTTPRoute):
            continue
        operations = openapi["paths"].get(route.path_format, {})
        for method, (handler, _) in route.route_handler_map.items():
            operation = operations.get(method.lower())
            if operation:
                _complete(operation, route.path_format, handler, models)
    openapi["components"]["schemas"] = models.definitions()
    return openapi


def _complete(operation: Json, path: str, handler: HTTPRouteHandler, models: _ProtocolSchemas) -> None:
    """Add what Litestar does not work out: a query's model, and what follows from the guards and the body."""
    # A handler that reads its own query or body declares them in `opt`.
    arguments = {name: field.annotation for name, field in handler.parsed_fn_signature.parameters.items()} | handler.opt
    operation["summary"] = handler.fn.__doc__
    parameters = operation.setdefault("parameters", [])
    if "asked" in arguments:
        parameters.extend(_parameters(arguments["asked"]))

    refusals = set()
    if "{" in path:
        refusals.add(404)
    if path not in probes.OPEN_TO_ALL:
        refusals |= {401, 503}
    if arguments.get("data"):
        operation["requestBody"] = _request_body(arguments["data"], models)
        refusals |= {400, 408, 413}
    for guard in handler.resolve_guards():
        if guard in _GUARDS:
            _, guard_refusals = _GUARDS[guard]
            operation["security"] = [{guard.__name__: []}]
            refusals |= guard_refusals

    replies = operation["responses"]
    if 400 not in (handler.responses or {}):
        replies.pop("400", None)  # Litestar's own, in a shape that is never sent
    for status in refusals:
        replies[str(status)] = {"description": HTTPStatus(status).phrase, "content": models.content(Error)}
    operation["responses"] = dict(sorted(replies.items()))


def _request_body(body_type: Any, models: _ProtocolSchemas) -> Json:
    schema = TypeAdapter(body_type).json_schema()
    if body_type is bytes:
        return {"required": True, "content": {OPAQUE: {"schema": schema}}}
    return {"required": "required" in schema, "content": models.content(body_type)}


def _parameters(query: type[BaseModel]) -> list[Json]:
    query_schema = query.model_json_schema()
    parameters = []
    for name, field in query_schema["properties"].items():
        schema = {key: value for key, value in field.items() if key not in ("title", "description", "default")}
        is_required = name in query_schema.get("required", ())
        parameters.append(
            {
                "name": name,
                "in": "query",
                "required": is_required,
                "description": field["description"],
                "schema": schema,
            }
        )
    return parameters
