"""Two server processes on a real primary and a real hot standby, while the standby fails in each way that it can."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from registry.services.context import Registry
from registry.services.settings import Settings, load_settings
from registry.storage.database import replicas
from registry.storage.database.connections import scalar
from registry.storage.database.embedded import embedded_postgres
from registry.storage.errors import SetupError
from tests.support import tiers
from tests.support.builders import ADA
from tests.support.processes import reachable_folder
from tests.support.site import ADMIN, ADMIN_TOKEN, bearer, serving, sql, wait_until

pytestmark = pytest.mark.faults
SMALL = {"fsync": "off", "shared_buffers": "16MB"}


@pytest.fixture(scope="module")
def cluster():
    with reachable_folder() as folder, ExitStack() as stack:
        primary = stack.enter_context(embedded_postgres(folder / "primary", **SMALL))
        standby = stack.enter_context(tiers.standby(primary, folder / "standby", **SMALL))

        def server(*replica_urls):
            given = {"rate_limits": False, "admin_token": ADMIN_TOKEN, "access_log": False, "data_dir": folder / "data"}
            return serving(Settings(database_url=primary, database_replica_urls=replica_urls, **given))

        writer, reader = stack.enter_context(server(standby)), stack.enter_context(server(standby))
        yield SimpleNamespace(
            folder=folder, primary=primary, standby=standby, server=server, writer=writer, reader=reader
        )


@pytest.fixture
def pair(cluster):
    """The two servers, once both read the standby."""
    wait_until(lambda: reads_standby(cluster.writer) and reads_standby(cluster.reader))
    return cluster.writer, cluster.reader


def reads_standby(site):
    return site.call(Registry.read, scalar, "SELECT pg_is_in_recovery()")


def take_down(site, app):
    site.ok(f"/v1/admin/apps/{app['id']}/takedown", {"reason": "why"}, headers=ADMIN)


def status(site, app):
    return site.get(f"/v1/apps/{app['id']}/versions").status_code


@contextmanager
def setting(url, name, value):
    [(before,)] = sql(url, f"SHOW {name}")

    def change(to):
        sql(url, f"ALTER SYSTEM SET {name} = $${to}$$")
        sql(url, "SELECT pg_reload_conf()")

    change(value)
    try:
        yield
    finally:
        change(before)


@contextmanager
def paused(cluster):
    sql(cluster.standby, "SELECT pg_wal_replay_pause()")
    wait_until(lambda: sql(cluster.standby, "SELECT pg_get_wal_replay_pause_state()") == [("paused",)])
    try:
        yield
    finally:
        sql(cluster.standby, "SELECT pg_wal_replay_resume()")


@contextmanager
def cut_off(cluster):
    with setting(cluster.standby, "primary_conninfo", ""):
        wait_until(lambda: not sql(cluster.standby, "SELECT FROM pg_stat_wal_receiver"))
        yield


def lagging(cluster):
    return setting(cluster.standby, "recovery_min_apply_delay", "1h")


@contextmanager
def frozen(cluster):
    """Its sockets stay open, and say nothing."""
    pids = [tiers.postmaster(cluster.folder / "standby")]
    pids += [pid for (pid,) in sql(cluster.standby, "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")]

    def send(number):
        for pid in pids:
            with suppress(ProcessLookupError):  # a connection that was just closing
                os.kill(pid, number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


def test_public_reads_go_to_the_standby(pair, monkeypatch):
    writer, reader = pair
    app = writer.publish("Public")
    [replica] = reader.registry.replicas
    asked, read = [], replica.read
    monkeypatch.setattr(replica, "read", lambda query: asked.append(query) or read(query))
    api = [f"/v1/apps/{app['id']}{part}" for part in ("", "/bundle", "/versions", "/activity")]
    pages = ["/", "/sitemap.xml", "/creators/ada", "/nodes/KSampler", "/apps/ada/public", "/apps/ada/public/graph.svg"]
    for path in [*api, *pages, "/v1/apps", "/v1/apps?q=public", "/v1/suggestions?q=pub"]:
        asked.clear()
        wait_until(lambda path=path: reader.get(path).raise_for_status() and asked)
    wait_until(lambda: "comfy_apps_replicas_in_use 1.0" in reader.get("/metrics").text)


def test_a_creator_reads_each_write_at_once_from_another_process(cluster, pair):
    writer, reader = pair
    with setting(cluster.standby, "recovery_min_apply_delay", "150ms"):
        app = writer.publish("Mine")
        assert reader.names(q="mine") == ["Mine"]
        for version in range(2, 6):
            writer.publish("Mine", id=app["id"], description=f"Take {version}")
            assert reader.app(app["id"])["version"] == version
        writer.delete(f"/v1/apps/{app['id']}", headers=bearer(ADA)).raise_for_status()
        assert status(reader, app) == 404 and reader.names(q="mine", limit=5) == []


@pytest.mark.parametrize("fault", [paused, cut_off, lagging, frozen])
def test_a_standby_that_falls_behind_serves_nothing_that_was_taken_down(cluster, pair, fault, monkeypatch):
    writer, reader = pair
    app = writer.publish(f"Doomed {fault.__name__}")
    assert status(reader, app) == 200
    with fault(cluster):
        take_down(writer, app)
        assert status(reader, app) == 404 and not reads_standby(reader)
        # Once nobody reads it, no write waits for it. With this lease, one that did would time out.
        wait_until(lambda: not sql(cluster.primary, "SELECT FROM pg_locks WHERE locktype = 'advisory'"))
        with monkeypatch.context() as patch:
            patch.setattr(replicas, "LEASE_SECONDS", 3_600)
            assert status(reader, writer.publish(f"Later {fault.__name__}")) == 200
    wait_until(lambda: reads_standby(reader))
    assert status(reader, app) == 404


def test_a_read_that_hangs_or_fails_on_the_standby_is_answered_by_the_primary(cluster, pair):
    _, reader = pair
    assert reader.call(Registry.read, scalar, "SELECT 1 / CAST(NOT pg_is_in_recovery() AS int)") == 1
    wait_until(lambda: reads_standby(reader))
    slow = "SELECT pg_is_in_recovery(), pg_sleep(CASE WHEN pg_is_in_recovery() THEN 5 END)"
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(reader.call, Registry.read, scalar, slow)
        wait_until(lambda: sql(cluster.standby, "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        with frozen(cluster):
            assert answer.result() is False


def test_only_a_living_standby_of_this_primary_is_read(cluster):
    def is_left_out(url, cause):
        name = replicas.urls.location(url)
        return any(line.get("replica") == name and cause in line.get("cause", "") for line in log)

    folder = cluster.folder
    with ExitStack() as stack:
        log = stack.enter_context(capture_logs())
        foreign = stack.enter_context(embedded_postgres(folder / "foreign", **SMALL))
        promoted = stack.enter_context(tiers.standby(cluster.primary, folder / "promoted", **SMALL))
        follower = stack.enter_context(tiers.standby(promoted, folder / "follower", **SMALL))
        life = stack.enter_context(ExitStack())
        mortal = life.enter_context(tiers.standby(cluster.primary, folder / "mortal", **SMALL))
        site = stack.enter_context(cluster.server(foreign, promoted, follower, mortal))
        app = site.publish("Survivor")
        wait_until(lambda: [replica.is_current for replica in site.registry.replicas] == [False, True, True, True])
        assert is_left_out(foreign, "no copy")

        sql(promoted, "SELECT pg_promote()")
        sql(promoted, "CREATE TABLE elsewhere AS SELECT generate_series(1, 50000)")
        wait_until(lambda: is_left_out(promoted, "no standby") and is_left_out(follower, "follows another"))

        with ThreadPoolExecutor(1) as thread:
            death = thread.submit(life.close)
            while not death.done():
                assert status(site, app) == 200
        take_down(site, app)
        assert status(site, app) == 404 and not reads_standby(site)


def test_the_setting_is_a_list_and_a_wrong_url_is_refused_without_its_password(monkeypatch):
    monkeypatch.setenv("COMFY_APPS_DATABASE_REPLICA_URLS", "postgres://u:a,b@one/db, postgres://two/db postgres://c/db")
    assert load_settings().database_replica_urls == ["postgres://u:a,b@one/db", "postgres://two/db", "postgres://c/db"]
    for wrong in ("mysql://u:secret@one/db", "postgres://u:secret@one/db?sslmode=sometimes"):
        monkeypatch.setenv("COMFY_APPS_DATABASE_REPLICA_URLS", wrong)
        with pytest.raises(SetupError, match="COMFY_APPS_DATABASE_REPLICA_URLS is not valid") as refusal:
            load_settings()
        assert "secret" not in str(refusal.value)
