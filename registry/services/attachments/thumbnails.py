"""An app's thumbnail. Replacing or removing it makes no version."""

from dataclasses import dataclass

from ...bundle.errors import NotFound
from ...media.thumbnail import is_thumbnail, make_thumbnail
from ...storage import apps, blob_uses
from ...storage.blobs.store import digest_of
from ...storage.database.connections import Connection
from ...storage.examples import BlobRef
from ..catalogue import indexes
from ..catalogue.details import StoredBlob
from ..context import Registry
from ..workers.pool import Source
from . import pipeline
from .blobs import Blob, blob_of
from .editors import AppEdit, OwnerEditor
from .pipeline import Attachment, ServedFile


@dataclass(frozen=True)
class Thumbnail(Attachment):
    picture: Blob

    @property
    def blobs(self) -> list[Blob]:
        return [self.picture]

    async def record(self, edit: AppEdit) -> None:
        await edit.audit("set-thumbnail", self.picture.digest)
        await apps.change(edit.transaction, edit.app.number, thumbnail_chosen=True)
        await show(edit, BlobRef(self.picture.digest, self.picture.size))

    @staticmethod
    async def locate(connection: Connection, app: apps.LiveApp, name: str, rendition: str) -> ServedFile:
        if app.thumbnail is None:
            raise NotFound("this app has no thumbnail")
        return ServedFile(StoredBlob(app.thumbnail, app.thumbnail_size), "image/webp")


async def check(registry: Registry, body: Source, sender: str = "") -> Thumbnail:
    """Have a worker make a thumbnail of an uploaded picture."""
    return await registry.offload(_check, body, sender)


def _check(raw: bytes) -> Thumbnail:
    return Thumbnail(thumbnail_of(raw))


def thumbnail_of(raw: bytes) -> Blob:
    """Make a thumbnail of an uploaded picture. This runs in a worker."""
    return blob_of(make_thumbnail(raw), alias=digest_of(raw))


def copied_thumbnail(raw: bytes) -> Blob:
    """Return another registry's thumbnail, with its own bytes if they are fit to serve. This runs in a worker."""
    if is_thumbnail(raw):
        return blob_of(raw)
    return thumbnail_of(raw)


async def remove(registry: Registry, key_hash: str, app_id: str) -> None:
    """Remove an app's thumbnail for its owner. From then on, no example stands in for it."""
    async with pipeline.editing(registry, OwnerEditor(key_hash), app_id) as edit:
        edit.require_full_key("remove a thumbnail")
        await apps.change(edit.transaction, edit.app.number, thumbnail_chosen=True)
        if edit.app.thumbnail:
            await edit.audit("remove-thumbnail")
            await show(edit, None)


async def show(edit: AppEdit, picture: BlobRef | None) -> None:
    """Put a thumbnail, or none, on the app's card and into the change feed. Call this last."""
    await set_thumbnail(edit.transaction, edit.app.number, picture)
    await indexes.refresh(edit.transaction, edit.app.number)
    await edit.announce()


async def set_thumbnail(transaction: Connection, app: int, picture: BlobRef | None, lent: bool = False) -> None:
    """Replace or remove the rows of an app's thumbnail. One that is `lent` by an example goes with that example."""
    await blob_uses.remove(transaction, app, "thumbnail")
    if picture is None:
        await apps.change(transaction, app, thumbnail=None, thumbnail_size=0, thumbnail_lent=False)
        return
    await apps.change(transaction, app, thumbnail=picture.digest, thumbnail_size=picture.size, thumbnail_lent=lent)
    await blob_uses.add(transaction, app, "thumbnail", blob_uses.WHOLE_APP, picture.digest, picture.size)
