"""The routes' declarations share these decorators, parameters and statuses."""

from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

import litestar
from litestar.di import NamedDependency, Provide
from litestar.openapi import ResponseSpec
from litestar.params import PathParameter

from ...protocol.replies import Error
from ...services.catalogue import details
from .requests import Request

# Existing clients take only 200 for success.
post = partial(litestar.post, status_code=200)
delete = partial(litestar.delete, status_code=200)

# The cheapest reads check `id` themselves, which spares them a dependency.
IdInPath = Annotated[str, PathParameter(schema_extra={"format": "uuid"})]
AppId = NamedDependency[str]  # as `app_id`: the path's id, in lower case


async def _app_id(id: IdInPath) -> str:
    return details.app_id(id)


async def _asked(request: Request) -> Any:
    """Give the query to a handler's `asked`. Litestar checks it against the model that `asked` is annotated with."""
    return request.query_params


DEPENDENCIES = {"app_id": Provide(_app_id), "asked": Provide(_asked)}


def statuses(*codes: int) -> dict[int, ResponseSpec]:
    """Declare what else a route answers with. `openapi` adds the statuses that follow from its guards and body."""
    specs = {}
    for code in codes:
        model = Error if code >= 400 else None
        specs[code] = ResponseSpec(model, generate_examples=False, description=HTTPStatus(code).phrase)
    return specs
