"""What the routes' declarations share."""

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
    """As `asked`, annotated with one of the protocol's queries, which Litestar then checks it against."""
    return request.query_params


DEPENDENCIES = {"app_id": Provide(_app_id), "asked": Provide(_asked)}


def statuses(*codes: int) -> dict[int, ResponseSpec]:
    """For `responses`: what else a route answers with. `openapi` adds those that follow from its guard and body."""
    return {
        code: ResponseSpec(Error if code >= 400 else None, generate_examples=False, description=HTTPStatus(code).phrase)
        for code in codes
    }
