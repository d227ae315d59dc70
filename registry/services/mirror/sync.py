"""Keeps a copy of another registry's apps. They have no owner here, so nobody can change them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...bundle import fields
from ...bundle.errors import Conflict, InvalidApp
from ...bundle.limits import MAX_CHANGELOG
from ...client import App, RegistryClient, RegistryError, Version
from ...protocol.publish_request import read_extras
from ...protocol.replies import ChangeKind, MirroredApp
from ...protocol.requests import ReasonBody
from ...storage import apps, changes, samples, shared_values, slugs, versions
from ...storage.changes import Change
from ...storage.database.connections import Connection
from .. import slugs as naming
from .. import store_owner
from ..catalogue import indexes
from ..context import Progress, Registry
from ..errors import Forbidden
from ..moderation import blocklist, erasure
from ..publishing import copied_apps, sample_uploads, thumbnails
from ..publishing.copied_apps import Outcome
from ..publishing.releases import Blob, Release, add_version, save_app, store_blobs, take_turn
from ..search.language import vocabulary
from . import examples, upstream

_NO_BUNDLE = versions.Contents("", "", hide_workflow=False, hosted_only=False, derived=None)


class Selection(NamedTuple):
    """Handles and tags. Either, if empty, lets all through."""

    creators: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    @classmethod
    def of(cls, creators: Iterable[str], tags: Iterable[str]) -> "Selection":
        return cls(tuple(sorted(set(map(naming.slugify, creators)))), tuple(sorted(set(map(fields.caseless, tags)))))

    def takes(self, app: MirroredApp) -> bool:
        has_tag = not self.tags or any(fields.caseless(tag) in self.tags for tag in app.tags)
        return has_tag and (not self.creators or app.handle in self.creators)


_EVERYTHING = Selection()


async def mirror(
    registry: Registry,
    url: str,
    progress: Progress,
    from_start: bool = False,
    erase: bool = False,
    only: Selection = _EVERYTHING,
) -> Outcome:
    """Every step can be repeated, so an interrupted run is simply run again.

    An app that the source has erased is unlisted, and with `erase` it is erased here too.
    A copy that no longer fits `only` is unlisted, and another selection reads all changes again.
    """
    registry.require_writable()
    if erase:
        await store_owner.require_holder(registry)
    async with RegistryClient(url) as client:
        job, bookmark = _Job(registry, client, only), f"mirror {client.url}"
        cursor = await _resume(registry, bookmark, only, from_start)
        page, done = await upstream.changes_after(client, cursor), 0
        if page is None:
            await job.follow_worker(progress)
        while page and page.changes and page.next_cursor != cursor:
            for change in page.changes:
                progress("Applying changes", done := done + 1, None)
                with job.leaving_out(change.id, change.app.slug if change.app else ""):
                    if change.kind == "withdraw-samples":
                        await job.withdraw_samples(fields.app_id(change.id))
                    await job.apply(fields.app_id(change.id), change.app)
                    if erase and change.kind == "erase" and change.app is None:
                        await job.erase(fields.app_id(change.id))
            async with registry.write() as transaction:
                await shared_values.put(transaction, bookmark, cursor := page.next_cursor)
            page = await upstream.changes_after(client, cursor)
        if erase:
            await erasure.finish(registry)
        return job.outcome


async def _resume(registry: Registry, bookmark: str, only: Selection, from_start: bool) -> str:
    selection, name = "" if only == _EVERYTHING else json.dumps(only), f"selection of {bookmark}"
    async with registry.write() as transaction:
        if selection != (await shared_values.get(transaction, name) or ""):
            await shared_values.put(transaction, name, selection)
            await shared_values.put(transaction, bookmark, "")
        return "" if from_start else await shared_values.get(transaction, bookmark) or ""


class _Job:
    def __init__(self, registry: Registry, client: RegistryClient, only: Selection) -> None:
        self.registry, self.client, self.only, self.outcome = registry, client, only, Outcome()

    @contextmanager
    def leaving_out(self, app_id: str, slug: str | None) -> Iterator[None]:
        """One app's fault does not stop the rest. A fault of the connection does, so that nothing is skipped."""
        try:
            yield
        except (InvalidApp, Conflict, Forbidden) as error:
            self.outcome.leave_out(app_id, slug, error)
        except RegistryError as error:
            if error.status not in (404, 410) and not isinstance(error.__cause__, InvalidApp):
                raise
            self.outcome.leave_out(app_id, slug, error)

    async def apply(self, app_id: str, remote: MirroredApp | None) -> None:
        if remote is None or not self.only.takes(remote):
            return await self.remove(app_id)
        local, held = await self.local(app_id)
        if local and local.thumbnail and remote.thumbnail_sha256 is None:
            await self.remove_thumbnail(app_id)
        thumbnail = None
        if remote.thumbnail_sha256 and (local is None or local.thumbnail != remote.thumbnail_sha256):
            thumbnail = await upstream.thumbnail(self.registry, self.client, app_id)
        for version in sorted(remote.versions, key=lambda version: version.version):
            with self.leaving_out(app_id, f"{remote.slug}@{version.version}"):
                if held.get(version.version, version.sha256) != version.sha256:
                    raise Conflict("other bytes were mirrored under this version before")
                wanted = version.version not in held and not version.withdrawn
                release = await upstream.exact_release(self.registry, self.client, app_id, version) if wanted else None
                await self.save(app_id, remote, thumbnail, version, release)
                if not version.withdrawn:
                    await self.copy_samples(app_id, remote.slug, version.version)
        if local and not remote.versions:
            await self.save(app_id, remote, thumbnail)
        with self.leaving_out(app_id, f"the examples of {remote.slug}"):
            await examples.copy(self.registry, self.client, app_id, remote.examples, self.ours)
        return None

    async def remove_thumbnail(self, app_id: str) -> None:
        async with self.registry.write() as transaction:
            await take_turn(transaction, app_id)
            if app := self.ours(await apps.lock(transaction, app_id)):
                await thumbnails.show(transaction, app.number, None, self.registry.now())

    async def withdraw_samples(self, app_id: str) -> None:
        """Drop our copies, also of an app that is not listed. Any that the source gets again come with a change."""
        async with self.registry.write() as transaction:
            await take_turn(transaction, app_id)
            app = await apps.lock(transaction, app_id)
            if app and app.origin == self.client.url and not app.erased:
                await sample_uploads.drop_all(transaction, app.number, self.registry.now())

    async def copy_samples(self, app_id: str, slug: str, version: int) -> None:
        async with self.registry.db.autocommit() as connection:
            awaited = await samples.awaited(connection, app_id, version)
        for digest in awaited:
            with self.leaving_out(app_id, f"a sample of {slug}@{version}"):
                if blob := await upstream.sample(self.registry, self.client, app_id, digest):
                    await self.save_sample(app_id, blob)

    async def save_sample(self, app_id: str, blob: Blob) -> None:
        async with self.registry.write() as transaction:
            app = self.ours(await take_turn(transaction, app_id))
            assert app is not None  # apps are never deleted
            named = await sample_uploads.place_of(transaction, app.number, blob)
            await store_blobs(self.registry, transaction, blob)
            self.ours(await apps.lock(transaction, app_id))
            await sample_uploads.record(transaction, app.number, named, blob, self.registry.now())

    async def follow_worker(self, progress: Progress) -> None:
        listed = set()
        async for card in upstream.worker_cards(self.client):
            listed.add(card.id)
            progress("Reading the list", len(listed), None)
            with self.leaving_out(card.id, card.slug):
                await self.apply_card(card)
        async with self.registry.db.autocommit() as connection:
            unlisted = set(await apps.mirrored_live_ids(connection, self.client.url)) - listed
        for app_id in unlisted:
            try:
                await self.client.get(app_id)  # a list that moved under us can miss an app
            except RegistryError as error:
                if error.status != 404:
                    raise
                await self.remove(app_id)

    async def apply_card(self, card: App) -> None:
        app_id, remote = fields.app_id(card.id), upstream.remote_app(card)
        if not self.only.takes(remote):
            return await self.remove(app_id)
        local, held = await self.local(app_id)
        if fields.version(card.version, "its version") not in held:
            release = await upstream.worker_release(self.registry, self.client, card)
            version = release.as_version(max(card.version, 1), remote.updated_at)
            thumbnail = await upstream.thumbnail(self.registry, self.client, app_id)
            await self.save(app_id, remote, thumbnail, version, release)
        elif local and (local.unpublished or local.nsfw_declared != card.nsfw):
            await self.save(app_id, remote, None)
        return None

    async def local(self, app_id: str) -> tuple[apps.AppRow | None, dict[int, str]]:
        """Our copy of the app, and the digests of the versions that we hold."""
        async with self.registry.db.autocommit() as connection:
            app = self.ours(await apps.find(connection, app_id))
            return app, {
                row.version: row.sha256 for row in await versions.of_app(connection, app.number)
            } if app else {}

    def ours(self, app: apps.AppRow | None) -> apps.AppRow | None:
        if app and app.origin != self.client.url:
            raise Conflict("its id is taken here by an app that is not from that registry")
        if app and app.erased:
            raise Conflict("it was erased here")
        return app

    async def remove(self, app_id: str) -> None:
        async with self.registry.write() as transaction:
            app = await apps.lock(transaction, app_id)
            if app and app.origin == self.client.url and not app.unpublished:
                await apps.change(transaction, app.number, unpublished=True)
                await changes.record(transaction, await indexes.refresh(transaction, app.number), self.registry.now())
                self.outcome.removals += 1

    async def erase(self, app_id: str) -> None:
        async with self.registry.db.autocommit() as connection:
            app = await apps.find(connection, app_id)
        if app and app.origin == self.client.url and not app.erased:
            await erasure.begin(self.registry, "mirror", app_id, ReasonBody(reason="it was erased at its source"))
            self.outcome.erasures += 1

    async def save(
        self,
        app_id: str,
        remote: MirroredApp,
        thumbnail: Blob | None,
        version: Version | None = None,
        release: Release | None = None,
    ) -> None:
        await store_owner.require_may_add(self.registry)
        async with self.registry.write() as transaction:
            slug = copied_apps.checked_slug(remote.slug)
            self.ours(await take_turn(transaction, app_id))
            if release:
                await blocklist.refuse_blocked(transaction, release.needs)
            await store_blobs(self.registry, transaction, thumbnail, release.blob if release else None)
            existing = self.ours(await apps.lock(transaction, app_id))
            columns = await _columns(transaction, remote, self.client.url)
            # Under a handle that is someone else's here, the app would pass for theirs.
            displaced = columns["handle"] != remote.handle
            slug = f"{columns['handle']}/{slug.partition('/')[2]}" if displaced else slug
            number = await save_app(transaction, existing, app_id, columns, thumbnail)
            await naming.claim_slug(transaction, number, app_id, slug)
            for earlier in [] if displaced else sorted(remote.slugs):
                await slugs.claim(transaction, number, copied_apps.checked_slug(earlier))
            news = await self.save_version(transaction, number, version, release) if version else []
            news += await indexes.refresh(transaction, number, index=True)
            await changes.record(transaction, news or [Change(number, "update")], self.registry.now())
        self.outcome.versions += bool(release)

    async def save_version(
        self, transaction: Connection, number: int, version: Version, release: Release | None
    ) -> list[Change]:
        if held := next(
            (row for row in await versions.of_app(transaction, number) if row.version == version.version), None
        ):
            yanked, withdrawn = version.yanked, version.withdrawn
            if (held.yanked, held.withdrawn) == (yanked, withdrawn):  # as when a sample has come
                return [Change(number, "update", version.version)]
            await versions.set_flags(transaction, number, version.version, yanked=yanked, withdrawn=withdrawn)
            kind: ChangeKind = "withdraw" if withdrawn else "yank" if yanked else "unyank"
            return [Change(number, kind, version.version)]
        size = len(release.blob.data) if release else version.size
        version = version.model_copy(update={"changelog": version.changelog[:MAX_CHANGELOG], "size": size})
        if release:
            return await add_version(transaction, number, release, version)
        await versions.add(transaction, number, version, _NO_BUNDLE)
        return [Change(number, "withdraw", version.version)]


async def _columns(transaction: Connection, remote: MirroredApp, origin: str) -> apps.Columns:
    extras = read_extras({"tags": remote.tags, "license": remote.license}, remote.creator)
    wanted = copied_apps.checked_slug(f"{remote.handle}/app").partition("/")[0]
    return {
        "origin": origin,
        "creator_name": extras.creator_name,
        "handle": await naming.claim_handle(transaction, wanted, None, extras.creator_name),
        "tags": extras.tags or [],
        "tasks": [name for name in dict.fromkeys(remote.tasks) if name in vocabulary.tasks()],
        "license": extras.license or "",
        "nsfw_declared": remote.nsfw,
        "unpublished": False,
        "created_at": remote.created_at,
        "updated_at": remote.updated_at,
    }
