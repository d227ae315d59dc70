"""This module finds the address of the user's ComfyUI, and proves who is calling to a proxy in front of it."""

import base64
import os
import socket
from collections.abc import Generator

import httpx

from ..bundle.errors import InvalidApp
from ..bundle.jsonio import member
from ..client.allowlist import base_url

USUAL_URL = "http://127.0.0.1:8188"
DESKTOP_URL = "http://127.0.0.1:8000"
_PROBE_SECONDS = 0.5  # Windows takes two seconds to refuse a connection


class ProxyLogin(httpx.Auth):
    """A ProxyLogin sends a password or a token with each request.

    A token goes in a header, which stays out of the proxy's log. It moves to `?token=` for a proxy that takes no other.
    """

    def __init__(self, basic: str | None, token: str | None) -> None:
        self._basic = basic
        self._token = token
        self._token_is_in_query = basic is not None  # the password has the header
        self._header_works = False

    @property
    def is_empty(self) -> bool:
        return not self._basic and not self._token

    def headers(self) -> dict[str, str]:
        if self._basic:
            return {"authorization": f"Basic {self._basic}"}
        if self._token:
            return {"authorization": f"Bearer {self._token}"}
        return {}

    def params(self) -> dict[str, str]:
        if self._token and self._token_is_in_query:
            return {"token": self._token}
        return {}

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        may_move_token = self._token and not self._token_is_in_query and not self._header_works
        request.headers.update(self.headers())
        if self.params():
            request.url = request.url.copy_merge_params(self.params())
        reply = yield request
        if may_move_token and wants_login(reply):
            request.url = request.url.copy_set_param("token", self._token)
            reply = yield request
            self._token_is_in_query = not wants_login(reply)
        elif reply.is_success:
            self._header_works = True  # so a later 403 is ComfyUI's own answer


def wants_login(reply: httpx.Response) -> bool:
    """Say whether a reply may be a proxy's demand to sign in."""
    return reply.status_code in (401, 403) or reply.has_redirect_location


def read_address(given: str | None) -> tuple[str, ProxyLogin]:
    """Return the plain address of the given ComfyUI, or else of the user's own, and the login that belongs to it."""
    configured = os.environ.get("COMFYUI_URL")
    url, basic, token = _split_login(given or configured or _local_url())
    # The history also names ComfyUIs of earlier runs, such as a machine that is rented to someone else by now.
    if not token and url == _plain_url(configured or USUAL_URL):
        token = os.environ.get("COMFYUI_TOKEN", "").strip()
    if token and not (token.isascii() and token.isprintable()):
        raise InvalidApp("ComfyUI's token may hold only ASCII letters, digits and punctuation")
    return url, ProxyLogin(basic, token or None)


def _plain_url(text: str) -> str | None:
    try:
        return _split_login(text)[0]
    except InvalidApp:
        return None


def _split_login(text: str) -> tuple[str, str | None, str | None]:
    """Return an address without its login, its `user:password` in Base64, and its token."""
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        return base_url(text, "ComfyUI"), None, None  # which says what is wrong
    basic = None
    if url.userinfo:
        basic = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    # A link that was copied from a browser can end in the id of the open workflow.
    plain = url.copy_remove_param("token").copy_with(userinfo=b"", fragment=None)
    return base_url(str(plain), "ComfyUI"), basic, url.params.get("token")


def _local_url() -> str:
    if not _is_listening(USUAL_URL) and _is_comfyui(DESKTOP_URL):
        return DESKTOP_URL
    return USUAL_URL


def _is_listening(address: str) -> bool:
    url = httpx.URL(address)
    try:
        socket.create_connection((url.host, url.port), _PROBE_SECONDS).close()
    except OSError:
        return False
    return True


def _is_comfyui(address: str) -> bool:
    """Many other programs use Desktop's port, and they must not be sent a prompt."""
    timeout = httpx.Timeout(5, connect=_PROBE_SECONDS)
    try:
        stats = httpx.get(f"{address}/system_stats", trust_env=False, verify=False, timeout=timeout).json()
    except (httpx.HTTPError, ValueError):
        return False
    return isinstance(stats, dict) and "comfyui_version" in member(stats, "system")
