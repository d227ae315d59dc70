from click.testing import CliRunner

from registry.cli.admin import admin
from tests.api.test_clearances import publish
from tests.services.test_erasing import settings_of


def test_a_wave_is_shown_cleared_and_restored(site, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the commands run in this process
    env = settings_of(site.settings.database_url, site.settings.data_dir)

    def run(*arguments):
        result = CliRunner().invoke(admin, arguments, env=env)
        assert result.exit_code == 0, result.output
        return result.output

    def listed():
        return [handle for (handle,) in site.sql("SELECT handle FROM apps WHERE status = 'live' ORDER BY number")]

    names = ["ada", "pupil", "spam1", "spam2"]
    ids = [publish(site, name, name, graph="Shared") for name in names]
    wave = f"graph:{ids[0]}"
    assert wave in run("waves") and "original" in run("waves", wave)
    clear = ("clear", wave, "--reason", "Spam", "--ban", "--spare", "pupil/pupil")
    assert "Takedowns: 2. Bans: 2. Apps spared: 2." in run(*clear, "--dry") and listed() == names
    assert "clearances --undo 1" in run(*clear, "--yes") and listed() == ["ada", "pupil"]
    assert "Spam" in run("clearances") and "@spam1" in run("audit", "--subject", "spam1")
    assert "Bans lifted: 2." in run("clearances", "--undo", "1") and listed() == names
