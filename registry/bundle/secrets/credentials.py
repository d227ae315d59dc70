"""Recognises a credential in one string. Every repetition is bounded or anchored, so time is linear."""

import base64
import re

from . import names
from .values import is_password, looks_random

_PROVIDERS = {
    "an OpenAI-style key": r"sk-[\w-]{20,256}",
    "a Stripe or ElevenLabs key": r"[sr]k_(?:live_|test_)?[A-Za-z0-9]{24,128}",
    "a registry's access token": r"cmfy_[0-9a-f]{40}",
    "a Hugging Face token": r"hf_[A-Za-z0-9]{30,64}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,128}|github_pat_\w{40,256}",
    "a GitLab token": r"gl(?:pat|ptt)-[\w-]{20,128}",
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
_SHORTEST_BLOB = 1024
_BLOB = re.compile(rf"(?<![\w+/.-])[\w+/-]{{{_SHORTEST_BLOB},}}+", re.ASCII)
_SHORTEST_TOKEN = 20  # and no provider's has a space in it
_VISIBLE_AS_X = bytes(ord("x") if ord("!") <= byte <= ord("~") else ord(" ") for byte in range(256))
# A name is joined to its value by one of these, or is a flag. So is a login to its password.
_JOINTS = (":", "=", "：", "]", "--")

# A name's telling end, then what follows it: `=`, `:` or, after a command's flag, a space; and the value.
_ASSIGNED = re.compile(
    r"(?P<end>(?:key|token|secret|pass|pwd|cookie|auth|credential|sig|密码|密钥|秘钥|令牌|пароль|ключ|токен)[\w-]{0,24}+)"
    r"(?P<joint>\\{0,3}[\"']?\]?[ ]{0,3}(?:[:=：]|(?<=[ ]))[ ]{0,3})(?P<quote>\\{0,3}[\"'])?"
    r"(?:(?:bearer|token|key|client-id) )?(?=(?P<value>[^\s\"'\\,;&=]{6,256}+))",
    re.IGNORECASE,
)
# Read from a name's end: the rest of it, a URL's `?` or `&`, and the word before.
_BACKWARDS = re.compile(r"(?P<start>[A-Za-z0-9_-]*)(?P<lead>[?&]?)(?: (?P<word>[A-Za-z]+))?")
_SIGNING_PARAMETER = re.compile(r"key|auth|sig|[\w-]*signature", re.IGNORECASE)
# Without quotes, a word is as likely prose, and a call or a dotted name is code.
_PROSE_OR_CODE = re.compile(r"[^\W\d]+\W?|[\w.]+[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+\)?")
_BEARER = re.compile(r"bearer ([\w.+/%~-]{16,512})", re.IGNORECASE | re.ASCII)
_BASIC = re.compile(r"basic ([A-Za-z0-9+/]{8,512}+)", re.IGNORECASE)
_COOKIE = re.compile(r"cookie\\?[\"']?: ?([^\n]{16,1024})", re.IGNORECASE)
_LOGIN = re.compile(r"://[^\s/:@]{0,64}+:([^\s/@]{4,256}+)@|(?:^| )(?:-u|--user) [^\s:]{1,64}+:([^\s\"']{4,256})")
_STAND_IN = re.compile(r"x{8}|X{8}|EXAMPLE|(?i:your[_-]?(?:api|key|token|open|secret))")
# Such as "anime", "SDXL", "v2", "fp16" and "14b".
_WORDS = re.compile(
    r"(?:(?:[a-z]{1,14}|[A-Z][a-z]{1,13}|[A-Z]{1,8}|[A-Za-z]{0,6}\d{1,8}|\d{1,4}[A-Za-z]{1,3})(?:[_-]|$))++"
)
_MODEL_ENDING = re.compile(r"\.(?:safetensors|ckpt|pth?|gguf)\b")
_LONGEST_VALUE = 4096


def credential_in(text: str, field: str) -> str | None:
    """Return, in words, the kind of credential that `text` holds. `field` is the name that it goes by."""
    if len(text) < 6:
        return None
    if is_credential(text, names.kind_of(field)):
        return "a credential"
    if len(text) < 12:
        return None
    # The patterns are slow on prose, so each is tried only on a text that has what it cannot do without.
    if len(text) >= _SHORTEST_BLOB:
        text = _BLOB.sub(" ", text)
    provider = _provider_token_in(text)
    if provider:
        return provider
    if _PRIVATE_KEY.search(text):
        return "a private key"
    if _has_a_header(text):
        return "a credential"
    if not any(map(text.__contains__, _JOINTS)):
        return None
    if any(map(_assigns_a_credential, _ASSIGNED.finditer(text))):
        return "a credential"
    if any(is_password(login[1] or login[2], shortest=4) for login in _LOGIN.finditer(text)):
        return "a password in a URL or a command"
    return None


def is_credential(value: str, kind: names.Kind | None) -> bool:
    """Judge a value under a name of this kind. It may be one of several, or have a remark after it."""
    if kind is None:
        return False
    value = _BLOB.sub(" ", value[:_LONGEST_VALUE])
    if kind == "password" and is_password(value.partition(" #")[0].strip()):
        return True
    return any(map(looks_random, re.split(r"[\s,;\"'=]+", value)))


def _provider_token_in(text: str) -> str | None:
    """A provider's prefix is strong evidence. Only a stand-in, plain words or a model's ending clear it."""
    if not _has_a_long_word(text):
        return None
    for token in _TOKEN.finditer(text):
        if _STAND_IN.search(token[0]) or _WORDS.fullmatch(token[0]) or _MODEL_ENDING.match(text, token.end()):
            continue
        if token.lastindex:
            return _KINDS[token.lastindex - 1]
    return None


def _has_a_long_word(text: str) -> bool:
    """Say whether enough visible ASCII stands together for a token. A pattern is much slower at this."""
    return b"x" * _SHORTEST_TOKEN in text.encode(errors="replace").translate(_VISIBLE_AS_X)


def _assigns_a_credential(assignment: re.Match[str]) -> bool:
    value = assignment["value"]
    if len(value) < 16 and names.kind_of(assignment["end"]) != "password":
        return False

    preceding = assignment.string[max(assignment.start() - 48, 0) : assignment.start()]
    before = _BACKWARDS.match(preceding[::-1])
    assert before is not None  # it can be empty
    name = before["start"][::-1] + assignment["end"]
    previous_word = (before["word"] or "")[::-1]
    is_flag = name.startswith("--")
    is_joined_by_a_space = not assignment["joint"].strip(" \\\"'")
    if is_joined_by_a_space and not is_flag:
        return False
    if before["lead"] and _SIGNING_PARAMETER.fullmatch(name):
        return looks_random(value)

    kind = names.kind_of(name)
    if kind is None:
        return False
    if kind == "bare key":
        return (is_flag or names.names_a_sort_of_key(previous_word)) and looks_random(value)
    is_literal = assignment["quote"] or not _PROSE_OR_CODE.fullmatch(value)
    if kind == "password" and is_literal and is_password(value):
        return True
    return looks_random(value)


def _has_a_header(text: str) -> bool:
    folded = text.casefold()
    if "bearer" not in folded and "coo" not in folded and "bas" not in folded:  # up to any "i", which folds in odd ways
        return False
    if any(looks_random(bearer[1]) for bearer in _BEARER.finditer(text)):
        return True
    if any("=" in cookie[1] and is_credential(cookie[1], "key") for cookie in _COOKIE.finditer(text)):
        return True
    return any(_is_a_login(basic[1]) for basic in _BASIC.finditer(text))


def _is_a_login(encoded: str) -> bool:
    try:
        user, colon, password = base64.b64decode(encoded + "==").decode("ascii").partition(":")
    except ValueError:
        return False
    if not colon or not (user + password).isprintable():
        return False
    return is_password(password, shortest=4) or looks_random(user)
