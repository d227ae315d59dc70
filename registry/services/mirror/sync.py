"""Keeps a copy of another registry's apps. They have no owner here, so nobody can change them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...bundle import fields
from ...bundle.errors import Conflict, InvalidApp
from ...bundle.limits import MAX_CHANGELOG
from ...client import App, RegistryClient, RegistryError, Version
from ...protocol.publish_request import read_listing
from ...protocol.replies import ChangeKind, MirroredApp
from ...protocol.requests import RemovalBody
from ...storage import apps, changes, names, samples, shared_values, slugs, versions
from ...storage.changes import FeedEntry
from ...storage.database.connections import Connection
from .. import store_owner
from ..accounts import lookalikes
from ..attachments.blobs import Blob, store_blobs, take_upload_turn
from ..attachments.editors import MirrorEditor
from ..catalogue import indexes
from ..context import Progress, Registry
from ..errors import Forbidden
from ..moderation import blocklist, erasure
from ..publishing.copied_apps import CopyOutcome, checked_slug
from ..publishing.releases import Release, add_version, save_app
from ..search.language import vocabulary
from ..slugs import claim_handle, claim_slug, slugify
from . import upstream
from .advisories import copy_advisories
from .attachments import AttachmentCopier

_NO_BUNDLE = versions.Contents("", "", hide_workflow=False, hosted_only=False, derived=None)


class Selection(NamedTuple):
    """A Selection names the handles and the tags of the apps to mirror. Either, if empty, lets all through."""

    creators: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    @classmethod
    def of(cls, creators: Iterable[str], tags: Iterable[str]) -> "Selection":
        handles = {slugify(creator) for creator in creators}
        caseless_tags = {fields.caseless(tag) for tag in tags}
        return cls(tuple(sorted(handles)), tuple(sorted(caseless_tags)))

    def includes(self, app: MirroredApp) -> bool:
        if self.creators and app.handle not in self.creators:
            return False
        if not self.tags:
            return True
        return any(fields.caseless(tag) in self.tags for tag in app.tags)


_EVERYTHING = Selection()


async def mirror(
    registry: Registry,
    url: str,
    progress: Progress,
    from_start: bool = False,
    erase: bool = False,
    only: Selection = _EVERYTHING,
) -> CopyOutcome:
    """Bring our copy of the registry at `url` up to date. An interrupted run is simply run again.

    An app that the source has erased is unlisted, and with `erase` it is erased here too.
    A copy that no longer fits `only` is unlisted, and another selection reads all changes again.
    """
    registry.require_writable()
    if erase:
        await store_owner.require_holder(registry)
    async with RegistryClient(url) as client:
        run = _MirrorRun(registry, client, only)
        await run.follow_source(progress, from_start, erase)
        if erase:
            await erasure.finish(registry)
        return run.outcome


class _MirrorRun:
    """A _MirrorRun is one pass over a source. Every step of it can be repeated."""

    def __init__(self, registry: Registry, client: RegistryClient, selection: Selection) -> None:
        self.registry = registry
        self.client = client
        self.selection = selection
        self.editor = MirrorEditor(client.url)
        self.attachments = AttachmentCopier(registry, client)
        self.cursor_name = f"mirror {client.url}"
        self.outcome = CopyOutcome()

    async def follow_source(self, progress: Progress, from_start: bool, erase: bool) -> None:
        """Apply the source's changes page by page, and store the cursor after each."""
        cursor = await self.starting_cursor(from_start)
        page = await upstream.changes_after(self.client, cursor)
        if page is None:
            await self.follow_worker(progress)
            return
        applied = 0
        while page and page.changes and page.next_cursor != cursor:
            for change in page.changes:
                applied += 1
                progress("Applying changes", applied, None)
                slug = change.app.slug if change.app else ""
                with self.leaving_out(change.id, slug):
                    await self.apply_change(fields.app_id(change.id), change.kind, change.app, erase)
            cursor = page.next_cursor
            async with self.registry.write() as transaction:
                await shared_values.put(transaction, self.cursor_name, cursor)
            page = await upstream.changes_after(self.client, cursor)
        await copy_advisories(self.registry, self.client, progress)

    async def starting_cursor(self, from_start: bool) -> str:
        """Return where the last run stopped, unless that had another selection."""
        selection_name = f"selection of {self.cursor_name}"
        selection = "" if self.selection == _EVERYTHING else json.dumps(self.selection)
        async with self.registry.write() as transaction:
            last_selection = await shared_values.get(transaction, selection_name) or ""
            if selection != last_selection:
                await shared_values.put(transaction, selection_name, selection)
                await shared_values.put(transaction, self.cursor_name, "")
            if from_start:
                return ""
            return await shared_values.get(transaction, self.cursor_name) or ""

    @contextmanager
    def leaving_out(self, app_id: str, slug: str | None) -> Iterator[None]:
        """Note one app's fault and go on. A fault of the connection stops the run, so that nothing is skipped."""
        try:
            yield
        except (InvalidApp, Conflict, Forbidden) as error:
            self.outcome.leave_out(app_id, slug, error)
        except RegistryError as error:
            is_apps_fault = error.status in (404, 410) or isinstance(error.__cause__, InvalidApp)
            if not is_apps_fault:
                raise
            self.outcome.leave_out(app_id, slug, error)

    async def apply_change(self, app_id: str, kind: str, remote: MirroredApp | None, erase: bool) -> None:
        """Apply one entry of the feed. `remote` is the app as it is now, or None if the source does not list it."""
        if kind == "withdraw-samples" and await self.has_copy(app_id):  # also of an app that is not listed
            await self.attachments.withdraw_samples(app_id)
        if remote is not None and self.selection.includes(remote):
            await self.copy_app(app_id, remote)
        else:
            await self.unlist(app_id)
        if erase and kind == "erase" and remote is None:
            await self.erase(app_id)

    async def copy_app(self, app_id: str, remote: MirroredApp) -> None:
        local, local_digests = await self.read_copy(app_id)
        local_thumbnail = local.thumbnail if local else None
        if local_thumbnail and remote.thumbnail_sha256 is None:
            await self.attachments.remove_thumbnail(app_id)
        thumbnail = None
        if remote.thumbnail_sha256 and remote.thumbnail_sha256 != local_thumbnail:
            thumbnail = await upstream.fetch_thumbnail(self.registry, self.client, app_id)

        for version in sorted(remote.versions, key=lambda version: version.version):
            with self.leaving_out(app_id, f"{remote.slug}@{version.version}"):
                await self.copy_version(app_id, remote, thumbnail, version, local_digests.get(version.version))
        if local and not remote.versions:
            await self.save(app_id, remote, thumbnail)

        with self.leaving_out(app_id, f"the examples of {remote.slug}"):
            await self.attachments.copy_examples(app_id, remote.examples)

    async def copy_version(
        self, app_id: str, remote: MirroredApp, thumbnail: Blob | None, version: Version, local_digest: str | None
    ) -> None:
        if local_digest not in (None, version.sha256):
            raise Conflict("other bytes were mirrored under this version before")
        release = None
        if local_digest is None and not version.withdrawn:
            release = await upstream.fetch_release(self.registry, self.client, app_id, version)
        await self.save(app_id, remote, thumbnail, version, release)
        if version.withdrawn:
            return
        async with self.registry.db.autocommit() as connection:
            missing_samples = await samples.awaited(connection, app_id, version.version)
        for digest in missing_samples:
            with self.leaving_out(app_id, f"a sample of {remote.slug}@{version.version}"):
                await self.attachments.copy_sample(app_id, digest)

    async def follow_worker(self, progress: Progress) -> None:
        """Copy the apps that the Worker lists, and unlist those that it no longer has."""
        listed_ids = set()
        async for card in upstream.worker_cards(self.client):
            listed_ids.add(card.id)
            progress("Reading the list", len(listed_ids), None)
            with self.leaving_out(card.id, card.slug):
                await self.copy_worker_app(card)
        async with self.registry.db.autocommit() as connection:
            copied_ids = set(await apps.mirrored_live_ids(connection, self.client.url))
        for app_id in copied_ids - listed_ids:
            try:
                await self.client.get(app_id)  # a list that moved under us can miss an app
            except RegistryError as error:
                if error.status != 404:
                    raise
                await self.unlist(app_id)

    async def copy_worker_app(self, card: App) -> None:
        app_id = fields.app_id(card.id)
        remote = upstream.app_of_card(card)
        if not self.selection.includes(remote):
            await self.unlist(app_id)
            return
        local, local_digests = await self.read_copy(app_id)
        if fields.version(card.version, "its version") not in local_digests:
            release = await upstream.fetch_worker_release(self.registry, self.client, card)
            version = release.as_version(max(card.version, 1), remote.updated_at)
            thumbnail = await upstream.fetch_thumbnail(self.registry, self.client, app_id)
            await self.save(app_id, remote, thumbnail, version, release)
        elif local and (local.unpublished or local.nsfw_declared != card.nsfw):
            await self.save(app_id, remote, thumbnail=None)

    async def read_copy(self, app_id: str) -> tuple[apps.AppRow | None, dict[int, str]]:
        """Return our copy of the app, and the digest of each version that we hold."""
        async with self.registry.db.autocommit() as connection:
            app = await apps.find(connection, app_id)
            if app is None:
                return None, {}
            self.editor.require_may_change(app)
            local_versions = await versions.of_app(connection, app.number)
        return app, {version.version: version.sha256 for version in local_versions}

    async def has_copy(self, app_id: str) -> bool:
        """Say whether the app was copied from this source, and has not been erased."""
        async with self.registry.db.autocommit() as connection:
            app = await apps.find(connection, app_id)
        return app is not None and app.origin == self.client.url and not app.erased

    async def unlist(self, app_id: str) -> None:
        async with self.registry.write() as transaction:
            app = await apps.lock(transaction, app_id)
            if app is None or app.origin != self.client.url or app.unpublished:
                return
            await apps.change(transaction, app.number, unpublished=True)
            feed_entries = await indexes.refresh(transaction, app.number)
            await changes.record(transaction, feed_entries, self.registry.now())
            self.outcome.removals += 1

    async def erase(self, app_id: str) -> None:
        if await self.has_copy(app_id):
            why = RemovalBody(reason="it was erased at its source")
            await erasure.begin(self.registry, "mirror", app_id, why, may_return=True)  # the source decides that
            self.outcome.erasures += 1

    async def save(
        self,
        app_id: str,
        remote: MirroredApp,
        thumbnail: Blob | None,
        version: Version | None = None,
        release: Release | None = None,
    ) -> None:
        """Store an app's listing, and one of its versions if that is given. `release` is a bundle that we lack."""
        await store_owner.require_may_add(self.registry)
        async with self.registry.write() as transaction:
            checked_slug(remote.slug)
            copy = await take_upload_turn(transaction, app_id)
            self.editor.require_may_change(copy)
            await lookalikes.require_free(transaction, read_listing({}, remote.creator).creator_name, None, copy)
            blobs = [thumbnail]
            if release:
                await blocklist.refuse_blocked(transaction, release.needs)
                blobs.append(release.blob)
            await store_blobs(self.registry, transaction, blobs)

            existing = await apps.lock(transaction, app_id)
            self.editor.require_may_change(existing)
            columns = await _app_columns(transaction, remote, self.client.url)
            number = await save_app(transaction, existing, app_id, columns, thumbnail)
            await _claim_slugs(transaction, number, app_id, remote, columns["handle"])
            await names.copy_featured(transaction, number, remote.featured)

            feed_entries = []
            if version:
                feed_entries += await _save_version(transaction, number, version, release)
            feed_entries += await indexes.refresh(transaction, number, index=True)
            await changes.record(transaction, feed_entries or [FeedEntry(number, "update")], self.registry.now())
        if release:
            self.outcome.versions += 1


