"""An update keeps what it does not say, and whatever was made public can be withdrawn."""

import asyncio
import io
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from registry.client import RegistryClient, examples
from registry.client.transport import transport_of
from registry.services.mirror import sync
from registry.services.operations import integrity
from registry.storage.database import migrate
from registry.storage.database.connections import Database, column, execute, scalar
from registry.storage.database.tables import metadata
from tests.api.test_examples import arrange, quietly, show, upload
from tests.api.test_samples import PICTURE, naming, path, send
from tests.support.builders import ADA, BOB, b64, bundle, key, node, picture, prompt, request
from tests.support.site import bearer, in_own_loop

MODEL = {"name": "a.safetensors", "directory": "checkpoints", "url": "https://huggingface.co/a/b/resolve/main/a"}


def ask(site, method, *arguments, **options):
    async def call():
        async with RegistryClient(site.url) as client:
            return await getattr(client, method)(*arguments, **options)

    return in_own_loop(call())


def another_key(site, name, scope="publish", **more):
    site.ok("/v1/me/keys", {"key": key(name), "scope": scope, **more}, headers=bearer(ADA))
    return key(name)


def thumbnail(site, app):
    reply = site.get(f"/v1/apps/{app}/thumbnail")
    return reply.content if reply.status_code == 200 else None


def test_an_update_without_a_creator_name_keeps_it_and_an_empty_one_is_anonymous(site):
    app = site.publish()["id"]
    body = request(id=app)
    del body["creator_name"]
    assert site.ok("/v1/apps", body)["slug"] == "ada/portrait-studio"
    assert site.publish(id=app, creator="")["slug"] == "anonymous/portrait-studio"
    assert site.publish("New", creator=None)["slug"] == "anonymous/new"


def test_an_update_keeps_each_part_that_it_omits_and_drops_each_that_it_sends_empty(site):
    nodes = prompt() | {"4": node("CheckpointLoaderSimple", ckpt_name=MODEL["name"])}
    said = {"description": "Words", "pricing_json": "1", "hosted_only": True, "translations": {"ru": {"name": "Имя"}}}
    app = site.publish(
        prompt=nodes,
        hidden=True,
        deps={"models": [MODEL | {"nodeType": "CheckpointLoaderSimple", "widget": "ckpt_name"}]},
        **said,
    )["id"]
    before = site.bundle(app)
    site.ok("/v1/apps", request(prompt=nodes) | {"app": {"id": app, "name": "Portrait Studio"}})
    assert site.bundle(app) == before

    del nodes["6"], nodes["3"]["inputs"]["positive"]
    reply = site.ok("/v1/apps", request(prompt=nodes) | {"app": {"id": app, "name": "Portrait Studio"}})
    assert any('"Prompt" was dropped' in warning for warning in reply["warnings"])

    ask(site, "publish", bundle(id=app), creator_key=ADA)
    after = site.bundle(app)
    assert not any(after["manifest"].get(part) for part in said) and "workflow" in after


def test_updates_at_once_keep_what_each_other_said(site):
    app = site.publish()["id"]
    said = [{"description": "Words"}, {"pricing_json": "1"}, {"hosted_only": True}]
    with ThreadPoolExecutor(len(said)) as threads:
        list(threads.map(lambda part: site.publish(id=app, **part), said))
    assert site.app(app).items() >= {"description": "Words", "pricing": 1, "hosted_only": True, "version": 4}.items()


def test_an_app_whose_latest_bundle_is_lost_can_be_updated(site):
    app = site.publish(description="Old")
    (site.settings.data_dir / "blobs" / app["sha256"][:2] / app["sha256"]).unlink()
    reply = site.publish(id=app["id"])
    assert "could not be read" in reply["warnings"][-1] and site.bundle(app["id"])["prompt"] == prompt()


def test_nobody_can_use_the_version_numbers_up(site):
    app = site.publish()["id"]
    site.publish(id=app, key=another_key(site, "ci"), version=10**9)
    for latest in (10**9, 10**9 + 1):
        reply = ask(site, "publish", bundle(id=app), creator_key=ADA, version=latest, after_version=latest)
        assert reply.version == latest + 1
    assert ask(site, "download", f"{app}@{10**9 + 1}").version == 10**9 + 1
    assert site.try_publish(id=app, version=2 * 10**9).status_code == 400


