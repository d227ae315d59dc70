"""Judges whether the name of a field or a variable says that its value is a credential."""

import re
from functools import lru_cache
from typing import Literal

# A password can be any word. A key looks random. A `key` of no known sort could as well be a dictionary's.
Kind = Literal["password", "key", "bare key"]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[а-яёА-ЯЁ]+|密码|密钥|秘钥|令牌|パスワード")
_PASSWORDS = {"password", "passwd", "pwd", "passphrase", "пароль", "密码", "パスワード"}
_KEYS = {"apikey", "apikeys", "apitoken", "accesskey", "secretkey", "appkey", "appsecret", "authtoken", "accesstoken"}
_KEYS |= {"token", "secret", "secrets", "credential", "credentials", "authorization", "auth", "bearer", "pass", "jwt"}
_KEYS |= {"cookie", "cookies", "sessionid", "sessdata", "ключ", "токен", "密钥", "秘钥", "令牌"}
_KEYS_THAT_UNLOCK = {"api", "access", "secret", "private", "auth", "license", "licence", "subscription", "client"}
_KEYS_THAT_UNLOCK |= {"app", "account", "master", "consumer", "encryption", "signing", "service", "shared"}
_KEYS_THAT_LOOK_UP = {"cache", "object", "s", "file", "sort", "primary", "foreign", "idempotency", "hash", "lookup"}
_KEYS_THAT_LOOK_UP |= {"state", "storage", "blob", "public", "image", "video", "dict", "json", "metadata", "unique"}
_KEYS_THAT_LOOK_UP |= {"partition", "node", "row", "asset", "output", "input", "job", "task", "group", "preset"}
# After such a word, these say that the field is about the credential, and does not hold it.
_ABOUT = {"name", "file", "filename", "path", "dir", "env", "var", "variable", "url", "id", "ids", "type", "mode"}
_ABOUT |= {"count", "length", "hash", "prefix", "source", "hint", "label", "field", "normalization", "limit"}
_SWITCHES = {"show", "use", "hide", "has", "require", "enable", "remember", "save", "mask", "ask", "generate"}
_PLAINLY = re.compile(
    r"(?:api|access|secret|licen[cs]e|auth)[ _-]?(?:key|token)|(?:token|password|credential)s?\W*$"
    r"|密[码钥]|пароль|токен",
    re.IGNORECASE,
)
# Such a token is a word of a prompt, as the one that calls up a LoRA is.
_OF_A_PROMPT = (
    "trigger|activation|lora|embedding|concept|subject|character|style|class|instance|identifier|placeholder|rare"
    "|prompt|text|positive|negative|special|start|stop|end|pad|mask|separator|bos|eos"
)
_PROMPT_TOKEN = re.compile(
    rf"(?<![a-z])(?:{_OF_A_PROMPT})[ _-]?tokens?"
    r"|(?:триггер\w*|触发词?)[ _-]?(?:токен|token)|токен[ -](?:триггер|стил|lora)",
    re.IGNORECASE,
)


def kind_of(name: str) -> Kind | None:
    return _kind_of(name[-80:])


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> Kind | None:
    words = [word.lower() for word in _WORD.findall(name)]
    if words and words[0] in _SWITCHES:
        return None
    for position in reversed(range(len(words))):
        word = words[position]
        before = words[position - 1] if position else ""
        after = words[position + 1 :]
        if _ABOUT.intersection(after):
            return None
        if word in _PASSWORDS or word.endswith("password"):
            return "password" if len(after) < 2 else "key"
        if word in _KEYS or word.endswith(("apikey", "token", "secret")):
            return "key"
        if word in ("key", "keys") and before in _KEYS_THAT_UNLOCK:
            return "key"
        if word == "key" and not after:
            return _kind_of_key(before)
    return None


def _kind_of_key(word_before: str) -> Kind | None:
    if not word_before:
        return "bare key"
    if word_before in _KEYS_THAT_LOOK_UP:
        return None
    return "key"


def kind_of_title(title: str) -> Kind | None:
    """Titles are prose, such as "Second pass" or "Secret garden", so they must say it in so many words."""
    return _kind_of_title(title[-80:])


@lru_cache(maxsize=4096)
def _kind_of_title(title: str) -> Kind | None:
    rest = _PROMPT_TOKEN.sub("", title)
    return kind_of(title) if _PLAINLY.search(rest) else None


def names_a_sort_of_key(word: str) -> bool:
    return word.lower() in _KEYS_THAT_UNLOCK
