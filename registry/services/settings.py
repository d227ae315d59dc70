"""The server's settings, from COMFY_APPS_* in the environment. docs/settings.md describes each."""

import difflib
import os
import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyNetwork, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ..protocol.access import Access
from ..storage.database import urls
from ..storage.errors import SetupError

PREFIX = "COMFY_APPS_"
# The client's own, which may well be set where a server runs.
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
        "REMOTE_SETUP",
    )
]


class Rate(NamedTuple):
    """Up to `burst` at once, and as many again every `seconds`."""

    burst: int
    seconds: int


def _rate(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (parts := re.fullmatch(r"([1-9]\d{0,8})/([1-9]\d{0,8})", value)):
        raise ValueError("it must be a count and a number of seconds, such as 60/3600")
    return Rate(int(parts[1]), int(parts[2]))


def _networks(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [ip_network(item.strip(), strict=False) for item in value.split(",") if item.strip()]


def _url(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        try:
            parts = urlsplit(value)
            valid = parts.scheme in schemes and parts.port != 0 and (parts.netloc or "http" not in schemes)
        except ValueError:
            valid = False
        if not valid:  # the value is not repeated, since it may hold a password
            raise ValueError(f"it must be a URL such as {schemes[0]}://host:port")
        return value.rstrip("/")

    return AfterValidator(check)


def _default_data_dir() -> Path:
    # Postgres runs unprivileged, and so cannot reach root's home.
    return Path("/var/lib/comfy-apps") if os.geteuid() == 0 else platformdirs.user_data_path("comfy-apps") / "server"


_Rate = Annotated[Rate, NoDecode, BeforeValidator(_rate)]
_WebUrl = Annotated[str, _url("https", "http")]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=_default_data_dir)
    postgres_bin: Path | None = None
    database_url: Annotated[str, _url("postgresql", "postgres", "postgresql+asyncpg")] | None = Field(
        default=None, repr=False
    )
    database_pool_size: int = Field(default=16, ge=6, le=200)

    s3_bucket: str | None = None
    s3_prefix: str = ""
    s3_endpoint_url: _WebUrl | None = None
    s3_region: str = Field(default="us-east-1", pattern=r"^[A-Za-z0-9-]+$")
    s3_access_key_id: str | None = None
    s3_secret_access_key: str | None = Field(default=None, repr=False)
    s3_addressing_style: Literal["auto", "path", "virtual"] = "auto"

    public_url: _WebUrl | None = None
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_networks)] = []
    access: Access = "open"
    admin_token: str | None = Field(default=None, repr=False)
    address_key: str | None = Field(default=None, repr=False)
    read_only: bool = False
    access_log: bool = True

    rate_limits: bool = True
    publish_limit: _Rate = Rate(60, 3600)
    star_limit: _Rate = Rate(300, 600)
    run_limit: _Rate = Rate(600, 600)
    report_limit: _Rate = Rate(30, 3600)
    search_limit: _Rate = Rate(1200, 60)
    manage_limit: _Rate = Rate(300, 600)
    quota_mb: int = Field(default=1024, ge=1)
    upload_seconds: float = Field(default=180, gt=0)
    helper_cpu_seconds: float = Field(default=10, ge=0.01, le=3600)
    helper_memory_mb: int = Field(default=768, ge=16, le=65_536)

    @model_validator(mode="after")
    def _s3_is_whole(self) -> Self:
        if not self.s3_bucket and (self.s3_endpoint_url or self.s3_access_key_id):
            raise ValueError(f"{PREFIX}S3_BUCKET is required when other S3 settings are given")
        if bool(self.s3_access_key_id) != bool(self.s3_secret_access_key):
            raise ValueError(f"{PREFIX}S3_ACCESS_KEY_ID and {PREFIX}S3_SECRET_ACCESS_KEY must be given together")
        return self


_NAMES = [PREFIX + name.upper() for name in Settings.model_fields]


def cautions(settings: Settings) -> list[str]:
    """What is set and has no effect."""
    known, found = _NAMES + CLIENT_VARIABLES, []
    for name in sorted(name for name in os.environ if name.upper() not in known):
        # Under another prefix, such as COMFY_APP_, only a near miss counts.
        cutoff = 0 if name.upper().startswith(PREFIX) else 0.92
        for nearest in difflib.get_close_matches(name.upper(), known, 1, cutoff):
            found.append(f"{name} is not a setting, and is ignored: the nearest is {nearest}.")
    return found + urls.cautions(settings.database_url or "")


def load_settings(**overrides: Any) -> Settings:
    # A mistyped S3 setting would silently send the blobs somewhere else.
    for name in os.environ:
        if name.startswith(PREFIX + "S3_") and name not in _NAMES:
            known = ", ".join(known for known in _NAMES if "_S3_" in known)
            raise SetupError(f"{name} is not a setting: those for S3 are {known}")
        # And a mistyped name of this one would leave the registry open.
        if name.upper() not in _NAMES and name.upper().startswith("COMFY") and os.environ[name].lower() == "private":
            raise SetupError(f"{name} is not a setting: a private registry needs {PREFIX}ACCESS")
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["loc"]:
            cause = f"{PREFIX}{str(problem['loc'][0]).upper()} is not valid: {cause[0].lower()}{cause[1:]}"
        raise SetupError(cause) from None
