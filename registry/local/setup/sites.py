"""Models may come only from the sites named here, and each site is sent only its own token."""

import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx

from ...bundle.errors import AppError
from ...bundle.fields import excerpt
from ...client.addresses import is_public_or_proxied
from ...client.allowlist import base_url
from ...client.outside_urls import Hop, PrivateAddress, TooManyRedirects, checked_addresses, open_url
from ...client.permission import caller_is_user
from ...client.transport import proxy_for

ADVICE = "models come only by HTTPS from Hugging Face, Civitai, ModelScope, GitHub and COMFY_APPS_MODEL_HOSTS"

_HUGGING_FACE_HOSTS = ("huggingface.co", "hf.co")
_CIVITAI_HOSTS = ("civitai.com", "civitai.red")
_SITES_WITHOUT_TOKENS = ("modelscope.cn", "modelscope.ai", "github.com", "raw.githubusercontent.com")
_MAX_REDIRECTS = 8
_TIMEOUT = httpx.Timeout(60, connect=15)
# What Hugging Face means by its `X-Error-Code`, where neither a token nor a second attempt would help.
_ERROR_CODES = {
    "EntryNotFound": "its repository has no such file",
    "RevisionNotFound": "its repository has no such branch or commit",
    "EgressLimitReached": "the site's limit on downloads is reached",
}


class DownloadError(AppError):
    """A model could not be downloaded. The message follows the model's name."""


@dataclass(frozen=True)
class Site:
    """A Site has an API and accounts. The environment may name a token for it, and a mirror."""

    address: str
    token_variable: str
    mirror_variable: str

    @property
    def mirror(self) -> str:
        return os.environ.get(self.mirror_variable, "").strip().rstrip("/")

    @property
    def endpoint(self) -> str:
        return self.mirror or self.address


HUGGING_FACE = Site("https://huggingface.co", "HF_TOKEN", "HF_ENDPOINT")
CIVITAI = Site("https://civitai.com", "CIVITAI_API_TOKEN", "CIVITAI_ENDPOINT")


@dataclass(frozen=True)
class ModelLink:
    """A ModelLink is an address on an allowed site."""

    url: str
    site: Site | None = None
    terms: str | None = None  # the page where a gated model's terms are accepted
    is_page: bool = False  # whether it is only about a model, so that its site must be asked for the file

    @property
    def origin(self) -> str:
        return _origin_of(httpx.URL(self.url))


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
    if site in _HUGGING_FACE_HOSTS:
        return _hugging_face_link(url)
    if site in _CIVITAI_HOSTS:
        return _civitai_link(url, site)
    if site in _SITES_WITHOUT_TOKENS or _origin_of(url) in configured_origins():
        return ModelLink(str(url))
    return None


def _hugging_face_link(url: httpx.URL) -> ModelLink:
    path = url.raw_path.decode()
    repository = path.partition("/resolve/")[0]
    return ModelLink(HUGGING_FACE.endpoint + path, HUGGING_FACE, terms=HUGGING_FACE.address + repository)


def _civitai_link(url: httpx.URL, host: str) -> ModelLink:
    address = f"https://{host}"  # without `www.`, whose redirect would lose the token
    terms = address
    version = re.match(r"/api/download/models/([0-9]+)", url.path)
    if version:
        terms += f"/model-versions/{version[1]}"
    is_page = url.path.startswith(("/models/", "/model-versions/", "/api/v1/"))
    return ModelLink((CIVITAI.mirror or address) + url.raw_path.decode(), CIVITAI, terms, is_page)


def describe_refusal(link: ModelLink, reply: httpx.Response) -> str:
    """Return what a reply means for the user, with the way in if the model is gated."""
    code = reply.headers.get("x-error-code", "")
    if code in _ERROR_CODES:
        return _ERROR_CODES[code]
    if link.site and code == "RepoNotFound":
        return f"its repository is gone or private: if you can see {link.terms}, {_token_advice(link.site)}"
    message = reply.headers.get("x-error-message", "")
    if link.site and message.startswith("Invalid credentials"):
        return f"the site does not accept your token: {_token_advice(link.site)}"
    is_disabled = message == "Access to this resource is disabled."
    if link.site and reply.status_code in (401, 403) and not is_disabled:
        return describe_gate(link, link.site)
    if message:
        return f"the site answered with status {reply.status_code}: {excerpt(message, 200).rstrip('.')}"
    return f"the site answered with status {reply.status_code}"


