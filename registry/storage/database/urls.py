"""Turns a URL written for libpq into asyncpg's arguments. asyncpg sends on as a setting what it does not know."""

import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from ..errors import SetupError

_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_SWITCHES = {"true": "require", "on": "require", "1": "require", "false": "disable", "off": "disable", "0": "disable"}
# These options tune a client, and protect nothing.
_WITHOUT_EFFECT = {
    "connection_limit",
    "fallback_application_name",
    "gssdelegation",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "pool_timeout",
    "prepared_statement_cache_size",
    "sslcompression",
    "sslsni",
    "statement_cache_size",
}
# These are protections that asyncpg lacks, with the values that do not insist on them.
_LACKING = {
    "gssencmode": ("disable", "prefer"),
    "sslcertmode": ("allow",),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
    "hostaddr": (),
}


def connect_arguments(url: str) -> dict[str, Any]:
    """Return asyncpg's arguments for a URL. One that asks for a protection that asyncpg lacks is refused."""
    parts = urlsplit(url)
    query = {name: value for name, value in parse_qsl(parts.query) if name not in _WITHOUT_EFFECT}
    query.pop("channel_binding", None)  # see `cautions`
    for name, harmless in _LACKING.items():
        if name in query and query.pop(name) not in harmless:
            raise _wrong(f"has a value of {name} that this server cannot honour: take it out")
    arguments: dict[str, Any] = {}
    timeout = _seconds(query.pop("connect_timeout", "0"))
    if timeout:
        arguments["timeout"] = timeout
    mode = _pop_strictest_mode(query)
    if mode:
        query["sslmode"] = mode
    if query.get("sslrootcert") == "system":
        if mode == "disable":
            raise _wrong("turns TLS off, and yet has sslrootcert=system")
        arguments["ssl"] = _trusting_the_system(query)
    return {"dsn": f"postgresql://{parts.netloc}{parts.path}?{urlencode(query)}", **arguments}


def location(url: str) -> str:
    """Return the server and database that a URL names, without its credentials."""
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query))
    server = parts.netloc.rpartition("@")[2] or f"{query.get('host', '')}:{query.get('port', 5432)}"
    return server + parts.path


def cautions(url: str) -> list[str]:
    """Warn of `channel_binding`. Hosted databases put it into their URLs, so it is no reason to refuse one."""
    query = dict(parse_qsl(urlsplit(url).query))
    verified = query.get("sslmode") == "verify-full" or query.get("sslrootcert") == "system"
    if query.get("channel_binding") == "require" and not verified:
        return ["The database URL's channel_binding is not honoured: add sslrootcert=system to verify the server."]
    return []


def _pop_strictest_mode(query: dict[str, str]) -> str | None:
    """Take the three ways of asking for TLS out of a query, and return the strictest of their modes."""
    modes = []
    for name in ("sslmode", "ssl"):
        if name not in query:
            continue
        value = query.pop(name).lower()
        mode = _SWITCHES.get(value, value.replace("_", "-"))
        if mode not in _MODES:
            raise _wrong(f"has an sslmode or ssl that is none of {', '.join(_MODES)}")
        modes.append(mode)
    if query.pop("requiressl", "0") == "1":
        modes.append("require")
    return max(modes, key=_MODES.index, default=None)


def _trusting_the_system(query: dict[str, str]) -> ssl.SSLContext:
    """Return a context that always checks the host's name, since anyone can get a public authority's certificate."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["postgresql"])
    try:
        if "sslcert" in query:
            context.load_cert_chain(query["sslcert"], query.get("sslkey"), query.get("sslpassword", ""))
        if "sslcrl" in query:
            context.load_verify_locations(query["sslcrl"])
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    except OSError as error:
        raise _wrong(f"names an sslcert, sslkey or sslcrl that cannot be loaded: {error}") from None
    if query.get("ssl_min_protocol_version", "").lower() == "tlsv1.3":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    return context


def _seconds(text: str) -> int:
    try:
        return max(int(text), 0)
    except ValueError:
        raise _wrong("has a connect_timeout that is no whole number of seconds") from None


def _wrong(fault: str) -> SetupError:
    return SetupError(f"COMFY_APPS_DATABASE_URL {fault}")
