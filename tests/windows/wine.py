"""Runs the Windows Python."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.shared import ROOT

SCRIPT = str(ROOT / "scripts/windows-python")
COMMAND = ["-m", "registry.cli"]


def on_windows(value):
    return "Z:" + str(value).replace("/", "\\") if isinstance(value, Path) else str(value)


def on_linux(path):
    return Path(path.removeprefix("\\\\?\\").removeprefix("Z:").replace("\\", "/"))


def deep(folder, length):
    """A folder inside `folder` whose Windows path has about that many characters."""
    while (room := length - len(on_windows(folder)) - 1) > 0:
        folder /= "d" * min(room, 60)
    return folder


class Windows:
    """A user whose profile and working folder are `home`."""

    def __init__(self, home):
        self.home = home
        self.apps = home / "comfy-apps/apps"

    def environment(self):
        search = ";".join(map(on_windows, (ROOT, Path(__file__).with_name("stricter"))))
        ours = {"PYTHONPATH": search, "WIN_PD_OVERRIDE_LOCAL_APPDATA": on_windows(self.home)}
        return {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | ours

    def python(self, *arguments, ok=True, typed=None):
        command = [SCRIPT, "run", *map(on_windows, arguments)]
        given = {"stdin": subprocess.DEVNULL} if typed is None else {"input": typed}
        result = subprocess.run(
            command, env=self.environment(), cwd=self.home, capture_output=True, encoding="utf-8", timeout=120, **given
        )
        assert (result.returncode == 0) == ok, result.stdout + result.stderr
        return result

    def run(self, *arguments, **options):
        result = self.python(*COMMAND, *arguments, **options)
        assert "Traceback" not in result.stderr and "Error: unexpected" not in result.stderr, result.stderr
        return result

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def failure(self, *arguments):
        return self.run(*arguments, ok=False).stderr.splitlines()[-1]

    def holding(self, path):
        """Another program has this file open."""
        script = "import sys; file = open(sys.argv[1], 'rb'); print('ready', flush=True); sys.stdin.read()"
        return waiting("run", "-c", script, on_windows(path))


@contextmanager
def waiting(*arguments):
    """A program that says when it is ready, and ends with its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([SCRIPT, *arguments], text=True, **pipes) as process:
        assert process.stdout.readline() == "ready\n", "Run: make test-windows"
        yield