def describe_gate(link: ModelLink, site: Site) -> str:
    return f"it is gated or private: sign in and accept its terms at {link.terms}, then {_token_advice(site)}"


def _token_advice(site: Site) -> str:
    if _token_for(site):
        advice = f"check {site.token_variable}"
    else:
        advice = f"set {site.token_variable}"
    if site == HUGGING_FACE:
        advice += " or run `hf auth login`"
    return advice


def is_busy(reply: httpx.Response) -> bool:
    """Say whether the same request may succeed a little later."""
    if reply.headers.get("x-error-code") in _ERROR_CODES:
        return False
    return reply.status_code in (408, 429) or reply.is_server_error


def seconds_to_wait(reply: httpx.Response) -> int:
    """Return how long a busy site asks to be left alone, or 0 if it does not say."""
    used_up = re.search(r"\br\s*=\s*0\s*;\s*t\s*=\s*([0-9]{1,9})", reply.headers.get("ratelimit", ""))
    if used_up and reply.status_code == 429:
        return int(used_up[1])
    return whole_number(reply.headers.get("retry-after", "")) or 0


def is_encoded(reply: httpx.Response) -> bool:
    """Say whether a reply is compressed, so that its length and its ranges are not the file's."""
    return bool(reply.headers.get("content-encoding", "").lower() not in ("", "identity"))


def whole_number(header: str) -> int | None:
    return int(header) if re.fullmatch("[0-9]{1,18}", header) else None


@asynccontextmanager
async def open_link(
    link: ModelLink,
    headers: dict[str, str],
    method: str = "GET",
    is_answer: Callable[[httpx.Response], bool] | None = None,
) -> AsyncIterator[httpx.Response]:
    """Request a model's link, through the redirects to its site's CDN, and yield the reply with its body unread."""
    first_url = httpx.URL(link.url)
    token = _token_for(link.site)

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
        async with open_url(first_url, plan_hop, _MAX_REDIRECTS, _TIMEOUT, method, is_answer) as reply:
            yield reply
    except TooManyRedirects:
        raise DownloadError(f"its link redirects more than {_MAX_REDIRECTS} times") from None


def _token_for(site: Site | None) -> str:
    if not site or not caller_is_user.get():
        return ""
    token = os.environ.get(site.token_variable, "").strip()
    if not token and site == HUGGING_FACE:
        return _hugging_face_login()
    return token


def _hugging_face_login() -> str:
    """Return the token of `hf auth login`, from where huggingface_hub keeps it."""
    if os.environ.get("HF_HUB_DISABLE_IMPLICIT_TOKEN", "").lower() in ("1", "on", "yes", "true"):
        return ""
    older_variable = os.environ.get("HUGGING_FACE_HUB_TOKEN", "").strip()
    if older_variable:
        return older_variable
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = os.environ.get("HF_HOME") or f"{cache}/huggingface"
    path = os.environ.get("HF_TOKEN_PATH") or f"{home}/token"
    try:
        return Path(os.path.expandvars(path)).expanduser().read_text(encoding="ascii").strip()
    except (OSError, UnicodeError, RuntimeError):
        return ""


async def _checked_address(url: httpx.URL, has_proxy: bool) -> str | None:
    """Refuse a URL that is not public HTTPS. Return the address to connect to, or None to go by its name."""
    if _origin_of(url) in configured_origins():
        return None
    if url.scheme != "https" or url.userinfo:
        raise DownloadError(f"its link redirects to {excerpt(_origin_of(url))}, which is not plain HTTPS")
    try:
        addresses = await checked_addresses(url, partial(is_public_or_proxied, url.host))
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


def configured_origins() -> set[str]:
    """Return the sites that the user chose, which may be private and need no TLS."""
    entries = os.environ.get("COMFY_APPS_MODEL_HOSTS", "").split(",")
    entries += [HUGGING_FACE.mirror, CIVITAI.mirror]
    what = "a site in COMFY_APPS_MODEL_HOSTS, HF_ENDPOINT or CIVITAI_ENDPOINT"
    return {_origin_of(httpx.URL(base_url(entry, what))) for entry in entries if entry.strip()}
