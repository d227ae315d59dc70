"""Takes in the samples that an app's versions name, from its creator or a mirror's source, and withdraws them."""

from functools import partial

from ...bundle.dependencies.samples import DIGEST
from ...bundle.errors import InvalidApp, NotFound
from ...media.metadata import has_metadata
from ...storage import blob_uses, changes, moderation, samples
from ...storage.database.connections import Connection
from .. import store_owner
from ..accounts import owners
from ..context import Registry
from ..workers.pool import Source
from .releases import Blob, blob_of, store_blobs
from .uploads import begin_upload, check_quota, confirm_upload, lock_own_app


async def require_wanted(registry: Registry, key_hash: str, app_id: str, digest: str) -> None:
    """Before the body is read, so that only an app's owner can make a helper decode anything."""
    async with registry.db.autocommit() as connection:
        await _named(connection, (await owners.own_app(connection, key_hash, app_id)).number, digest)


async def check(registry: Registry, digest: str, body: Source, sender: str = "") -> Blob:
    return await registry.offload(partial(_check, digest), body, sender)


def _check(digest: str, raw: bytes) -> Blob:
    if (blob := blob_of(raw)).digest != digest:
        raise InvalidApp("the sample does not have the SHA-256 digest that it was sent under")
    if has_metadata(raw, "the sample"):  # taking it out here would change the digest that the bundle names
        raise InvalidApp("the sample holds metadata, which may be private: publish it with --with-samples")
    return blob


async def upload(registry: Registry, key_hash: str, app_id: str, blob: Blob) -> None:
    await store_owner.require_may_add(registry)
    async with registry.write() as transaction:
        owner, app = await begin_upload(transaction, key_hash, app_id)
        named = await place_of(transaction, app.number, blob)
        if not named.held:
            await check_quota(registry, transaction, owner.creator_id, blob)
        await store_blobs(registry, transaction, blob)
        owner = await confirm_upload(transaction, key_hash, app_id)
        if not named.held:
            await moderation.audit(transaction, registry.now(), owner.actor, "upload-sample", app_id, blob.digest)
            await record(transaction, app.number, named, blob, registry.now())


async def place_of(connection: Connection, app: int, blob: Blob) -> samples.Named:
    for named in await _named(connection, app, blob.digest):
        if named.size == len(blob.data):
            return named
    raise InvalidApp(f"the sample has {len(blob.data):,} bytes, and the app names it with another size")


async def record(transaction: Connection, app: int, named: samples.Named, blob: Blob, now: int) -> None:
    """Call this last. Its change brings back a mirror that saw the version before the sample was here."""
    await blob_uses.add(transaction, app, "sample", blob_uses.WHOLE_APP, blob.digest, named.size)
    await changes.record(transaction, [changes.Change(app, "update", named.version)], now)


async def withdraw(registry: Registry, key_hash: str, app_id: str) -> int:
    """Withdraw an app's samples from every version, and say how many there were. The bundles keep their bytes."""
    async with registry.write() as transaction:
        owner, app = await lock_own_app(transaction, key_hash, app_id)
        digests = await samples.held(transaction, app.number)
        if digests:
            owners.require_full(owner, "withdraw samples")
            await moderation.audit(transaction, registry.now(), owner.actor, "withdraw-samples", app_id, "")
            await drop_all(transaction, app.number, registry.now())
    return len(digests)


async def drop_all(transaction: Connection, app: int, now: int) -> None:
    """Call this last, with the app locked. Its change makes mirrors drop their copies."""
    await blob_uses.remove(transaction, app, "sample")
    await changes.record(transaction, [changes.Change(app, "withdraw-samples")], now)


async def held(registry: Registry, app: int) -> list[str]:
    """The digests of the samples that any of an app's versions has, the newest version's first."""
    async with registry.db.autocommit() as connection:
        return await samples.held(connection, app)


async def _named(connection: Connection, app: int, digest: str) -> list[samples.Named]:
    found = await samples.named(connection, app, digest) if DIGEST.fullmatch(digest) else []
    if not (wanted := [named for named in found if named.version]):
        raise NotFound("no version of this app names that sample: publish the app first")
    return wanted
