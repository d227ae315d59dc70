"""This module reads what creators type and drop into forms."""

import io
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from multipart import MultipartError, MultipartParser, parse_options_header  # type: ignore[import-untyped]

from ...api.http import bodies
from ...api.http.requests import Request
from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, one_line
from ...bundle.limits import MAX_BUNDLE_BYTES, MAX_TAG
from ...services.publishing.submissions import UploadedFile

_BODY_BYTES = MAX_BUNDLE_BYTES + 128 * 1024  # with room for the text fields
_MAX_PARTS = 120  # every task can be ticked


Files = dict[str, list[UploadedFile]]  # by the name of their field


class MultipartForm(NamedTuple):
    form: dict[str, str]
    files: Files


@asynccontextmanager
async def upload(request: Request) -> AsyncIterator[MultipartForm]:
    """Yield a form with files. It has one of the API's places for uploads while the block lasts."""
    registry = request.registry
    address = request.address
    _, options = parse_options_header(request.headers.get("content-type", ""))
    boundary = options.get("boundary", "")
    async with request.uploads.receive(request, address, registry.settings.upload_seconds, _BODY_BYTES) as body:
        async with bodies.while_connected(request):
            parsed = await registry.offload(partial(_parse, boundary), body, address)
        yield parsed


def _parse(boundary: str, raw: bytes) -> MultipartForm:
    sent = MultipartForm({}, {})
    in_memory = {"spool_limit": _BODY_BYTES, "memory_limit": _BODY_BYTES}
    try:
        for part in MultipartParser(io.BytesIO(raw), boundary, part_limit=_MAX_PARTS, **in_memory):
            if part.filename is None:
                sent.form[part.name] = part.raw.decode(errors="replace").replace("\r\n", "\n")
            elif part.filename:  # a file input that was left empty sends a part too
                sent.files.setdefault(part.name, []).append(UploadedFile(one_line(part.filename), part.raw))
    except MultipartError as error:
        raise InvalidApp(f"the form could not be read: {error}") from None
    return sent


def tags(text: str) -> list[str]:
    """Split tags at commas. The API would cut a long one, which here is more likely several without their commas."""
    typed = [tag.strip() for tag in re.split("[,\uff0c\u3001]", text) if tag.strip()]
    for tag in typed:
        if len(tag) > MAX_TAG:
            raise InvalidApp(f'the tag "{excerpt(tag)}" is longer than {MAX_TAG} characters: put commas between tags')
    return typed


def key(text: str) -> str:
    """Read a pasted key. A browser's console shows the panel's in quotes."""
    return text.strip().strip("\"'").lower()
