"""Samples are the input files that an app's form starts with. A version names them, and they are uploaded after it."""

from dataclasses import dataclass
from functools import partial

from ...bundle.errors import InvalidApp, NotFound
from ...bundle.fields import DIGEST
from ...media.metadata import has_metadata
from ...storage import apps, blob_uses, samples
from ...storage.database.connections import Connection
from ...storage.samples import NamedSample
from ..accounts import owners
from ..catalogue.details import StoredBlob
from ..context import Registry
from ..errors import Gone
from ..workers.pool import Source
from . import pipeline
from .blobs import Blob, blob_of
from .editors import AppEdit, OwnerEditor
from .pipeline import Attachment, ServedFile


@dataclass(frozen=True)
class SampleFile(Attachment):
    blob: Blob

    @property
    def blobs(self) -> list[Blob]:
        return [self.blob]

    async def is_new(self, connection: Connection, app: apps.AppRow) -> bool:
        named = await self._as_named(connection, app.number)
        return not named.held

    async def record(self, edit: AppEdit) -> None:
        named = await self._as_named(edit.transaction, edit.app.number)
        await edit.audit("upload-sample", self.blob.digest)
        await blob_uses.add(
            edit.transaction, edit.app.number, "sample", blob_uses.WHOLE_APP, self.blob.digest, self.blob.size
        )
        # This brings back a mirror that saw the version before the sample was here.
        await edit.announce("update", named.version)

    @staticmethod
    async def locate(connection: Connection, app: apps.LiveApp, name: str, rendition: str) -> ServedFile:
        named = await find_uploaded(connection, app.number, name)
        if named.version is None:
            raise Gone("this sample was withdrawn with its version, when the creator hid the app's workflow")
        return ServedFile(StoredBlob(name, named.size), "application/octet-stream")

    async def _as_named(self, connection: Connection, app: int) -> NamedSample:
        for named in await _wanted(connection, app, self.blob.digest):
            if named.size == self.blob.size:
                return named
        raise InvalidApp(f"the sample has {self.blob.size:,} bytes, and the app names it with another size")


async def require_wanted(registry: Registry, key_hash: str, app_id: str, digest: str) -> None:
    """Refuse a sample before its body is read, so that only an app's owner can make a worker decode anything."""
    async with registry.db.autocommit() as connection:
        app = await owners.own_app(connection, key_hash, app_id)
        await _wanted(connection, app.number, digest)


async def check(registry: Registry, digest: str, body: Source, sender: str = "") -> SampleFile:
    """Have a worker check that a sample has its digest and holds no metadata."""
    return await registry.offload(partial(_check, digest), body, sender)


def _check(digest: str, raw: bytes) -> SampleFile:
    blob = blob_of(raw)
    if blob.digest != digest:
        raise InvalidApp("the sample does not have the SHA-256 digest that it was sent under")
    if has_metadata(raw, "the sample"):  # taking it out here would change the digest that the bundle names
        raise InvalidApp("the sample holds metadata, which may be private: publish it with --with-samples")
    return SampleFile(blob)


async def withdraw(registry: Registry, key_hash: str, app_id: str) -> int:
    """Withdraw an app's samples from every version, and return how many there were. The bundles keep their bytes."""
    async with pipeline.editing(registry, OwnerEditor(key_hash), app_id) as edit:
        digests = await samples.held(edit.transaction, edit.app.number)
        if digests:
            await drop_all(edit)
    return len(digests)


async def drop_all(edit: AppEdit) -> None:
    """Drop the app's samples, and tell mirrors to drop their copies. Call this last."""
    edit.require_full_key("withdraw samples")
    await edit.audit("withdraw-samples")
    await blob_uses.remove(edit.transaction, edit.app.number, "sample")
    await edit.announce("withdraw-samples")


async def held(registry: Registry, app: int) -> list[str]:
    """Return the digests of the samples that any of an app's versions has, the newest version's first."""
    async with registry.db.autocommit() as connection:
        return await samples.held(connection, app)


async def find_uploaded(connection: Connection, app: int, digest: str) -> NamedSample:
    """Return a sample that has been uploaded, even if its versions are withdrawn."""
    for named in await _named(connection, app, digest):
        if named.held:
            return named
    raise NotFound("this app has no such sample")


async def _wanted(connection: Connection, app: int, digest: str) -> list[NamedSample]:
    """Return the sample as the versions that are not withdrawn name it."""
    wanted = [named for named in await _named(connection, app, digest) if named.version]
    if not wanted:
        raise NotFound("no version of this app names that sample: publish the app first")
    return wanted


async def _named(connection: Connection, app: int, digest: str) -> list[NamedSample]:
    if not DIGEST.fullmatch(digest):
        return []
    return await samples.named(connection, app, digest)