def test_name_and_description_change_without_a_file(site):
    app = site.publish(description="Old", tags=["a"], thumbnail_b64=b64(picture()))["id"]
    before, card = site.bundle(app), site.app(app)
    for _ in range(2):
        assert ask(site, "edit", "ada/portrait-studio", ADA, name="Faces").version == 2
    assert site.bundle(app) == before | {"manifest": before["manifest"] | {"name": "Faces", "edited": ["name"]}}
    assert all(site.app(app)[part] == card[part] for part in ("description", "tags", "creator", "has_thumbnail"))
    site.delete(f"/v1/apps/{app}", headers=bearer(ADA))
    assert ask(site, "edit", "ada/faces", ADA, description="").version == 3
    assert [(own.status, own.description) for own in ask(site, "own_apps", ADA)] == [("unpublished", "")]
    site.publish(key=BOB)
    for body, sender, status in [({"name": "x"}, BOB, 403), ({"name": " "}, ADA, 400), ({"name": ADA}, ADA, 400)]:
        assert site.post(f"/v1/apps/{app}/edit", body, headers=bearer(sender)).status_code == status


def test_samples_are_withdrawn_from_every_version(site):
    other = picture(colour="red")
    app = site.publish(deps=naming(PICTURE))["id"]
    site.publish(id=app, deps=naming(other))
    for raw in (PICTURE, other):
        send(site, app, raw).raise_for_status()
    assert site.delete(f"/v1/apps/{app}/samples", headers=bearer(another_key(site, "ci"))).status_code == 403
    assert len(ask(site, "public_samples", app, ADA)) == 2
    assert [ask(site, "withdraw_samples", app, ADA) for _ in range(2)] == [2, 0]
    site.publish(id=app, deps=naming(other))
    assert [site.get(path(app, raw)).status_code for raw in (PICTURE, other)] == [404, 404]
    assert site.call(integrity.collect_garbage, quietly) == 2
    send(site, app, other).raise_for_status()
    assert [site.get(path(app, raw)).status_code for raw in (PICTURE, other)] == [404, 200]


@pytest.mark.parametrize("while_unlisted", [False, True])
def test_mirrors_drop_a_withdrawn_sample_and_a_removed_thumbnail(start, while_unlisted):
    source, copy, second_hand = start(), start(), start()
    app = source.publish(deps=naming(PICTURE), thumbnail_b64=b64(PICTURE))["id"]
    send(source, app, PICTURE).raise_for_status()
    show(source, app, [picture(colour="red")])

    def follow():
        assert copy.call(sync.mirror, source.url, quietly).left_out == []
        assert second_hand.call(sync.mirror, copy.url, quietly).left_out == []
        return [second_hand.get(address).status_code for address in (path(app, PICTURE), f"/v1/apps/{app}/thumbnail")]

    assert follow() == [200, 200]
    if while_unlisted:
        ask(source, "unpublish", app, ADA)
    ask(source, "withdraw_samples", app, ADA)
    ask(source, "set_thumbnail", app, None, ADA)
    follow()
    ask(source, "restore", app, ADA)
    assert follow() == [404, 404] and second_hand.app(app)["examples"]
    send(source, app, PICTURE).raise_for_status()
    ask(source, "set_thumbnail", app, PICTURE, ADA)
    assert follow() == [200, 200]


def test_a_thumbnail_is_replaced_and_removed_without_a_version(site):
    app = site.publish(thumbnail_b64=b64(picture()))["id"]
    show(site, app, [picture(colour="blue")])
    first = thumbnail(site, app)
    ask(site, "set_thumbnail", app, picture(colour="red"), ADA)
    assert thumbnail(site, app) not in (None, first)
    assert site.delete(f"/v1/apps/{app}/thumbnail", headers=bearer(another_key(site, "ci"))).status_code == 403
    ask(site, "set_thumbnail", "ada/portrait-studio", None, ADA)
    assert (thumbnail(site, app), site.app(app)["has_thumbnail"], site.app(app)["version"]) == (None, False, 1)
    show(site, app, [picture(colour="green")])
    assert thumbnail(site, app) is None and ask(site, "own_apps", ADA)[0].thumbnail_chosen
    assert site.call(integrity.verify, quietly).problems == []


def test_an_apps_own_thumbnail_outlasts_the_example_of_the_same_picture(site):
    app = site.publish(thumbnail_b64=b64(picture()))["id"]
    own = thumbnail(site, app)
    [example] = show(site, app, [picture()])
    assert site.get(example["poster"]).content == own
    show(site, app)
    assert thumbnail(site, app) == own


