"""Real programs, started and stopped by their ids."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from . import forked
from .site import Api, wait_until

COMFY_APPS = [sys.executable, "-m", "registry.cli"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url):
    try:
        return httpx.get(url, trust_env=False, timeout=2).is_success
    except httpx.HTTPError:
        return False


@contextmanager
def reachable_folder():
    """pytest's own folders are closed to other users, and as root Postgres runs as one."""
    folder = Path(tempfile.mkdtemp(prefix="registry-test-", dir="/tmp"))
    folder.chmod(0o711)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def comfy_apps(*arguments, program=COMFY_APPS, env=None, ok=True, **options):
    arguments, env = list(map(str, arguments)), os.environ | (env or {})
    if program is COMFY_APPS:
        result = forked.run(arguments, env, timeout=180, **options)
    else:
        options |= {} if "input" in options else {"stdin": options.get("stdin", subprocess.DEVNULL)}
        result = subprocess.run([*program, *arguments], capture_output=True, text=True, env=env, timeout=180, **options)
    assert "Traceback" not in result.stderr and "Error: unexpected" not in result.stderr, result.stderr
    assert (result.returncode == 0) == ok, result.stdout + result.stderr
    return result


def as_json(*arguments, **options):
    return json.loads(comfy_apps(*arguments, "--json", **options).stdout)


def failure(*arguments, **options):
    """The one sentence that a failing command ends with."""
    lines = comfy_apps(*arguments, ok=False, **options).stderr.splitlines()
    assert [line for line in lines if line.startswith("Error: ")] == lines[-1:], lines
    return lines[-1]


@contextmanager
def running(command, log, **options):
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(40)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def serve(log, *arguments, program=COMFY_APPS, env=None, port=0, **options):
    """`comfy-apps serve`, once it answers. The result is an `Api` with its `process`."""
    log.write_text("")
    command = [*program, "serve", "--port", port, *arguments]
    with running(command, log, env=os.environ | (env or {}), **options) as process:

        def announced():
            assert process.poll() is None, log.read_text()
            return re.search(r"Serving on (http://[\d.:]+)", log.read_text())

        api = Api(wait_until(announced)[1])
        api.process = process
        wait_until(lambda: announced() and answers(api.url + "/healthz"))
        with api.http:
            yield api
