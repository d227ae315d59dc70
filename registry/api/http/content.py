"""Content is a reply's bytes, whose ETag and compressed form are worked out once."""

import gzip
import hashlib
from dataclasses import dataclass
from functools import cached_property

import msgspec
from pydantic import BaseModel

from ...bundle import jsonio

JSON = "application/json"
OPAQUE = "application/octet-stream"  # which no browser shows or runs


@dataclass
class Content:
    body: bytes
    media_type: str = JSON

    @cached_property
    def etag(self) -> str:
        return hashlib.sha256(self.body).hexdigest()

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.body, compresslevel=4, mtime=0)


def as_json(value: BaseModel | jsonio.Json) -> Content:
    plain = value.model_dump() if isinstance(value, BaseModel) else value
    try:
        return Content(msgspec.json.encode(plain))
    except UnicodeEncodeError:  # half a surrogate pair in a stranger's text
        return Content(msgspec.json.encode(jsonio.strict(plain)))
