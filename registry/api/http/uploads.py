"""Every route that uploads an attached file goes through this one function."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from ...bundle.limits import MAX_BUNDLE_BYTES
from ...services.attachments import pipeline
from ...services.workers.pool import Source
from . import bodies
from .requests import Request

_Attachment = TypeVar("_Attachment", bound=pipeline.Attachment)


async def attach_body(
    request: Request, app_id: str, check: Callable[[Source], Awaitable[_Attachment]], limit: int = MAX_BUNDLE_BYTES
) -> _Attachment:
    """Receive a request's body, have `check` make an attachment of it, and attach that to the owner's app."""
    registry = request.registry
    registry.require_writable()
    async with request.uploads.receive(request, request.address, registry.settings.upload_seconds, limit) as body:
        async with bodies.while_connected(request):
            attachment = await check(body)
        await pipeline.upload(registry, request.auth, app_id, attachment)
    return attachment
