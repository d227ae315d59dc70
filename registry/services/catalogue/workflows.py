"""This module gives the workflow of an app's latest version, as a file and as a picture."""

import gzip
from collections.abc import AsyncIterator
from dataclasses import dataclass

from ...bundle.errors import NotFound
from ...storage import pages
from ..context import Registry
from ..errors import no_such_app
from . import derived
from .rendering import svg


@dataclass(frozen=True)
class WorkflowFile:
    """A WorkflowFile is the span of a stored bundle's bytes that holds its workflow."""

    slug: str
    bundle: str  # its digest
    start: int
    end: int


async def find(registry: Registry, slug: str) -> pages.WorkflowRow:
    async with registry.db.autocommit() as connection:
        app = await pages.workflow(connection, slug)
    if app is None:
        raise no_such_app()
    if app.hide_workflow:
        raise NotFound("this app's creator has hidden its workflow")
    return app


def picture(app: pages.WorkflowRow) -> bytes:
    """Return the workflow's picture as SVG."""
    if not app.graph_svgz:
        return svg.notice("This workflow has not been drawn yet.")
    return gzip.decompress(app.graph_svgz)


async def locate(registry: Registry, app: pages.WorkflowRow) -> WorkflowFile:
    start = app.workflow_start
    end = app.workflow_end
    if start is None:  # until the version is derived again
        async with registry.reading:
            bundle = await registry.blobs.get(app.sha256)
            start, end = await registry.offload(derived.workflow_span, bundle)
    if start is None or end is None:
        raise NotFound("this app's workflow can be had only in its bundle")
    return WorkflowFile(app.slug, app.sha256, start, end)


async def chunks(registry: Registry, file: WorkflowFile) -> AsyncIterator[bytes]:
    """Stream the workflow. The bundle is opened before this returns, so that a failure can still become a status."""
    whole = await registry.blobs.chunks(file.bundle)

    async def cut() -> AsyncIterator[bytes]:
        passed = 0
        async for chunk in whole:
            part = chunk[max(file.start - passed, 0) : max(file.end - passed, 0)]
            if part:
                yield part
            passed += len(chunk)

    return cut()
