"""The sites that models may come from, and the token that each may be sent."""

import os
import re
from dataclasses import dataclass

import httpx

from ...client.allowlist import base_url

_HUGGING_FACE, _CIVITAI = ("huggingface.co", "hf.co"), ("civitai.com", "civitai.red")
_OTHERS = ("modelscope.cn", "modelscope.ai", "github.com", "raw.githubusercontent.com")
ADVICE = "models come only by HTTPS from Hugging Face, Civitai, ModelScope, GitHub and COMFY_APPS_MODEL_HOSTS"


@dataclass(frozen=True)
class Link:
    url: str
    token_variable: str | None = None
    terms: str | None = None  # the page where a gated model's terms are accepted


def origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def chosen_origins() -> set[str]:
    """The user's own, which may be private and need no TLS."""
    listed = [*os.environ.get("COMFY_APPS_MODEL_HOSTS", "").split(","), os.environ.get("HF_ENDPOINT", "")]
    what = "a site in COMFY_APPS_MODEL_HOSTS or HF_ENDPOINT"
    return {origin_of(httpx.URL(base_url(item, what))) for item in listed if item.strip()}


def allowed(given: str) -> Link | None:
    try:
        url = httpx.URL(given).copy_with(fragment=None)
    except httpx.InvalidURL:
        return None
    site = url.host.removeprefix("www.") if url.scheme == "https" and url.port is None else None
    if url.userinfo:
        return None
    if site in _HUGGING_FACE:
        path, endpoint = url.raw_path.decode(), os.environ.get("HF_ENDPOINT", "").strip().rstrip("/")
        terms = f"https://huggingface.co{path.partition('/resolve/')[0]}"
        return Link((endpoint or "https://huggingface.co") + path, "HF_TOKEN", terms)
    if site in _CIVITAI:
        version = re.search(r"/api/download/models/([0-9]+)", url.path)
        return Link(
            str(url), "CIVITAI_API_TOKEN", f"https://{site}" + (f"/model-versions/{version[1]}" if version else "")
        )
    return Link(str(url)) if site in _OTHERS or origin_of(url) in chosen_origins() else None


def refusal(link: Link, status: int) -> str:
    if status not in (401, 403) or not link.token_variable:
        return f"the site answered with status {status}"
    then = "check" if os.environ.get(link.token_variable) else "set"
    return f"it is gated or private: sign in and accept its terms at {link.terms}, then {then} {link.token_variable}"
