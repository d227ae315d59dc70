"""The server's settings, from COMFY_APPS_* in the environment. Their docstrings go into docs/reference/settings.md."""

import difflib
import os
import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    Field,
    IPvAnyNetwork,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ..protocol.access import Access
from ..storage.database import urls
from ..storage.errors import SetupError

PREFIX = "COMFY_APPS_"
# These are the client's variables, which may well be set where a server runs.
CLIENT_VARIABLES = [
    PREFIX + name
    for name in (
        "REGISTRY",
        "CREATOR_KEY",
        "TOKEN",
        "TO_KEY",
        "TO_TOKEN",
        "REPORT_RUNS",
        "MCP_TOKEN",
        "MCP_CREDITS",
        "ALLOWED_HOSTS",
        "DEBUG",
        "MODEL_HOSTS",
        "MODEL_LOOKUP",
        "REMOTE_SETUP",
    )
]


class Rate(NamedTuple):
    """A Rate allows up to `burst` requests at once, and as many again every `seconds`."""

    burst: int
    seconds: int


def _parse_rate(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"([1-9]\d{0,8})/([1-9]\d{0,8})", value)
    if match is None:
        raise ValueError("it must be a count and a number of seconds, such as 60/3600")
    return Rate(burst=int(match[1]), seconds=int(match[2]))


