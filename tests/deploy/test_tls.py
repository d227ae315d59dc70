"""The database URL's TLS options, against a real Postgres on a loopback address of its own."""

import os
import subprocess

import pytest

from registry.storage.database.connections import Database, scalar
from registry.storage.database.embedded import embedded_postgres
from registry.storage.errors import Unavailable

pytestmark = [pytest.mark.deploy, pytest.mark.anyio]


async def is_encrypted(url):
    database = Database(url, 1, None)
    try:
        async with database.autocommit() as connection:
            return await scalar(connection, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
    finally:
        await database.close()


async def test_tls_is_used_and_verified_as_the_url_asks(open_folder, monkeypatch):
    named, unnamed = (f"127.{n}.{os.getpid() >> 8 & 255}.{os.getpid() & 255}" for n in (77, 78))
    certificate, key = open_folder / "certificate", open_folder / "key"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-days", "1"]
    request += ["-addext", f"subjectAltName=IP:{named}", "-out", certificate, "-keyout", key]
    subprocess.run(request, check=True, capture_output=True)
    with embedded_postgres(data := open_folder / "data", fsync="off"):
        os.chown(key, (data / "postgres").stat().st_uid, -1)
    (data / "postgres/pg_hba.conf").write_text("local all all trust\nhost all all 127.0.0.0/8 trust\n")
    tls = {"ssl": "on", "ssl_cert_file": str(certificate), "ssl_key_file": str(key)}
    with embedded_postgres(data, listen_addresses=f"{named},{unnamed}", fsync="off", **tls):
        url = f"postgresql://registry@{named}:5432/postgres?connect_timeout=30&keepalives=1&gssencmode=prefer&"
        assert [await is_encrypted(url + option) for option in ("ssl=require", "ssl=false")] == [True, False]
        with pytest.raises(Unavailable) as refusal:
            await is_encrypted(url + "sslrootcert=system")
        assert "certificate verify failed" in refusal.value.detail

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert await is_encrypted(url + "sslrootcert=system")
        with pytest.raises(Unavailable) as refusal:
            await is_encrypted(url.replace(named, unnamed) + "sslrootcert=system&sslmode=require")
        assert "mismatch" in refusal.value.detail
