"""A proxy before a registry, which can be slow or lose a reply."""

import threading
from contextlib import contextmanager
from fnmatch import fnmatch

import httpx

from .mock_server import mock_server

_PASSED_ON = ("authorization", "content-type", "x-access-token")


class Line:
    """`held`, `unanswered` and `lost` are patterns such as `POST /v1/apps`.

    A held request waits for `release`, and so does the reply to an unanswered one.
    """

    def __init__(self, target):
        self.target, self.url, self.requests = target, None, []
        self.mend()

    def mend(self):
        self.held = self.unanswered = self.lost = ""
        self.waiting, self._free = 0, threading.Event()

    def release(self):
        free = self._free
        self.mend()
        free.set()

    def get(self, _path):
        return self._forward

    def _forward(self, handler):
        request = f"{handler.command} {handler.path}"
        self.requests.append((request, dict(handler.headers), handler.body))
        if fnmatch(request, self.held):
            self.waiting += 1
            self._free.wait(60)
        headers = {name: value for name in _PASSED_ON if (value := handler.headers.get(name))}
        reply = self.http.request(handler.command, self.target + handler.path, content=handler.body, headers=headers)
        if fnmatch(request, self.unanswered):
            self.waiting += 1
            self._free.wait(60)
        if not fnmatch(request, self.lost):
            handler.reply(reply.content, reply.status_code, content_type=reply.headers.get("content-type", ""))


@contextmanager
def line_to(target):
    with mock_server(line := Line(target)) as server, httpx.Client(trust_env=False, timeout=60) as line.http:
        line.url = server.url
        try:
            yield line
        finally:
            line.release()
