"""The compose file's topology as plain processes on loopback, under load, while its parts fail."""

import hashlib
import os
import resource
import signal
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Event

import httpx
import pytest

from registry.protocol.publish_request import KEPT_IF_OMITTED
from registry.storage.database.embedded import embedded_postgres
from tests.support import builders, s3
from tests.support.mock_server import mock_server
from tests.support.processes import answers, as_json, free_port, running, serve
from tests.support.shared import ROOT
from tests.support.site import ADMIN, ADMIN_TOKEN, wait_until

pytestmark = pytest.mark.faults
MOST_REQUESTS, MOST_SECONDS = 20_000, 300


class Traffic:
    """Remembers what was acknowledged, and every reply that a client should never get."""

    def __init__(self, http):
        self.http, self.stop, self.replica_is_dying = http, Event(), False
        self.published, self.stars, self.reads, self.wrong = [], [], [], []

    def publish(self, n):
        reply = self.http.post("/v1/apps", json=builders.request(f"App {n}", description=os.urandom(8).hex()))
        return reply, self.published, lambda: reply.json()

    def star(self, n):
        app_id = self.published[n % len(self.published)]["id"]
        return self.http.post(f"/v1/apps/{app_id}/star", json={"star_key": f"key-{n}"}), self.stars, lambda: (app_id, n)

    def read(self, n):
        path = f"/v1/apps/{self.published[-1]['id']}/bundle" if n % 2 else f"/v1/apps?q=app&n={n}"
        return self.http.get(path), self.reads, lambda: n

    def keep_at(self, action):
        deadline = time.monotonic() + MOST_SECONDS
        for n in range(MOST_REQUESTS):
            if self.stop.wait(0.03) or time.monotonic() > deadline:
                return
            reply, acknowledged, what = action(n)
            if reply.status_code == 200:
                acknowledged.append(what())
            elif not is_outage(reply) and not (reply.status_code == 502 and self.replica_is_dying):
                self.wrong.append((reply.request.url.path, reply.status_code, reply.text))

    def flows(self):
        logs = (self.published, self.stars, self.reads)
        before = list(map(len, logs))
        wait_until(lambda: all(len(log) >= count + 10 for log, count in zip(logs, before, strict=True)))


def is_outage(reply):
    return reply.status_code == 503 and int(reply.headers["retry-after"]) > 0 and "error" in reply.json()


def proxy(stack, folder, ports):
    port = free_port()
    variables = {"SITE_ADDRESS": f"localhost:{port}", "BIND_ADDRESS": "127.0.0.1", "HTTP_PORT": str(free_port())}
    variables |= {"UPSTREAMS": " ".join(f"127.0.0.1:{upstream}" for upstream in ports), "XDG_DATA_HOME": str(folder)}
    command = ["caddy", "run", "--config", ROOT / "deploy/Caddyfile"]
    stack.enter_context(running(command, folder / "caddy.log", env=os.environ | variables))
    authority = folder / "caddy/pki/authorities/local/root.crt"
    wait_until(lambda: authority.exists() and authority.read_text())
    trust = ssl.create_default_context(cafile=authority)
    # No reply may take longer than this, outage or not.
    http = stack.enter_context(httpx.Client(base_url=f"https://localhost:{port}", verify=trust, timeout=15))

    def is_up():
        with suppress(httpx.TransportError):
            return http.get("/readyz").is_success

    wait_until(is_up)
    return http


