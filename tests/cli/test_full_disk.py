"""A disk that takes no more is told in one sentence, and nothing is lost."""

import resource
import subprocess

from registry.local import AppStore
from tests.support.processes import COMFY_APPS, comfy_apps


def without_room(*arguments):
    """Every write to a file fails."""

    def forbid_writes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    command = [*COMFY_APPS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=forbid_writes, stdin=subprocess.DEVNULL)


def test_commands_say_so_and_change_nothing(site, tmp_path):
    first = site.publish("First")
    comfy_apps("install", first["slug"], "--yes")
    site.publish("First", id=first["id"], description="Newer")
    (tmp_path / "custom_nodes").mkdir()
    for command in (
        ["update"],
        ["install", f"{first['slug']}@2", "--yes"],
        ["install", site.publish("Second")["slug"], "--yes"],
        ["pack", AppStore().get("First").path, "--out", tmp_path / "packed"],
        ["node-pack", tmp_path],
        ["star", first["slug"]],
    ):
        result = without_room(*command)
        said = result.stderr.splitlines()[-1]
        assert result.returncode == 1 and said.startswith("Error: ") and "File too large" in said, result.stderr
        assert not any(word in result.stderr for word in ("Errno", "[(", "unexpected", "Traceback")), result.stderr
    assert [(app.name, app.version) for app in AppStore().apps()] == [("First", 1)]
    comfy_apps("update")
    assert AppStore().get("First").version == 2
