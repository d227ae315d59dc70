"""Models may come only from the sites named here, and each site is sent only its own token."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from ...bundle.errors import AppError
from ...bundle.fields import excerpt
from ...client.allowlist import base_url
from ...client.outside_urls import Hop, PrivateAddress, TooManyRedirects, checked_addresses, is_public, open_url
from ...client.permission import caller_is_user
from ...client.transport import proxy_for

ADVICE = "models come only by HTTPS from Hugging Face, Civitai, ModelScope, GitHub and COMFY_APPS_MODEL_HOSTS"

_HUGGING_FACE = ("huggingface.co", "hf.co")
_CIVITAI = ("civitai.com", "civitai.red")
_SITES_WITHOUT_TOKENS = ("modelscope.cn", "modelscope.ai", "github.com", "raw.githubusercontent.com")
_MAX_REDIRECTS = 8
_TIMEOUT = httpx.Timeout(60, connect=15)


class DownloadError(AppError):
    """A model could not be downloaded. The message follows the model's name."""


@dataclass(frozen=True)
class ModelLink:
    """A ModelLink is an address on an allowed site, with the environment variable that holds that site's token."""

    url: str
    token_variable: str | None = None
    terms: str | None = None  # the page where a gated model's terms are accepted


def allowed_link(given: str) -> ModelLink | None:
    """Return the link to download from, or None if models may not come from there."""
    try:
        url = httpx.URL(given).copy_with(fragment=None)
    except httpx.InvalidURL:
        return None
    is_plain_https = url.scheme == "https" and url.port is None
    site = url.host.removeprefix("www.") if is_plain_https else ""
    if url.userinfo:
        return None
    if site in _HUGGING_FACE:
        return _hugging_face_link(url)
    if site in _CIVITAI:
        return _civitai_link(url, site)
    if site in _SITES_WITHOUT_TOKENS or _origin_of(url) in _configured_origins():
        return ModelLink(str(url))
    return None


def _hugging_face_link(url: httpx.URL) -> ModelLink:
    path = url.raw_path.decode()
    repository = path.partition("/resolve/")[0]
    mirror = os.environ.get("HF_ENDPOINT", "").strip().rstrip("/")
    endpoint = mirror or "https://huggingface.co"
    return ModelLink(endpoint + path, "HF_TOKEN", terms=f"https://huggingface.co{repository}")


def _civitai_link(url: httpx.URL, site: str) -> ModelLink:
    terms = f"https://{site}"
    version = re.search(r"/api/download/models/([0-9]+)", url.path)
    if version:
        terms += f"/model-versions/{version[1]}"
    return ModelLink(str(url), "CIVITAI_API_TOKEN", terms)


def describe_refusal(link: ModelLink, status: int) -> str:
    """Return what an HTTP status means for the user, with the way in if the model is gated."""
    if status not in (401, 403) or not link.token_variable:
        return f"the site answered with status {status}"
    action = "check" if os.environ.get(link.token_variable) else "set"
    return f"it is gated or private: sign in and accept its terms at {link.terms}, then {action} {link.token_variable}"


@asynccontextmanager
async def open_link(link: ModelLink, headers: dict[str, str]) -> AsyncIterator[httpx.Response]:
    """GET a model's link, through the redirects to its site's CDN, and yield the reply with its body unread."""
    first_url = httpx.URL(link.url)
    token = _token_for(link)

    async def plan_hop(url: httpx.URL) -> Hop:
        nonlocal token
        if _origin_of(url) != _origin_of(first_url):
            token = ""  # for good, even if a later redirect leads back
        hop_headers = {**headers, "accept-encoding": "identity"}
        if token:
            hop_headers["authorization"] = f"Bearer {token}"
        has_proxy = proxy_for(str(url)) is not None
        return Hop(hop_headers, await _checked_address(url, has_proxy), may_use_proxy=has_proxy)

    try:
        async with open_url(first_url, plan_hop, _MAX_REDIRECTS, _TIMEOUT) as reply:
            yield reply
    except TooManyRedirects:
        raise DownloadError(f"its link redirects more than {_MAX_REDIRECTS} times") from None


def _token_for(link: ModelLink) -> str:
    if not link.token_variable or not caller_is_user.get():
        return ""
    return os.environ.get(link.token_variable, "").strip()


async def _checked_address(url: httpx.URL, has_proxy: bool) -> str | None:
    """Refuse a URL that is not public HTTPS. Return the address to connect to, or None to go by its name."""
    if _origin_of(url) in _configured_origins():
        return None
    if url.scheme != "https" or url.userinfo:
        raise DownloadError(f"its link redirects to {excerpt(_origin_of(url))}, which is not plain HTTPS")
    try:
        addresses = await checked_addresses(url, is_public)
    except PrivateAddress:
        raise DownloadError(f"its link leads to {excerpt(url.host)}, which is a private address") from None
    except OSError:
        if has_proxy:  # a name may be known only beyond the proxy
            return None
        raise
    if has_proxy:
        return None
    ipv4_addresses = [address for address in addresses if ":" not in address]
    return (ipv4_addresses or addresses)[0]


def _origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _configured_origins() -> set[str]:
    """Return the sites that the user chose, which may be private and need no TLS."""
    entries = os.environ.get("COMFY_APPS_MODEL_HOSTS", "").split(",")
    entries.append(os.environ.get("HF_ENDPOINT", ""))
    what = "a site in COMFY_APPS_MODEL_HOSTS or HF_ENDPOINT"
    return {_origin_of(httpx.URL(base_url(entry, what))) for entry in entries if entry.strip()}