def test_nothing_acknowledged_is_lost_and_service_returns(tmp_path, open_folder):
    with ExitStack() as stack:
        database = stack.enter_context(ExitStack())
        url = database.enter_context(embedded_postgres(open_folder / "data"))
        (tmp_path / "weed").mkdir()
        weed = stack.enter_context(s3.Seaweed(tmp_path / "weed"))
        settings = {"database_url": url, "rate_limits": "off", "trusted_proxies": "127.0.0.1", **s3.CREDENTIALS}
        settings |= {"s3_endpoint_url": weed.url, "s3_bucket": "apps", "s3_addressing_style": "path"}
        settings |= {"admin_token": ADMIN_TOKEN}
        env = {f"COMFY_APPS_{name.upper()}": value for name, value in settings.items()}
        with running([sys.executable, ROOT / "deploy/create_bucket.py"], tmp_path / "log", env=os.environ | env) as job:
            assert job.wait(150) == 0
        ports = [free_port(), free_port()]
        replicas = [stack.enter_context(serve(tmp_path / f"{port}.log", port=port, env=env)) for port in ports]
        http = proxy(stack, tmp_path, ports)
        assert http.get("/metrics").status_code == 404

        traffic = Traffic(http)
        traffic.published.append(traffic.publish(-1)[0].raise_for_status().json())
        threads = stack.enter_context(ThreadPoolExecutor(3))
        stack.callback(traffic.stop.set)
        jobs = [threads.submit(traffic.keep_at, action) for action in (traffic.publish, traffic.star, traffic.read)]
        traffic.flows()

        traffic.replica_is_dying = True
        replicas[0].process.kill()
        traffic.flows()
        traffic.replica_is_dying = False
        replicas[0] = stack.enter_context(serve(tmp_path / "again.log", port=ports[0], env=env))
        traffic.flows()

        database.close()
        assert all(is_outage(reply) for reply in (http.get("/readyz"), traffic.publish(-2)[0], traffic.read(-2)[0]))
        assert http.get("/healthz").is_success
        database.enter_context(embedded_postgres(open_folder / "data"))
        traffic.flows()

        doomed = traffic.publish(-5)[0].raise_for_status().json()["id"]
        # An update that omits nothing meets the store before it can meet the takedown.
        whole = builders.request(id=doomed)
        whole["app"] = dict.fromkeys(KEPT_IF_OMITTED) | whole["app"]
        # A bundle that was read in the last second would come from memory.
        unread = f"/v1/apps/{traffic.publish(-7)[0].raise_for_status().json()['id']}/bundle"
        weed.process.send_signal(signal.SIGSTOP)  # its sockets stay open, and say nothing
        try:
            with ThreadPoolExecutor(2) as waiting:
                update = waiting.submit(http.post, "/v1/apps", json=whole)
                download = waiting.submit(http.get, unread)
                http.post(f"/v1/admin/apps/{doomed}/takedown", json={"reason": "why"}, headers=ADMIN).raise_for_status()
                assert not update.done() and traffic.read(-6)[0].is_success
                assert is_outage(update.result()) and is_outage(download.result())
        finally:
            weed.process.send_signal(signal.SIGCONT)
        traffic.flows()

        unread = f"/v1/apps/{traffic.publish(-8)[0].raise_for_status().json()['id']}/bundle"
        weed.stop()
        assert all(is_outage(reply) for reply in (http.get("/readyz"), traffic.publish(-3)[0], http.get(unread)))
        assert len(http.get("/v1/apps?limit=9").json()["apps"]) == 9 and traffic.read(-4)[0].is_success
        weed.start()
        traffic.flows()

        traffic.stop.set()
        for job in jobs:
            job.result()
        assert traffic.wrong == []
        assert all(replica.process.poll() is None and replica.get("/readyz").is_success for replica in replicas)
        for app in traffic.published:
            assert hashlib.sha256(http.get(f"/v1/apps/{app['id']}/bundle").content).hexdigest() == app["sha256"]
        for app_id, n in traffic.stars:
            assert http.get(f"/v1/apps/{app_id}/starred", params={"key": f"key-{n}"}).json() == {"starred": True}
        assert as_json("admin", "verify", env=env)["problems"] == []


@pytest.mark.parametrize(("name", "workers"), [("data", 1), ("my data", 2)])
def test_serve_restarts_its_embedded_database(tmp_path, open_folder, name, workers):
    data, log = open_folder / name, tmp_path / "log"
    pid_file = data / "postgres/postmaster.pid"
    with serve(log, "--data-dir", data, "--workers", workers, env={"COMFY_APPS_ACCESS_LOG": "off"}) as site:
        app_id, socket_dir = site.publish()["id"], pid_file.read_text().splitlines()[4]

        def kill_database():
            os.kill(int(pid_file.read_text().splitlines()[0]), signal.SIGKILL)

        def comes_back(times):
            wait_until(lambda: log.read_text().count("was started again") == times)
            wait_until(lambda: all(answers(site.url + "/readyz") for _ in range(10)))
            assert site.bundle(app_id) and pid_file.read_text().splitlines()[4] == socket_dir

        kill_database()
        comes_back(1)

        # What `serve` starts now cannot write to any file, and nor can `serve` to its log, as on a full disk.
        limits = resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        kill_database()
        wait_until(lambda: not pid_file.exists())  # a new server has removed the old one's, and could not write its own
        assert is_outage(site.get("/readyz"))
        resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, limits)
        comes_back(2)
        assert site.publish(id=app_id, description="Two")["version"] == 2
    assert site.process.returncode == 0 and not pid_file.exists()


def test_the_proxys_log_holds_no_token_or_key(tmp_path):
    with ExitStack() as stack:
        with mock_server({"/readyz": {}}) as upstream:
            http = proxy(stack, tmp_path, [upstream.server_port])
        headers = {"x-access-token": "secret-a", "referer": "https://localhost/t/secret-b/"}
        assert http.get("/t/secret-c/v1/apps/an-id/starred?key=secret-d", headers=headers).status_code in (502, 503)
        assert http.get("/t/secret-c/metrics").status_code == 404
        wait_until(lambda: "/v1/apps/an-id/starred" in (tmp_path / "caddy.log").read_text())
    assert "secret-" not in (tmp_path / "caddy.log").read_text()