async def copy_into_schema(revision, source_url, target_url):
    """Fills a blank database with as much of another's rows as an earlier schema holds."""
    source, target = Database(source_url, 1, None), Database(target_url, 1, None)
    async with source.snapshot() as reading, target.transaction() as writing:
        await migrate.upgrade(writing, revision)
        await execute(writing, "DELETE FROM facts")
        for table in metadata.sorted_tables:
            listing = """SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(:name)
                         AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"""
            columns = ", ".join(f'"{name}"' for name in await column(writing, listing, name=table.name))
            if columns:
                whole = "to_jsonb(t) || jsonb_build_object('terms', '')"  # which `search` had then
                rows = await scalar(reading, f"SELECT CAST(json_agg({whole}) AS text) FROM {table.name} t")
                copied = f"json_populate_recordset(CAST(NULL AS {table.name}), CAST(CAST(:rows AS text) AS json))"
                await execute(
                    writing, f"INSERT INTO {table.name} ({columns}) SELECT {columns} FROM {copied}", rows=rows
                )
        for numbered, serial in (("changes", "seq"), ("audit_log", "id")):
            await execute(writing, f"SELECT setval(pg_get_serial_sequence('{numbered}', '{serial}'), 1000)")
    await source.close()
    await target.close()


def test_an_upgrade_tells_a_borrowed_thumbnail_from_an_apps_own(start, site, new_database):
    borrowing, owning = site.publish()["id"], site.publish("Own", thumbnail_b64=b64(picture(colour="red")))["id"]
    for app in (borrowing, owning):
        show(site, app, [picture()])
    earlier = new_database(migrated=False)
    in_own_loop(copy_into_schema("0012", site.settings.database_url, earlier))
    upgraded = start(database_url=earlier, data_dir=site.settings.data_dir)
    assert upgraded.names(q="portr") == ["Portrait Studio"]
    for app in (borrowing, owning):
        show(upgraded, app)
    assert [upgraded.app(app)["has_thumbnail"] for app in (borrowing, owning)] == [False, True]


def test_examples_that_are_added_at_once_are_all_there(site):
    app = site.publish()["id"]

    async def add(colour):
        async with RegistryClient(site.url) as client:
            await examples.change_examples(
                transport_of(client), app, ADA, add=[[examples.prepare_example(picture(colour=colour), "it")]]
            )

    async def add_all():
        await asyncio.gather(*map(add, ("red", "green", "blue")))

    in_own_loop(add_all())
    assert len(site.app(app)["examples"]) == 3


def test_a_key_that_only_publishes_adds_examples_and_removes_none(site):
    app, ci = site.publish()["id"], another_key(site, "ci")
    [first] = show(site, app, [picture()])
    second = upload(site, app, picture(colour="red"), key=ci).json()["id"]
    assert arrange(site, app, [[second]], key=ci).status_code == 403
    assert arrange(site, app, [[second], [first["id"]]], key=ci).status_code == 200


def test_dropped_examples_count_until_they_are_deleted(start):
    site = start(rate_limits=True, quota_mb=1)
    app = site.publish()["id"]

    def noise():
        Image.frombytes("RGB", (350, 350), os.urandom(350 * 350 * 3)).save(saved := io.BytesIO(), "PNG")
        return saved.getvalue()

    for _ in range(4):
        reply = upload(site, app, noise())
        if reply.status_code != 200:
            break
        arrange(site, app, [[reply.json()["id"]]]).raise_for_status()
        arrange(site, app, []).raise_for_status()
    stored = sum(file.stat().st_size for file in (site.settings.data_dir / "blobs").glob("*/*"))
    assert stored <= 2**20
    site.call(integrity.collect_garbage, quietly)
    assert upload(site, app, noise()).status_code == 200


def test_a_key_lists_only_the_apps_that_it_may_touch(site):
    allowed, secret = site.publish("Allowed")["id"], site.publish("Secret")["id"]
    site.delete(f"/v1/apps/{secret}", headers=bearer(ADA))
    another_key(site, "other", apps=[secret])
    limited, recovery = another_key(site, "ci", apps=[allowed]), another_key(site, "safe", "recovery")
    listed = [[app.name for app in ask(site, "own_apps", one)] for one in (ADA, limited, recovery)]
    assert listed == [["Secret", "Allowed"], ["Allowed"], []]
    assert secret not in site.get("/v1/me", headers=bearer(limited)).text


@pytest.mark.parametrize("room", [1, 10_000])
def test_own_apps_come_in_pages_of_bounded_size(site, monkeypatch, room):
    monkeypatch.setattr("registry.services.accounts.own_apps.PAGE_BYTES", room, raising=False)
    ids = [site.publish(f"App {number}", description="x" * 4000)["id"] for number in range(7)]
    assert len(site.get("/v1/me/apps", headers=bearer(ADA)).content) < room + 5000
    assert [app.id for app in ask(site, "own_apps", ADA)] == ids[::-1]