async def _app_columns(transaction: Connection, remote: MirroredApp, origin: str) -> apps.Columns:
    listing = read_listing({"tags": remote.tags, "license": remote.license}, remote.creator)
    wanted_handle = checked_slug(f"{remote.handle}/app").partition("/")[0]
    return {
        "origin": origin,
        "creator_name": listing.creator_name,
        "handle": await claim_handle(transaction, wanted_handle, None, listing.creator_name),
        "tags": listing.tags or [],
        "tasks": [name for name in dict.fromkeys(remote.tasks) if name in vocabulary.tasks()],
        "license": listing.license or "",
        "nsfw_declared": remote.nsfw,
        "verified_at_source": remote.verified,
        "based_on_id": remote.based_on.id.lower() if remote.based_on else None,
        "based_on_version": remote.based_on.version if remote.based_on else None,
        "unpublished": False,
        "created_at": remote.created_at,
        "updated_at": remote.updated_at,
    }


async def _claim_slugs(transaction: Connection, app: int, app_id: str, remote: MirroredApp, handle: str) -> None:
    if handle != remote.handle:
        # The source's handle is someone else's here, and under it the app would pass for theirs.
        name = remote.slug.partition("/")[2]
        await claim_slug(transaction, app, app_id, f"{handle}/{name}")
        return
    await claim_slug(transaction, app, app_id, remote.slug)
    for former_slug in sorted(remote.slugs):
        await slugs.claim(transaction, app, checked_slug(former_slug))


async def _save_version(
    transaction: Connection, app: int, version: Version, release: Release | None
) -> list[FeedEntry]:
    """Add a version or update its flags, and return the entries for our own feed."""
    for local in await versions.of_app(transaction, app):
        if local.version == version.version:
            kind = await _copy_flags(transaction, app, local, version)
            return [FeedEntry(app, kind, version.version)]

    size = release.blob.size if release else version.size
    version = version.model_copy(update={"changelog": version.changelog[:MAX_CHANGELOG], "size": size})
    if release:
        return await add_version(transaction, app, release, version)
    await versions.add(transaction, app, version, _NO_BUNDLE)
    return [FeedEntry(app, "withdraw", version.version)]


async def _copy_flags(transaction: Connection, app: int, local: Version, remote: Version) -> ChangeKind:
    if local.yanked == remote.yanked and local.withdrawn == remote.withdrawn:  # as when a sample has come
        return "update"
    await versions.set_flags(transaction, app, remote.version, yanked=remote.yanked, withdrawn=remote.withdrawn)
    if remote.withdrawn:
        return "withdraw"
    return "yank" if remote.yanked else "unyank"
