"""A real server's helpers, killed at work and left behind by a killed server."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support import builders, jobs
from tests.support.builders import node
from tests.support.processes import as_json, serve
from tests.support.site import wait_until

pytestmark = pytest.mark.faults


def test_a_killed_helper_loses_nothing_and_none_outlives_its_server(new_database, tmp_path):
    env = {"COMFY_APPS_DATABASE_URL": new_database(), "COMFY_APPS_DATA_DIR": str(tmp_path / "data")}
    slow = json.dumps(builders.request("Slow", prompt={"1": node("A", words=[f"word {n}" for n in range(500_000)])}))
    with serve(tmp_path / "log", env=env) as server, ThreadPoolExecutor(1) as thread:
        acknowledged = [server.publish("Before")]
        fork_server = jobs.fork_server_of(server.process.pid)

        def caught_at_work():
            """A publish whose helper is stopped in the middle of it, so that it cannot finish first."""
            [helper] = jobs.children(fork_server)
            wait_until(lambda: jobs.state(helper) == "S", pause=0.002)
            reply = thread.submit(server.http.post, "/v1/apps", content=slow)
            wait_until(lambda: jobs.state(helper) == "R", pause=0.002)
            os.kill(helper, signal.SIGSTOP)
            return reply, helper

        reply, helper = caught_at_work()
        assert server.names() == ["Before"]
        os.kill(helper, signal.SIGKILL)
        assert (reply.result().status_code, reply.result().headers["retry-after"]) == (503, "5")
        acknowledged.append(server.publish("After"))
        assert server.names() == ["After", "Before"] and all(server.bundle(app["id"]) for app in acknowledged)

        reply, helper = caught_at_work()
        server.process.kill()
        assert isinstance(reply.exception(), httpx.TransportError)
        assert wait_until(lambda: jobs.state(helper) is None and jobs.state(fork_server) is None)
    assert as_json("admin", "verify", env=env)["problems"] == []
