"""The API as one router, and the OpenAPI document that Litestar makes of it."""

from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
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
from . import access, apps, dependencies, engagement, examples, moderators, owners, probes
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
    *(module.ROUTER for module in (apps, examples, dependencies, engagement, access, owners, moderators, probes)),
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
class _Named(Schema):
    name: str = ""

    def to_schema(self) -> Json:
        return {"$ref": _REFERENCE.format(model=self.name)}


class _ProtocolSchemas(OpenAPISchemaPlugin):
    """Leaves the protocol's models to pydantic, since Litestar's own reading of them would miss `DocumentedAs`."""

    def __init__(self) -> None:
        self._seen: set[Any] = set()

    @staticmethod
    def is_plugin_supported_type(value: Any) -> bool:
        return is_typeddict(value) or (isinstance(value, type) and issubclass(value, BaseModel))

    def to_openapi_schema(self, field_definition: FieldDefinition, schema_creator: Any) -> Schema:
        return self._named(field_definition.annotation)

    def content(self, model: Any) -> Json:
        return {JSON: {"schema": self._named(model).to_schema()}}

    def definitions(self) -> Json:
        adapters = [TypeAdapter[Any](model) for model in self._seen]
        _, found = TypeAdapter.json_schemas(
            [(n, "validation", a) for n, a in enumerate(adapters)], ref_template=_REFERENCE
        )
        return dict(found["$defs"])

    def _named(self, model: Any) -> _Named:
        self._seen.add(model)
        return _Named(name=model.__name__)


@cache
def document() -> Json:
    schemes = {guard.__name__: SecurityScheme("http", text, scheme="bearer") for guard, (text, _) in _GUARDS.items()}
    config = OpenAPIConfig(
        title="comfy-app-registry",
        version=version("comfy-app-registry"),
        description="Success is 200, also for POST. Every GET answers HEAD. Times are Unix seconds. "
        "A private registry answers 401 without an access token in X-Access-Token.",
        tags=[Tag(tag) for group in _GROUPS for tag in group.tags],
        components=Components(security_schemes=dict(schemes)),
        operation_id_creator=lambda handler, *_: handler.handler_name,
    )
    # An application of its own, since the one that serves would also get Litestar's routes under /schema.
    models = _ProtocolSchemas()
    app = Litestar([ROUTER], openapi_config=config, plugins=[models], logging_config=None)
    found: Json = app.openapi_schema.to_schema()
    for route in (route for route in app.routes if isinstance(route, HTTPRoute)):
        for method, (handler, _) in route.route_handler_map.items():
            if operation := found["paths"].get(route.path_format, {}).get(method.lower()):
                _complete(operation, route.path_format, handler, models)
    found["components"]["schemas"] = models.definitions()
    return found


def _complete(operation: Json, path: str, handler: HTTPRouteHandler, models: _ProtocolSchemas) -> None:
    """Add what Litestar does not work out: a query's model, and what follows from the guards and the body."""
    takes = {name: field.annotation for name, field in handler.parsed_fn_signature.parameters.items()} | handler.opt
    refusals = {404} if "{" in path else set()
    if path not in probes.OPEN_TO_ALL:
        refusals |= {401, 503}
    operation["summary"] = handler.fn.__doc__
    operation.setdefault("parameters", []).extend(_parameters(takes["asked"]) if "asked" in takes else [])
    if body := takes.get("data"):
        required = body is bytes or "required" in TypeAdapter(body).json_schema()
        content = {OPAQUE: {"schema": TypeAdapter(bytes).json_schema()}} if body is bytes else models.content(body)
        operation["requestBody"] = {"required": required, "content": content}
        refusals |= {400, 408, 413}
    for guard in filter(_GUARDS.__contains__, handler.resolve_guards()):
        operation["security"] = [{guard.__name__: []}]
        refusals |= _GUARDS[guard][1]
    replies = operation["responses"]
    if 400 not in (handler.responses or {}):
        replies.pop("400", None)  # Litestar's own, in a shape that is never sent
    for status in refusals:
        replies[str(status)] = {"description": HTTPStatus(status).phrase, "content": models.content(Error)}
    operation["responses"] = dict(sorted(replies.items()))


def _parameters(query: type[BaseModel]) -> list[Json]:
    described = query.model_json_schema()
    return [
        {
            "name": name,
            "in": "query",
            "required": name in described.get("required", ()),
            "description": schema["description"],
            "schema": {key: value for key, value in schema.items() if key not in ("title", "description", "default")},
        }
        for name, schema in described["properties"].items()
    ]
