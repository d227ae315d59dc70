"""Recognises a credential in one string. Every repetition is bounded or anchored, so time is linear."""

import re

from ..needs.model_files import MODEL_SUFFIX

_PROVIDERS = {
    "an OpenAI-style key": r"sk-[\w-]{20,256}",
    "a Stripe or ElevenLabs key": r"[sr]k_(?:live_|test_)?[A-Za-z0-9]{24,128}",
    "a Hugging Face token": r"hf_[A-Za-z0-9]{30,64}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,128}|github_pat_\w{40,256}",
    "a GitLab token": r"glpat-[\w-]{20,128}",
    "an AWS access key": r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9+/])",
    "a Google key": r"AIza[\w-]{35}(?![A-Za-z0-9+/])|ya29\.[\w-]{30,256}",
    "a Replicate token": r"r8_[A-Za-z0-9]{30,64}",
    "a Groq key": r"gsk_[A-Za-z0-9]{40,64}",
    "an xAI key": r"xai-[A-Za-z0-9]{40,128}",
    "a Perplexity key": r"pplx-[A-Za-z0-9]{40,64}",
    "an NVIDIA key": r"nvapi-[\w-]{40,128}",
    "a RunPod key": r"rpa_[A-Za-z0-9]{30,64}",
    "a Comfy key": r"comfyui-[0-9a-f]{48,128}",
    "a fal key": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}:[0-9a-f]{32}(?!\w)",
    "a Slack token": r"xox[abeprs]-[A-Za-z0-9-]{20,256}|hooks\.slack\.com/services/[\w/]{30,128}",
    "a Discord webhook": r"discord(?:app)?\.com/api/webhooks/\d{10,24}/[\w-]{40,128}",
    "a Telegram bot token": r"(?:bot)?\d{8,12}:AA[\w-]{30,40}",
    "a JSON web token": r"(?<![_-])eyJ[\w-]{10,1024}+\.eyJ[\w-]{10,8192}+\.[\w-]{16,256}",
}
_KINDS = list(_PROVIDERS)
# A token starts a word, or follows a URL escape such as %20.
_TOKEN = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2}))(?:" + "|".join(f"({shape})" for shape in _PROVIDERS.values()) + ")",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# Megabytes of base64 hold anything by chance.
_BLOB = re.compile(r"(?<![\w+/.-])[\w+/-]{1024,}+", re.ASCII)

_SECRET_NAME = (
    r"(?:api|access|secret|private|auth|license|subscription|client|app)[ _-]?key"
    r"|token|secret|passw(?:or)?d|credentials?|authorization"
)
_SECRET_FIELD = re.compile(rf"(?:{_SECRET_NAME}|[_-]key|^key|^auth)[ _-]?\d?$", re.IGNORECASE)
_PASSWORD_FIELD = re.compile(r"passw(?:or)?d$", re.IGNORECASE)
_IN_TEXT = re.compile(
    rf"(?:(?:{_SECRET_NAME})\\?[\"']?[ ]{{0,3}}[:=][ ]{{0,3}}\\?[\"']?|[?&](?:key|auth|sig|[\w-]{{0,12}}signature)="
    r"|bearer )([\w.+/%~-]{16,512})",
    re.IGNORECASE | re.ASCII,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{1,64}:([^\s/@]{4,256})@")
_PLACEHOLDER = re.compile(
    r"your|here\b|example|placeholder|changeme|redacted|insert|replace|x{6}|\*{3}|\.{3}|^[<{$%\[]"
    r"|^(?:pass(?:word)?|secret|none|null)$",
    re.IGNORECASE,
)
_RUN = re.compile(r"[A-Za-z0-9]{10,}")


def credential_in(text: str, field: str) -> str | None:
    """What kind of credential `text`, the value of `field`, holds."""
    if len(text) < 6:
        return None
    if len(text) <= 512 and _is_secret_value(field[-40:], text.strip()):
        return "a credential"
    if len(text) < 12:
        return None
    text = _BLOB.sub(" ", text)
    for token in _TOKEN.finditer(text):
        if token.lastindex and _is_token(token[0]):
            return _KINDS[token.lastindex - 1]
    if _PRIVATE_KEY.search(text):
        return "a private key"
    if any(_looks_random(found[1]) for found in _IN_TEXT.finditer(text)):
        return "a credential"
    if any(not _PLACEHOLDER.search(found[1]) for found in _URL_PASSWORD.finditer(text)):
        return "a password in a URL"
    return None


def _is_secret_value(field: str, value: str) -> bool:
    if _PASSWORD_FIELD.search(field):
        return len(value) >= 6 and " " not in value and not _PLACEHOLDER.search(value)
    return bool(_SECRET_FIELD.search(field)) and "://" not in value and _looks_random(value)


def _is_token(token: str) -> bool:
    """A provider's prefix is strong evidence; only words after it, or a stand-in, clear it."""
    stand_in = re.search(r"x{8}|X{8}|EXAMPLE|(?i:your[_-]?(?:api|key|token|open|secret))", token)
    words = re.fullmatch(r"(?:(?:[a-z]{1,14}|[A-Z][a-z]{1,13}|[A-Z]{1,8}|v?\d{1,8})(?:[_-]|$))++", token)
    return not stand_in and not words


def _looks_random(value: str) -> bool:
    if len(value) < 16 or " " in value or _PLACEHOLDER.search(value) or MODEL_SUFFIX.search(value):
        return False
    return any(_is_mixed(run) for run in _RUN.findall(value))


def _is_mixed(run: str) -> bool:
    """Letters with digits inside, or more changes of case than words have."""
    return bool(re.search(r"\d[A-Za-z]", run)) or 5 * len(re.findall(r"[a-z][A-Z]", run)) > len(run)
