"""Who may change an app's attached files: its owner, or the mirror that copied the app."""

from dataclasses import dataclass

from ...bundle.errors import Conflict
from ...protocol.replies import ChangeKind
from ...storage import apps, changes, moderation
from ...storage.database import locks
from ...storage.database.connections import Connection
from ..accounts import owners
from ..context import Registry
from ..errors import no_such_app
from .blobs import take_upload_turn


@dataclass(frozen=True)
class AppEdit:
    """An AppEdit is a transaction that has locked an app for someone who may change it."""

    transaction: Connection
    app: apps.AppRow
    now: int
    owner: owners.Owner | None  # None for a mirror

    def require_full_key(self, to: str) -> None:
        if self.owner:
            owners.require_full(self.owner, to)

    async def audit(self, action: str, detail: str = "") -> None:
        """Note in the audit log what the owner did. What a mirror copies is not noted."""
        if self.owner:
            await moderation.audit(self.transaction, self.now, self.owner.actor, action, self.app.id, detail)

    async def announce(self, kind: ChangeKind = "update", version: int | None = None) -> None:
        """Add an entry to the change feed. Call this last, since it locks the feed until the commit."""
        await changes.record(self.transaction, [changes.FeedEntry(self.app.number, kind, version)], self.now)


@dataclass(frozen=True)
class OwnerEditor:
    """An OwnerEditor changes the apps of the creator whose key it has."""

    key_hash: str

    async def admit(self, transaction: Connection, app_id: str) -> apps.AppRow:
        """Take the locks of a publish in their order, but none on a row, and check the key's rights."""
        owner = owners.unbanned(await owners.identify(transaction, self.key_hash))
        await locks.take(transaction, locks.CREATOR_UPLOAD, owner.creator_id)
        app = await take_upload_turn(transaction, app_id)
        return owners.controlled(app, owner)

    async def lock(self, registry: Registry, transaction: Connection, app_id: str) -> AppEdit:
        """Lock the creator and then the app, and check the key's rights."""
        owner = await owners.lock_owner(transaction, self.key_hash)
        app = await apps.lock(transaction, app_id)
        return AppEdit(transaction, owners.controlled(app, owner), registry.now(), owner)


@dataclass(frozen=True)
class MirrorEditor:
    """A MirrorEditor changes the apps that were copied from the registry at `origin`."""

    origin: str

    async def admit(self, transaction: Connection, app_id: str) -> apps.AppRow:
        return self._existing_copy(await take_upload_turn(transaction, app_id))

    async def lock(self, registry: Registry, transaction: Connection, app_id: str) -> AppEdit:
        app = self._existing_copy(await apps.lock(transaction, app_id))
        return AppEdit(transaction, app, registry.now(), owner=None)

    def require_may_change(self, app: apps.AppRow | None) -> None:
        """Refuse an app that is not a copy from the origin, or that was erased. An id that is free passes."""
        if app is None:
            return
        if app.origin != self.origin:
            raise Conflict("its id is taken here by an app that is not from that registry")
        if app.erased:
            raise Conflict("it was erased here")

    def _existing_copy(self, app: apps.AppRow | None) -> apps.AppRow:
        if app is None:
            raise no_such_app()
        self.require_may_change(app)
        return app


Editor = OwnerEditor | MirrorEditor
