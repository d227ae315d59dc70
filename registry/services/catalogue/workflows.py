"""This module gives the workflow of an app's latest version, as a file and as a picture."""

import gzip
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ...bundle import jsonio
from ...bundle.credit import with_credit
from ...bundle.errors import NotFound
from ...storage import pages, versions
from ...storage.errors import Unavailable
from ..context import Registry
from ..errors import no_such_app
from ..workers.pool import OverBudget
from . import derived
from .rendering import svg


@dataclass(frozen=True)
class WorkflowFile:
    """A WorkflowFile is the span of a stored bundle's bytes that holds its workflow, with a credit to put into it."""

    slug: str
    bundle: str  # its digest
    start: int
    end: int
    credit_at: int
    credit: bytes

    @property
    def size(self) -> int:
        return self.end - self.start + len(self.credit)


async def find(registry: Registry, slug: str) -> pages.WorkflowRow:
    app = await registry.read(pages.workflow, slug)
    if app is None:
        raise no_such_app()
    if app.hide_workflow:
        raise NotFound("this app's creator has hidden its workflow")
    return app


async def picture(registry: Registry, app: pages.WorkflowRow) -> bytes:
    """Return the workflow's picture as SVG. It is drawn when it is first asked for, so that no publish waits for it."""
    return gzip.decompress(app.graph_svgz or await _draw_and_keep(registry, app))


async def _draw_and_keep(registry: Registry, app: pages.WorkflowRow) -> bytes:
    async with registry.reading:
        async with registry.db.autocommit() as connection:
            drawn = await versions.stored_picture(connection, app.id, app.version)
        if drawn:  # while this request waited
            return drawn
        try:
            drawn = await registry.offload(_draw, await registry.blobs.get(app.sha256))
        except OverBudget:
            drawn = _packed(svg.notice("This workflow is too large to draw."))
        if not registry.settings.read_only:
            with suppress(Unavailable):  # then the next reader draws it again
                async with registry.db.autocommit() as connection:
                    await versions.keep_picture(connection, app.id, app.version, drawn, derived.RULES_REVISION)
        return drawn


def _draw(bundle: bytes) -> bytes:
    return _packed(svg.draw(jsonio.member(json.loads(bundle), "workflow")))


def _packed(drawing: bytes) -> bytes:
    return gzip.compress(drawing, compresslevel=1, mtime=0)


async def locate(registry: Registry, app: pages.WorkflowRow) -> WorkflowFile:
    async with registry.reading:
        bundle = await registry.blobs.get(app.sha256)
        return await registry.offload(partial(_locate, app._replace(graph_svgz=None)), bundle)


def _locate(app: pages.WorkflowRow, bundle: bytes) -> WorkflowFile:
    """Find the workflow, and the place for its credit. That comes last in its object, so it beats an earlier one."""
    start = app.workflow_start
    end = app.workflow_end
    if start is None:  # until the version is derived again
        start, end = derived.workflow_span(bundle)
    if start is None or end is None:
        raise NotFound("this app's workflow can be had only in its bundle")

    credit_alone = with_credit({}, app.id, app.version)
    workflow = bundle[start:end]
    extra_start, extra_end = derived.member_span(workflow, "extra")
    extra = workflow[extra_start:extra_end]
    if extra_end is None or not extra.startswith(b"{"):
        return WorkflowFile(app.slug, app.sha256, start, end, end - 1, b"," + jsonio.dumps(credit_alone)[1:-1])
    credit = jsonio.dumps(credit_alone["extra"])[1:-1]
    if extra[1:-1].strip():
        credit = b"," + credit
    return WorkflowFile(app.slug, app.sha256, start, end, start + extra_end - 1, credit)


async def chunks(registry: Registry, file: WorkflowFile) -> AsyncIterator[bytes]:
    """Stream the workflow. The bundle is opened before this returns, so that a failure can still become a status."""
    whole = await registry.blobs.chunks(file.bundle)

    async def cut() -> AsyncIterator[bytes]:
        passed = 0
        async for chunk in whole:
            start, middle, end = (max(place - passed, 0) for place in (file.start, file.credit_at, file.end))
            has_credit = passed <= file.credit_at < passed + len(chunk)
            part = chunk[start:middle] + (file.credit if has_credit else b"") + chunk[middle:end]
            if part:
                yield part
            passed += len(chunk)

    return cut()
