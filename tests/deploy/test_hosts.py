"""What a hosted database brings along: a pooler, and roles that its public API acts as."""

import asyncio
import os
import uuid
from urllib.parse import parse_qs, urlsplit

import pytest

from registry.services.context import open_registry
from registry.services.settings import Settings
from registry.storage.errors import SetupError
from tests.support.processes import free_port, running
from tests.support.site import sql, wait_until

pytestmark = pytest.mark.deploy


def open_once(url, folder):
    async def run():
        async with open_registry(Settings(database_url=url, data_dir=folder)):
            pass

    asyncio.run(run())


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_pgbouncer_works_or_is_refused_in_a_sentence(mode, new_database, open_folder, start):
    direct = urlsplit(new_database())
    port = free_port()
    socket_folder = parse_qs(direct.query)["host"][0]
    (config := open_folder / "pgbouncer.ini").write_text(
        f"[databases]\napps = host={socket_folder} dbname={direct.path[1:]} user={direct.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        f"pool_mode = {mode}\n"
    )
    config.chmod(0o644)
    as_its_owner = {"user": os.stat(socket_folder).st_uid} if os.geteuid() == 0 else {}  # noqa: PTH116
    url = f"postgresql://{direct.username}@127.0.0.1:{port}/apps"
    with running(["pgbouncer", config], log := open_folder / "log", **as_its_owner):
        wait_until(lambda: "process up" in log.read_text())
        version = tuple(map(int, log.read_text().partition("process up: PgBouncer ")[2].split(".")[:2]))
        if mode == "session" or version >= (1, 24):  # from then on, it keeps prepared statements by default
            assert start(database_url=url).publish()["ok"]
            return
        for _ in range(2):  # the second time, the pooler's sessions hold the first's statements
            with pytest.raises(SetupError, match=r"pooler in transaction mode.*session mode"):
                open_once(url, open_folder)


@pytest.mark.parametrize("granted", ["by default", "under an earlier release"])
def test_the_roles_of_supabases_api_can_use_none_of_our_tables(granted, new_database, tmp_path):
    url = new_database(migrated=granted != "by default")
    roles = ["anon", "authenticated", "service_role"]
    for role in set(roles) - {name for (name,) in sql(url, "SELECT rolname FROM pg_roles")}:
        sql(url, f"CREATE ROLE {role}")
    for kind in ("TABLES", "SEQUENCES"):
        sql(url, f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO {', '.join(roles)}")
        sql(url, f"GRANT ALL ON ALL {kind} IN SCHEMA public TO {', '.join(roles)}")
    sql(url, f"CREATE TABLE {(theirs := f'theirs_{uuid.uuid4().hex}')} (name text)")

    open_once(url, tmp_path)
    for role in roles:
        usable = f"""SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'S')
            AND has_table_privilege('{role}', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')"""
        assert sql(url, usable) == [(theirs,)]
