"""An installed app and its registry's other versions."""

from registry.local import AppStore
from tests.support import builders
from tests.support.builders import ADA, node
from tests.support.processes import as_json, comfy_apps, failure
from tests.support.site import bearer


def release(site, app_id, text, **more):
    form = {"inputs": [{"nodeId": 1, "widget": "source", "label": "Text", "kind": "text", "default": text}]}
    return site.publish(id=app_id, prompt={"1": node("PreviewAny", source=text)}, app_mode=form, **more)


def test_marks_what_is_new_and_the_way_back(site):
    slug = release(site, app_id := site.publish()["id"], "two")["slug"]
    comfy_apps("install", slug, "--yes")

    def standing():
        [app] = as_json("list")["apps"]
        return app["version"], app["pinned"], app["standing"]["mark"]

    release(site, app_id, "three", changelog="Says three")
    assert "update to 3" in comfy_apps("list").stdout and "update" not in comfy_apps("list", "--offline").stdout
    told = comfy_apps("update").stdout
    assert "Version 3: Says three" in told and "from two to three" in told.replace('"', "")
    assert "add --yes" in failure("install", f"{slug}@2") and standing() == (3, False, "current")
    assert "It replaces version 3" in comfy_apps("install", f"{slug}@2", "--yes").stdout
    assert "Version 2 is here already" in comfy_apps("install", f"{slug}@2", "--yes").stdout
    comfy_apps("update")
    assert standing() == (2, True, "update")
    site.ok(f"/v1/apps/{app_id}/versions/2/yank", headers=bearer(ADA))
    assert standing() == (2, True, "yanked")
    comfy_apps("update", slug)
    site.http.delete(f"/v1/apps/{app_id}", headers=bearer(ADA)).raise_for_status()
    assert standing() == (3, False, "removed")
    assert "not checked" in comfy_apps("list", "--registry", "http://127.0.0.1:1").stdout


def test_no_version_replaces_an_app_that_was_made_here(site):
    published = site.publish()
    AppStore().add(builders.bundle(id=published["id"], name="Mine"))
    assert "was made here" in failure("install", f"{published['slug']}@1", "--yes")
    assert [app.name for app in AppStore().apps()] == ["Mine"]
