"""No container engine runs here, so each file is checked by its own tool, and run as a plain process if it can be."""

import json
import os
import subprocess

import pytest
import yaml

from registry.services.settings import PREFIX, Settings, load_settings
from tests.support.shared import ROOT

pytestmark = pytest.mark.deploy
DEPLOY = ROOT / "deploy"


def run(*command, **variables):
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_compose_file_is_valid_and_its_settings_are_ours(monkeypatch):
    secrets = {"POSTGRES_PASSWORD": "abc", "S3_SECRET": "def"}
    services = json.loads(run("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format=json", **secrets))
    variables = services["services"]["registry-1"]["environment"]
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert set(variables) <= {PREFIX + name.upper() for name in Settings.model_fields}
    settings = load_settings()
    assert (settings.s3_bucket, settings.admin_token, settings.rate_limits) == ("apps", None, True)
    assert [name for name, service in services["services"].items() if "ports" in service] == ["proxy"]
    network = services["networks"]["default"]
    assert network["enable_ipv6"] and [item["subnet"] for item in network["ipam"]["config"]] == list(
        map(str, settings.trusted_proxies)
    )
    assert "-master.volumePreallocate=false" in services["services"]["s3"]["command"]


def test_the_kubernetes_manifests_match_the_api_schemas():
    files = sorted(DEPLOY.glob("kubernetes/*.yaml"))
    assert "ERROR" not in run("kubernetes-validate", "--strict", *files)
    kinds = {document["kind"] for file in files for document in yaml.safe_load_all(file.read_text())}
    assert kinds == {"Deployment", "Service", "PodDisruptionBudget", "Job"}


def test_the_dockerfiles_build_step_gives_a_working_program(tmp_path):
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    for sources in (line.split()[1:-1] for line in lines if line.startswith("COPY") and "--from" not in line):
        run("cp", "-r", *(ROOT / source for source in sources), tmp_path)
    [build] = [line for line in lines if "uv sync" in line]
    arguments = build.partition("uv sync")[2].split()
    run("uv", "sync", "--directory", tmp_path, *arguments, UV_PROJECT_ENVIRONMENT=str(tmp_path / "app"))
    run("rm", "-r", tmp_path / "registry", tmp_path / "alembic")
    script = (
        "from registry.storage.database.migrate import revisions; import registry.server.app; print(revisions()[0])"
    )
    assert run(tmp_path / "app/bin/python", "-I", "-c", script) == "0001\n"
