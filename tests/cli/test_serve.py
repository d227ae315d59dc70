import json
import re
import socket

import pytest

from tests.support import builders
from tests.support.builders import ADA
from tests.support.processes import answers, as_json, failure, free_port, serve
from tests.support.site import bearer, wait_until


@pytest.mark.faults
def test_serve_keeps_its_data_through_a_kill_and_stops_its_database(open_folder, tmp_path):
    data, log = open_folder / "data", tmp_path / "log"
    pid_file = data / "postgres" / "postmaster.pid"
    with serve(log, "--data-dir", data, "--demo") as first:
        examples = first.names()
        assert len(examples) == 5 and not any(first.app(a["id"])["requirements"]["models"] for a in first.everything())
        assert (first.names(task="upscale"), first.names(task="restore")) == (["Quick Upscale"], [])
        app_id = first.publish()["id"]
        assert as_json("admin", "audit", "--data-dir", data)["entries"][0]["subject"] == app_id
        assert first.get("/readyz").is_success
        first.process.kill()
    assert pid_file.exists()
    with serve(log, "--data-dir", data, "--demo") as second:
        assert second.names() == ["Portrait Studio", *examples] and second.bundle(app_id)
    assert second.process.returncode == 0 and not pid_file.exists()


@pytest.mark.faults
def test_workers_share_metrics_log_no_key_and_finish_requests_on_sigterm(new_database, tmp_path):
    log, environment = tmp_path / "log", {"COMFY_APPS_DATABASE_URL": new_database()}
    with serve(log, "--data-dir", tmp_path, "--workers", 2, env=environment) as site:
        app_id = site.publish()["id"]
        site.get(
            f"/v1/apps/{app_id}/starred", params={"key": "my-star-key"}, headers={"x-request-id": "from-the-proxy"}
        )
        site.delete(f"/v1/me/keys/{ADA}", headers=bearer(ADA))
        wait_until(lambda: "comfy_apps_pool_size 32.0" in site.get("/metrics").text)
        for _ in range(30):
            site.get("/v1/apps", headers={"connection": "close"})
        counted = 'comfy_apps_requests_total{method="GET",route="/v1/apps",status="200"} 30.0'
        wait_until(lambda: counted in site.get("/metrics").text)
        for name in ("request_seconds_bucket", "pool_in_use", "sweep_lag_seconds"):
            assert re.search(f"^comfy_apps_{name}", site.get("/metrics").text, re.MULTILINE)

        body = json.dumps(builders.request("Late")).encode()
        with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2])), timeout=30) as slow:
            slow.sendall(b"POST /v1/apps HTTP/1.1\r\nhost: x\r\nexpect: 100-continue\r\n")
            slow.sendall(b"content-length: %d\r\n\r\n" % len(body))
            assert b"100 Continue" in slow.recv(100)
            site.process.terminate()
            wait_until(lambda: not answers(site.url + "/healthz"))
            slow.sendall(body)
            assert slow.recv(100).startswith(b"HTTP/1.1 200")
        assert site.process.wait(30) == 0
    text = log.read_text()
    assert ADA not in text and "my-star-key" not in text
    entries = [json.loads(line) for line in text.splitlines()[1:]]
    [starred] = [entry for entry in entries if entry.get("request_id") == "from-the-proxy"]
    assert (starred["route"], starred["status"]) == ("/v1/apps/{id}/starred", 200)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"DATABASE_URL": "mysql://ada:hunter2@127.0.0.1/x"}, "COMFY_APPS_DATABASE_URL is not valid"),
        ({"DATABASE_URL": "postgresql://ada:hunter2@127.0.0.1:{port}/x"}, "cannot use the database"),
        ({"DATABASE_URL": "", "POSTGRES_BIN": "/nowhere"}, "holds no Postgres"),
        ({"PUBLISH_LIMIT": "lots"}, "such as 60/3600"),
        ({"TRUSTED_PROXIES": "proxy"}, "COMFY_APPS_TRUSTED_PROXIES is not valid"),
        ({"S3_BUKKET": "x"}, "COMFY_APPS_S3_BUKKET is not a setting"),
        ({"S3_ENDPOINT_URL": "http://127.0.0.1:{port}"}, "COMFY_APPS_S3_BUCKET is required"),
        (
            {
                "S3_ENDPOINT_URL": "http://127.0.0.1:{port}",
                "S3_BUCKET": "apps",
                "S3_ACCESS_KEY_ID": "id",
                "S3_SECRET_ACCESS_KEY": "hunter2",
            },
            'cannot use the S3 bucket "apps"',
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_setting_is_one_sentence(new_database, tmp_path, variables, cause):
    given = {"DATABASE_URL": new_database(), **{name: v.format(port=free_port()) for name, v in variables.items()}}
    environment = {f"COMFY_APPS_{name}": value for name, value in given.items()}
    sentence = failure("serve", "--port", 0, "--data-dir", tmp_path, env=environment)
    assert cause in sentence and "hunter2" not in sentence


def test_a_busy_port_is_one_sentence(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "cannot listen" in failure("serve", "--port", busy.getsockname()[1], "--data-dir", tmp_path)
