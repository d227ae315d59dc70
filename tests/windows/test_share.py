"""Sharing on Windows, where a file that is open cannot be replaced."""

import json
import subprocess

import pytest

from registry.local import AppStore
from tests.support.builders import opened, picture
from tests.support.sharing import Phone
from tests.windows.test_commands import inverter
from tests.windows.wine import COMMAND, SCRIPT

pytestmark = pytest.mark.windows


def test_a_guest_runs_an_app_and_is_revoked(windows, comfy):
    app = AppStore(windows.apps).add(inverter())
    command = [SCRIPT, "run", *COMMAND, "share", "--host", "127.0.0.1", "--port", "0", "--json"]
    options = {"env": windows.environment(), "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=windows.home, **options) as process:
        try:
            started = json.loads(process.stdout.readline())
            with Phone(started["address"]) as phone:
                device = phone.pair(started["url"]).json()
                run = phone.run(app, {"поле": phone.upload(picture(colour="red"))})
                assert opened(phone.output(run).content).getpixel((0, 0)) == (0, 255, 255)
                windows.run("share", "--revoke", device["id"])
                assert phone.output(run).status_code == 401
        finally:
            windows.run("share", "--stop")
        assert process.wait(30) == 0
