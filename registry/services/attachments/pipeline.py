"""The one path by which an attached file of any kind is stored, changed and served."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from ...storage import apps
from ...storage.database.connections import Connection
from .. import store_owner
from ..catalogue.details import StoredBlob, live_app
from ..context import Registry
from .blobs import Blob, check_quota, store_blobs, take_upload_turn
from .editors import AppEdit, Editor, OwnerEditor


class ServedFile(NamedTuple):
    blob: StoredBlob
    media_type: str


class Attachment(ABC):
    """An Attachment is a file that a worker has checked, ready to be stored. Each subclass is one kind of file."""

    @property
    @abstractmethod
    def blobs(self) -> list[Blob]:
        """The blobs are all that is stored for the file."""

    async def is_new(self, connection: Connection, app: apps.AppRow) -> bool:
        """Say whether the app lacks this file, or raise if it cannot have it. Only a new file is recorded."""
        return True

    @abstractmethod
    async def record(self, edit: AppEdit) -> None:
        """Write the file's rows, those in `blob_uses` included. Its blobs are stored by now."""

    @staticmethod
    @abstractmethod
    async def locate(connection: Connection, app: apps.LiveApp, name: str, rendition: str) -> ServedFile:
        """Return the app's file of this kind and name, or raise `NotFound`."""


async def upload(registry: Registry, key_hash: str, app_id: str, attachment: Attachment) -> None:
    """Attach a file to an app for its owner. Only a few uploads are stored at once, so this may wait."""
    async with registry.publishing:
        await attach(registry, OwnerEditor(key_hash), app_id, attachment)


async def attach(registry: Registry, editor: Editor, app_id: str, attachment: Attachment) -> None:
    """Store a file's blobs and then its rows, so that a crash leaves no row without its blob."""
    await store_owner.require_may_add(registry)
    async with registry.write() as transaction:
        # No row is locked until the blobs are stored, so a store that hangs holds up no takedown.
        app = await editor.admit(transaction, app_id)
        is_new = await attachment.is_new(transaction, app)
        if is_new and app.creator_id is not None:  # a mirrored app has no creator, and so no quota
            await check_quota(registry, transaction, app.creator_id, attachment.blobs)
        await store_blobs(registry, transaction, attachment.blobs)

        # This checks the rights again, since a moderator may have acted meanwhile.
        edit = await editor.lock(registry, transaction, app_id)
        if is_new:
            await attachment.record(edit)


@asynccontextmanager
async def editing(registry: Registry, editor: Editor, app_id: str) -> AsyncIterator[AppEdit]:
    """Lock an app for a change that stores no blob, such as a withdrawal, once no upload to it is under way."""
    async with registry.write() as transaction:
        await take_upload_turn(transaction, app_id)
        yield await editor.lock(registry, transaction, app_id)


async def find(
    registry: Registry, app_id: str, kind: type[Attachment], name: str = "", rendition: str = "whole"
) -> ServedFile:
    """Return a file of an app that the public may see."""

    async def locate(connection: Connection) -> ServedFile:
        app = await live_app(connection, app_id)
        return await kind.locate(connection, app, name, rendition)

    return await registry.read(locate)
