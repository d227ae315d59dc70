from click.testing import CliRunner

from registry.cli.admin import admin
from registry.services.operations import backup
from tests.services.test_erasing import settings_of
from tests.support.builders import BOB


def test_the_commands_set_marks_that_a_backup_keeps(start, monkeypatch, tmp_path):
    site, restored = start(), start()
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the commands run in this process
    env = settings_of(site.settings.database_url, site.settings.data_dir)

    def run(*arguments):
        result = CliRunner().invoke(admin, arguments, env=env)
        assert result.exit_code == 0, (result.output, result.exception)
        return result.output

    def marks(registry):
        card = registry.app(app["id"])
        return card["verified"], card["featured"]

    app = site.publish()
    remix = site.publish("Remix", key=BOB, creator="A.d.a", based_on={"id": app["id"], "version": 1})
    assert remix["slug"] in run("vouch", "ada")
    run("feature", app["slug"])
    run("names", "--allow", remix["slug"])
    assert "No name waits" in run("names")

    site.call(backup.back_up, tmp_path / "backup", lambda *_: None)
    restored.call(backup.restore, tmp_path / "backup", lambda *_: None)
    assert marks(restored) == (True, True)
    assert restored.app(remix["id"])["based_on"]["id"] == app["id"]
    assert restored.try_publish(key=BOB, creator="Ada").status_code == 409

    run("vouch", "ada", "--undo")
    run("feature", app["slug"], "--undo")
    assert marks(site) == (False, False)