def _parse_networks(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [ip_network(item.strip(), strict=False) for item in value.split(",") if item.strip()]


def _is_url(text: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError:
        return False
    if parts.scheme not in schemes or port == 0:
        return False
    needs_host = "http" in schemes  # a database can be at a Unix socket
    return bool(parts.netloc) or not needs_host


def _url(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        if not _is_url(value, schemes):  # the value is not repeated, since it may hold a password
            raise ValueError(f"it must be a URL such as {schemes[0]}://host:port")
        return value.rstrip("/")

    return AfterValidator(check)


def _parse_replica_urls(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [url for url in re.split(r"\s*,\s*(?=postgres)|\s+", value) if url]  # a password may hold a comma


def _check_replica_url(url: str) -> str:
    try:
        urls.connect_arguments(url)
    except SetupError as error:
        raise ValueError(str(error).replace(PREFIX + "DATABASE_URL", "a URL")) from None
    return url


def _default_data_dir() -> Path:
    if os.geteuid() == 0:  # Postgres runs unprivileged, and so cannot reach root's home
        return Path("/var/lib/comfy-apps")
    return platformdirs.user_data_path("comfy-apps") / "server"


_Rate = Annotated[Rate, NoDecode, BeforeValidator(_parse_rate)]
_WebUrl = Annotated[str, _url("https", "http")]
_DatabaseUrl = Annotated[str, _url("postgresql", "postgres", "postgresql+asyncpg")]
_ReplicaUrl = Annotated[_DatabaseUrl, AfterValidator(_check_replica_url)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    data_dir: Path = Field(default_factory=_default_data_dir)
    """The folder of the embedded database and the blobs.
    By default it is `comfy-apps/server` in the user's data folder, or `/var/lib/comfy-apps` for root.
    """
    postgres_bin: Path | None = None
    """The folder with Postgres's programs, if they are not on `PATH` or in a usual place."""
    database_url: _DatabaseUrl | None = Field(default=None, repr=False)
    """A Postgres 15 or later in UTF-8, as `postgresql://user:password@host/database`. Without it, one is embedded."""
    database_replica_urls: Annotated[list[_ReplicaUrl], NoDecode, BeforeValidator(_parse_replica_urls)] = Field(
        default=[], repr=False
    )
    """The URLs of the database's streaming replicas, with commas or spaces between them. They answer public reads."""
    database_pool_size: int = Field(default=16, ge=6, le=200)
    """The connections of each server process to the database, and to each replica, from 6 to 200."""

    s3_bucket: str | None = None
    """An existing bucket for the blobs. Without it, they are files in the data folder."""
    s3_prefix: str = ""
    """What is put before every key in the bucket."""
    s3_endpoint_url: _WebUrl | None = None
    """The address of an S3 service other than AWS."""
    s3_region: str = Field(default="us-east-1", pattern=r"^[A-Za-z0-9-]+$")
    """The bucket's region."""
    s3_access_key_id: str | None = None
    """The credential's id. Without it, boto3 looks in its own sources."""
    s3_secret_access_key: str | None = Field(default=None, repr=False)
    """The credential's secret."""
    s3_addressing_style: Literal["auto", "path", "virtual"] = "auto"
    """One of `auto`, `path` and `virtual`."""

    public_url: _WebUrl | None = None
    """The address in link previews, feeds and install commands. Without it, the request's host is used."""
    pages_dir: DirectoryPath | None = None
    """A folder of your own Markdown pages, such as `terms.md`, which are served at `/about/<name>`."""
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_parse_networks)] = []
    """The addresses or networks whose `X-Forwarded-For` is believed.
    Without it, all clients behind a proxy count as one address, for rate limits and for ranks.
    """
    access: Access = "open"
    """Who needs an access token: `open`, `publish` or `private`."""
    hold_new_creators: bool = False
    """Whether a creator's apps are held for review until a moderator has approved one of them."""
    admin_token: str | None = Field(default=None, repr=False)
    """A token that may moderate. While no token may, the moderators' routes answer 404."""
    address_key: str | None = Field(default=None, repr=False)
    """The key that IP addresses are hashed with, the same on every server.
    Without it, a random one is kept in the database.
    """
    read_only: bool = False
    """Whether writes get 503. Then scores do not age, rate limits do not apply and the schema is not migrated."""
    access_log: bool = True
    """Whether each request is logged."""

    rate_limits: bool = True
    """Whether the rates, the quota and the rules on which stars and runs count apply."""
    publish_limit: _Rate = Rate(60, 3600)
    """The rate of publishes."""
    creator_limit: _Rate = Rate(60, 86_400)
    """The rate of new creators on an open registry. Loopback is exempt."""
    star_limit: _Rate = Rate(300, 600)
    """The rate of stars and unstars."""
    run_limit: _Rate = Rate(600, 600)
    """The rate of reported runs."""
    report_limit: _Rate = Rate(30, 3600)
    """The rate of reports."""
    search_limit: _Rate = Rate(1200, 60)
    """The rate of uncached searches and filtered lists, graph pictures and workflow downloads."""
    manage_limit: _Rate = Rate(300, 600)
    """The rate of owners' requests."""
    quota_mb: int = Field(default=1024, ge=1)
    """The MiB that one creator may store, over all versions, thumbnails, samples and examples."""
    upload_seconds: float = Field(default=180, gt=0)
    """The time in which a publish's body must arrive."""
    helper_cpu_seconds: float = Field(default=10, ge=0.01, le=3600)
    """The CPU time that a worker may spend on one job, and again for each 2 MiB of its input."""
    helper_memory_mb: int = Field(default=768, ge=16, le=65_536)
    """The MiB of memory that a worker may take for one job."""

    @model_validator(mode="after")
    def _s3_is_whole(self) -> Self:
        if not self.s3_bucket and (self.s3_endpoint_url or self.s3_access_key_id):
            raise ValueError(f"{PREFIX}S3_BUCKET is required when other S3 settings are given")
        if bool(self.s3_access_key_id) != bool(self.s3_secret_access_key):
            raise ValueError(f"{PREFIX}S3_ACCESS_KEY_ID and {PREFIX}S3_SECRET_ACCESS_KEY must be given together")
        return self


_NAMES = [PREFIX + name.upper() for name in Settings.model_fields]


def cautions(settings: Settings) -> list[str]:
    """Return a warning for each thing that is set and has no effect."""
    known_names = _NAMES + CLIENT_VARIABLES
    warnings = []
    for name in sorted(os.environ):
        if name.upper() in known_names:
            continue
        # Under another prefix, such as COMFY_APP_, only a near miss counts.
        cutoff = 0 if name.upper().startswith(PREFIX) else 0.92
        nearest = difflib.get_close_matches(name.upper(), known_names, n=1, cutoff=cutoff)
        if nearest:
            warnings.append(f"{name} is not a setting, and is ignored: the nearest is {nearest[0]}.")
    for url in (settings.database_url or "", *settings.database_replica_urls):
        warnings += urls.cautions(url)
    return list(dict.fromkeys(warnings))


def load_settings(**overrides: Any) -> Settings:
    """Read the settings from the environment. An override that is None is ignored."""
    _refuse_dangerous_typos()
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        raise SetupError(_first_problem(error)) from None


def _refuse_dangerous_typos() -> None:
    for name, value in os.environ.items():
        # A mistyped S3 setting would silently send the blobs somewhere else.
        if name.startswith(PREFIX + "S3_") and name not in _NAMES:
            s3_names = ", ".join(known for known in _NAMES if "_S3_" in known)
            raise SetupError(f"{name} is not a setting: those for S3 are {s3_names}")
        # A mistyped name for the access setting would leave the registry open.
        is_unknown = name.upper().startswith("COMFY") and name.upper() not in _NAMES
        if is_unknown and value.lower() == "private":
            raise SetupError(f"{name} is not a setting: a private registry needs {PREFIX}ACCESS")


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    cause = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return cause
    variable = PREFIX + str(problem["loc"][0]).upper()
    return f"{variable} is not valid: {cause[0].lower()}{cause[1:]}"
