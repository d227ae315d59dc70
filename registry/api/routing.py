"""Declares a route once, for Litestar and for the OpenAPI document.

Handlers read the request themselves. Litestar's own parsing would refuse what existing clients send,
such as `limit=abc` or JSON under another content type.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from litestar import Request as LitestarRequest
from litestar import Response as LitestarResponse
from litestar.handlers import HTTPRouteHandler

Request = LitestarRequest[Any, Any, Any]
Response = LitestarResponse[Any]
Method = Literal["GET", "POST", "DELETE"]
Handler = Callable[..., Awaitable[Response]]


@dataclass(frozen=True)
class Param:
    description: str
    schema: Mapping[str, Any] = field(default_factory=lambda: {"type": "string"})
    required: bool = False


@dataclass(frozen=True)
class Route:
    method: Method
    path: str
    handler: Handler
    reply: Any = None  # a TypedDict, or the media type of other content
    body: Any = None
    query: Mapping[str, Param] = field(default_factory=dict)
    errors: tuple[int, ...] = ()
    auth: Literal["owner", "moderator"] | None = None

    def for_litestar(self) -> HTTPRouteHandler:
        path = re.sub(r"\{(\w+)\}", r"{\1:str}", self.path)
        return HTTPRouteHandler(path, http_method=self.method, status_code=200)(self.handler)


@dataclass
class Routes:
    title: str
    auth: Literal["owner", "moderator"] | None = None
    all: list[Route] = field(default_factory=list)

    def __call__(self, method: Method, path: str, **facts: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.all.append(Route(method, path, handler, auth=self.auth, **facts))
            return handler

        return register
