"""This program downloads models on another machine, by the rules of a local download.

It runs there with the standard library alone, on a Python that may be as old as 3.10.
"""

import hashlib
import http.client
import os
import socket
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit

from ...client.addresses import is_public_or_proxied
from .model_formats import CutShort, NotAModel, check

ATTEMPTS = 4  # in a row that bring nothing
REDIRECTS = 8


class Wanted(NamedTuple):
    url: str
    path: str
    sha256: str | None
    size: int | None
    token_variable: str | None


class Refused(Exception):
    """The download has failed, and another attempt would too."""


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def check_address(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme != "https" or "@" in parts.netloc:
        raise Refused("its link redirects to an address that is not plain HTTPS")
    host = parts.hostname or ""
    try:
        entries = socket.getaddrinfo(host, None)
    except OSError:
        if urllib.request.getproxies():  # a name may be known only beyond the proxy
            return
        raise
    if not all(is_public_or_proxied(host, str(entry[4][0])) for entry in entries):
        raise Refused("its link leads to a private address")


def open_link(model: Wanted, start: int, own_origins: list[str]) -> Any:
    url = model.url
    token = os.environ.get(model.token_variable or "", "").strip()
    for _ in range(REDIRECTS + 1):
        if origin_of(url) not in own_origins:
            check_address(url)
        if origin_of(url) != origin_of(model.url):
            token = ""
        request = urllib.request.Request(url, headers={"User-Agent": "comfy-apps"})
        if token:
            request.add_header("Authorization", f"Bearer {token}")
        if start:
            request.add_header("Range", f"bytes={start}-")
        try:
            return urllib.request.build_opener(NoRedirects).open(request, timeout=60)
        except HTTPError as reply:
            reply.close()
            if reply.code == 429 or reply.code >= 500:
                raise
            if reply.code >= 400 or "location" not in reply.headers:
                raise Refused(f"the site answered with status {reply.code}") from None
            url = urljoin(url, reply.headers["location"])
    raise Refused("its link redirects too often")


def receive(model: Wanted, part: Path, own_origins: list[str]) -> None:
    """Make one request. Only a digest can show that the rest belongs to what an earlier one brought."""
    start = part.stat().st_size if model.sha256 else 0
    with open_link(model, start, own_origins) as reply:
        total = reply.headers.get("content-length", "")
        if reply.status == 206:
            total = reply.headers.get("content-range", "").rpartition("/")[2]
        with part.open("ab" if start and reply.status == 206 else "wb") as file:
            while chunk := reply.read(1024 * 1024):
                file.write(chunk)
                if model.size is not None and file.tell() > model.size:
                    raise Refused("its link sends more bytes than the file has")
        has_marked_end = reply.chunked and reply.status == 200
    size = int(total) if total.isdecimal() else model.size
    if size is not None and part.stat().st_size < size:
        raise CutShort
    if model.sha256:
        if not has_digest(part, model.sha256):
            raise Refused("what came does not match its SHA-256")
    elif model.size not in (None, part.stat().st_size):
        raise Refused("its link has a file of another size")
    elif not check(part, model.path) and size is None and not has_marked_end:
        raise Refused("nothing shows that the whole file came")


def has_digest(path: Path, sha256: str | None) -> bool:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1024 * 1024):
            digest.update(chunk)
    return digest.hexdigest() == sha256


def receive_with_retries(model: Wanted, part: Path, own_origins: list[str]) -> None:
    failures = 0
    furthest = 0
    while True:
        try:
            receive(model, part, own_origins)
            return
        except (OSError, http.client.HTTPException, CutShort):
            if part.stat().st_size > furthest:
                furthest = part.stat().st_size
                failures = 0
            failures += 1
            if failures == ATTEMPTS:
                raise
            time.sleep(failures / 4)


def download(model: Wanted, own_origins: list[str]) -> None:
    target = Path(model.path)
    if os.path.lexists(target):
        if model.sha256 and not has_digest(target, model.sha256):
            raise Refused("another file has that name, and was left as it is")
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f".{target.name}.part")
    part.touch()
    try:
        if not has_digest(part, model.sha256):
            receive_with_retries(model, part, own_origins)
    except (Refused, NotAModel):
        part.unlink()
        raise
    if os.path.lexists(target):
        raise Refused("another file has taken its name meanwhile, and was left as it is")
    part.rename(target)


def download_all(models: list[Wanted], own_origins: list[str]) -> int:
    """Download each model, and return the exit status."""
    causes = {NotAModel: "what came is not a model", CutShort: "the connection was cut"}
    status = 0
    for model in models:
        sys.stderr.write(f"Getting {model.path}\n")
        try:
            download(model, own_origins)
        except (Refused, NotAModel, CutShort, OSError, ValueError, http.client.HTTPException) as error:
            sys.stderr.write(f"Failed: {causes.get(type(error), error)}\n")
            status = 1
    return status
