"""What was erased cannot be uploaded again, unless a moderator says that it may."""

from registry.services.operations import backup
from tests.api.test_samples import naming, send
from tests.services.test_erasing import quiet, settings_of
from tests.support.builders import ADA, BOB, b64, picture
from tests.support.processes import comfy_apps
from tests.support.site import ADMIN, bearer


def erase(site, app, **body):
    site.ok(f"/v1/admin/apps/{app['id']}/erase", {"reason": "Unlawful", **body}, headers=ADMIN)


def status_of_copy(site, description, **parts):
    return site.try_publish("Another name", key=BOB, creator="Bob", description=description, **parts).status_code


def test_its_content_and_files_are_refused_but_not_what_honest_apps_share(site):
    cover, sample, example, stock = (picture(colour=colour) for colour in ("red", "green", "blue", "white"))
    deps = naming(sample, stock)
    app = site.publish(description="First", thumbnail_b64=b64(cover))
    site.publish(id=app["id"], description="Second", deps=deps)
    site.show(app, [example])
    honest = site.publish("Honest", deps=deps)
    for app_id, raw in ((app["id"], sample), (app["id"], stock), (honest["id"], stock)):
        send(site, app_id, raw).raise_for_status()
    served = site.get(f"/v1/apps/{app['id']}/thumbnail").content
    site.sql("UPDATE versions SET content_digest = NULL WHERE description = 'First'")  # as after an upgrade
    erase(site, app)
    stored = site.blobs()

    def uploads():
        path = f"/v1/apps/{honest['id']}/example-files"
        return [
            status_of_copy(site, "First"),
            status_of_copy(site, "Second", deps=deps),
            *(status_of_copy(site, "Mine", thumbnail_b64=b64(raw)) for raw in (cover, served, sample)),
            send(site, honest["id"], sample).status_code,
            site.http.post(path, content=example, headers=bearer(ADA)).status_code,
        ]

    assert uploads() == [403] * 7 and site.blobs() == stored
    same_graph = site.publish("Same graph", key=BOB, description="Mine", deps=deps)
    send(site, same_graph["id"], stock, BOB).raise_for_status()
    erase(site, app)
    assert status_of_copy(site, "First") == 403
    erase(site, app, may_return=True)
    assert uploads() == [200] * 7


def test_content_is_free_while_an_app_that_stands_has_it_or_if_it_may_return(site):
    first, second = site.publish(description="Twin"), site.publish(description="Twin")
    erase(site, first)
    site.publish(id=second["id"], description="Twin")
    site.ok(f"/v1/admin/apps/{second['id']}/takedown", {"reason": "Too"}, headers=ADMIN)
    assert status_of_copy(site, "Twin") == 403
    erase(site, site.publish(description="A key"), may_return=True)
    assert status_of_copy(site, "A key") == 200


def test_a_restore_forgets_neither_a_bar_nor_its_lifting(start, new_database, tmp_path):
    site = start()
    before, lifted = site.publish(description="Before"), site.publish(description="Lifted")
    erase(site, lifted)
    site.call(backup.back_up, tmp_path / "backup", quiet)
    erase(site, before)
    erase(site, site.publish(description="After"))
    erase(site, lifted, may_return=True)
    place = {"database_url": new_database(migrated=False), "data_dir": site.settings.data_dir}
    comfy_apps("admin", "restore", tmp_path / "backup", env=settings_of(**place))
    again = start(**place)
    assert [status_of_copy(again, text) for text in ("Before", "After", "Lifted")] == [403, 403, 200]
