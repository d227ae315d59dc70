"""Input files that are uploaded after the publish that names them."""

import os

import pytest
from PIL import Image

from registry.bundle.dependencies.deps import Sample
from registry.client import RegistryClient, dependencies
from registry.media.metadata import without_metadata
from registry.services.mirror import sync
from registry.services.operations import backup, integrity
from registry.storage.blobs.store import digest_of
from tests.api.test_sample_metadata import recording
from tests.support.builders import ADA, BOB, picture
from tests.support.site import ADMIN, bearer, in_own_loop

PICTURE = picture()


def quietly(*_):
    pass


def naming(*files, **changed):
    return {"samples": [{"value": "in.png", "sha256": digest_of(raw), "size": len(raw), **changed} for raw in files]}


def path(app_id, raw):
    return f"/v1/apps/{app_id}/samples/{digest_of(raw)}"


def send(site, app_id, raw, key=ADA, under=None):
    return site.http.post(path(app_id, under or raw), content=raw, headers=bearer(key))


def test_only_the_owners_named_and_clean_media_are_taken(start, tmp_path):
    site = start(rate_limits=True, quota_mb=1)
    Image.frombytes("RGB", (700, 700), os.urandom(700 * 700 * 3)).save(tmp_path / "large.png")
    large, tagged, page = (tmp_path / "large.png").read_bytes(), picture(text={"a": "b"}), b"<html>"
    sound = without_metadata(tagged_sound := recording("flac", "flac"), "it")
    app = site.publish(deps=naming(PICTURE, sound, tagged_sound, large, tagged, page))["id"]
    wrong_size, bobs = site.publish(deps=naming(PICTURE, size=1))["id"], site.publish(key=BOB)["id"]
    before = site.blobs()
    for reply, status, cause in [
        (send(site, app, PICTURE, key="short"), 401, "key"),
        (send(site, app, PICTURE, key=BOB), 403, "another creator"),
        (send(site, bobs, PICTURE, key=BOB), 404, "names that sample"),
        (send(site, app, sound, under=PICTURE), 400, "digest"),
        (send(site, wrong_size, PICTURE), 400, "another size"),
        (send(site, app, tagged), 400, "metadata"),
        (send(site, app, tagged_sound), 400, "metadata"),
        (send(site, app, page), 400, "is not a PNG"),
        (send(site, app, large), 403, "quota"),
    ]:
        assert reply.status_code == status and cause in reply.json()["error"], reply.text
    assert site.blobs() == before

    def stored():
        return site.get("/v1/me", headers=bearer(ADA)).json()["stored_bytes"]

    async def send_twice():
        sample = Sample("in.flac", digest_of(sound), len(sound))
        async with RegistryClient(site.url) as client:
            assert not await dependencies.has_sample(client, app, sample)
            for _ in range(2):
                await dependencies.upload_sample(client, app, sound, ADA)
            assert await dependencies.has_sample(client, app, sample)
            return await dependencies.fetch_sample(client, app, sample)

    used = stored()
    assert in_own_loop(send_twice()) == sound and stored() == used + len(sound)
    assert site.get(path(app, sound)).headers["content-type"] == "application/octet-stream"
    assert site.get(path(bobs, sound)).status_code == 404


@pytest.mark.parametrize("late", [False, True])
def test_mirrors_get_a_sample_whenever_it_comes(start, late):
    source, copy, second_hand = start(), start(), start()
    app = source.publish(deps=naming(PICTURE))["id"]

    def follow():
        assert copy.call(sync.mirror, source.url, quietly).left_out == []
        assert second_hand.call(sync.mirror, copy.url, quietly).left_out == []

    if late:
        follow()
    send(source, app, PICTURE).raise_for_status()
    follow()
    assert second_hand.get(path(app, PICTURE)).content == PICTURE
    source.publish(id=app, hidden=True)
    follow()
    assert [site.get(path(app, PICTURE)).status_code for site in (source, second_hand)] == [410, 410]


def test_upkeep_and_moderation_cover_samples(start, tmp_path):
    site, restored, digest = start(), start(), digest_of(PICTURE)
    app = site.publish(deps=naming(PICTURE) | {"models": [{"name": "a.pt", "url": "https://a.example/a.pt"}]})["id"]
    send(site, app, PICTURE).raise_for_status()
    assert site.call(integrity.collect_garbage, quietly) == 0
    site.call(backup.back_up, tmp_path / "backup", quietly)
    restored.call(backup.restore, tmp_path / "backup", quietly)
    assert restored.get(path(app, PICTURE)).content == PICTURE
    assert restored.ok("/v1/sources", {"models": [{"name": "a.pt"}]})["models"][0]

    (site.settings.data_dir / "blobs" / digest[:2] / digest).unlink()
    assert site.call(integrity.verify, quietly).problems == [
        f"blob {digest} is missing: it is the sample of ada/portrait-studio"
    ]
    send(site, app, PICTURE).raise_for_status()
    assert digest in site.blobs()
    site.ok(f"/v1/admin/apps/{app}/takedown", {"reason": "why"}, headers=ADMIN)
    assert (site.get(path(app, PICTURE)).status_code, send(site, app, PICTURE).status_code) == (404, 403)
    site.ok(f"/v1/admin/apps/{app}/erase", {"reason": "why"}, headers=ADMIN)
    assert site.blobs() == [] and site.sql("SELECT app FROM samples UNION SELECT app FROM claims") == []
