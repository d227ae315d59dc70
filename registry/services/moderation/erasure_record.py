"""The blob store keeps a record of erasures, so that a database from before one cannot bring the app back."""

from pydantic import BaseModel, TypeAdapter, ValidationError

from ...storage import erasures, identity
from ...storage.blobs.store import ERASURES_FILE
from ...storage.database.connections import Connection
from ...storage.errors import SetupError
from ..context import Registry


class Erasure(BaseModel, frozen=True):
    registry: str  # a store can be handed to another registry, such as a mirror with the same ids
    id: str
    created_at: int  # the app's
    reason: str


_RECORD = TypeAdapter(list[Erasure])


async def update(registry: Registry, transaction: Connection) -> None:
    """Add this database's erasures to the record. The caller holds the store, and `locks.ERASURE`."""
    recorded = await _read(registry)
    registry_id = (await identity.read(transaction)).registry
    ours = [Erasure(registry=registry_id, **app._asdict()) for app in await erasures.every(transaction)]
    merged = list(dict.fromkeys(recorded + ours))
    if merged != recorded:
        await registry.blobs.write_record(ERASURES_FILE, _RECORD.dump_json(merged))


async def missed(registry: Registry, connection: Connection) -> list[Erasure]:
    """List the recorded erasures of apps that this database still has."""
    registry_id = (await identity.read(connection)).registry
    ours = [erasure for erasure in await _read(registry) if erasure.registry == registry_id]
    return [erasure for erasure in ours if await erasures.is_due(connection, erasure.id, erasure.created_at)]


async def _read(registry: Registry) -> list[Erasure]:
    raw = await registry.blobs.read_record(ERASURES_FILE)
    if raw is None:
        return []
    try:
        return _RECORD.validate_json(raw)
    except ValidationError:
        raise SetupError(f"{ERASURES_FILE} in the blob store is damaged: mend it, or delete it") from None
