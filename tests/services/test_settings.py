import re
import ssl
from urllib.parse import parse_qsl, urlsplit

import pytest

from registry.services.context import connect
from registry.services.settings import CLIENT_VARIABLES, Settings, cautions
from registry.storage.database.urls import connect_arguments
from registry.storage.errors import SetupError
from tests.support.processes import comfy_apps
from tests.support.shared import ROOT

URL = "postgresql://ada:hunter2@127.0.0.1/apps?"


def test_a_misspelt_setting_is_named_with_the_nearest(new_database, tmp_path):
    env = {"COMFY_APPS_READONLY": "on", "COMFY_APP_ADMIN_TOKEN": "hunter2", "COMFY_APPS_DATABASE_URL": new_database()}
    assert comfy_apps("admin", "migrate", "--data-dir", tmp_path, env=env).stderr.splitlines() == [
        "Warning: COMFY_APPS_READONLY is not a setting, and is ignored: the nearest is COMFY_APPS_READ_ONLY.",
        "Warning: COMFY_APP_ADMIN_TOKEN is not a setting, and is ignored: the nearest is COMFY_APPS_ADMIN_TOKEN.",
    ]


def test_no_documented_variable_is_a_mistake(monkeypatch):
    settings, names = Settings(), set(re.findall(r"COMFY\w+", (ROOT / "docs/reference/settings.md").read_text()))
    assert names > set(CLIENT_VARIABLES)
    for name in names - {"COMFY_APPS_"} | {"COMFY_APP_REGISTRY_PORT"}:  # Kubernetes sets the last
        monkeypatch.setenv(name, "1")
    assert cautions(settings) == []


@pytest.mark.anyio
async def test_a_url_written_for_libpq_connects(new_database, tmp_path):
    url = new_database()
    for options in (
        "connect_timeout=10&keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3",
        "gssencmode=disable&sslcompression=0&application_name=registry&options=-c%20jit%3Doff",
        "sslrootcert=system&sslmode=verify-full&target_session_attrs=read-write",
        "ssl=require",
    ):
        async with connect(Settings(database_url=f"{url}&{options}", data_dir=tmp_path), create=False) as registry:
            assert registry.db.connections_in_use() == 0


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ("ssl=require", "require"),
        ("ssl=true&sslmode=prefer", "require"),
        ("sslmode=verify-full&ssl=true", "verify-full"),
        ("ssl=false&sslmode=verify-ca", "verify-ca"),
        ("requiressl=1", "require"),
    ],
)
def test_the_strictest_tls_option_counts(options, mode):
    assert parse_qsl(urlsplit(connect_arguments(URL + options)["dsn"]).query) == [("sslmode", mode)]


def test_no_protection_is_dropped_silently():
    context = connect_arguments(URL + "sslrootcert=system&sslmode=require")["ssl"]
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    for options in ("gssencmode=require", "require_auth=gss", "ssl=maybe", "sslrootcert=system&sslmode=disable"):
        with pytest.raises(SetupError, match=options.partition("=")[0]) as refusal:
            connect_arguments(URL + options)
        assert "hunter2" not in str(refusal.value)
    [caution] = cautions(Settings(database_url=URL + "sslmode=require&channel_binding=require"))
    assert "channel_binding" in caution
