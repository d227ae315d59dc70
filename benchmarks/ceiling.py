"""A bare Litestar app whose reply is constant: what no route of ours can beat on the same server."""

from functools import cache

from litestar import Litestar, Response, get


@cache
def _body(size: int) -> bytes:
    return b" " * size


@get("/{size:int}")
async def constant(size: int) -> Response[bytes]:
    return Response(_body(size), media_type="application/json")


app = Litestar([constant], openapi_config=None)
