"""Node packs and classes that may not be published."""

from dataclasses import dataclass

from ...bundle.dependencies.requirements import Needs, file_name
from ...bundle.errors import InvalidApp, NotFound
from ...bundle.limits import MAX_IDENTIFIER
from ...protocol.replies import Blocked, OwnedApp
from ...protocol.requests import BlockBody, BlockKind, BlockQuery
from ...storage import cards, moderation
from ...storage.database.connections import Connection
from ...storage.search import entries
from ...storage.search.text import facet, fold
from ..catalogue.card_json import owned_app
from ..context import Registry
from ..errors import Forbidden

_APPS_SHOWN = 1_000


@dataclass(frozen=True)
class NodeNames:
    """The packs and classes that an app needs, as the blocklist spells them. A helper folds them."""

    packs: list[str]
    classes: list[str]


def node_names(needs: Needs) -> NodeNames:
    packs = {entry_name("pack", pack.name) for pack in needs.node_packs}
    return NodeNames(list(packs), list({entry_name("class", name) for name in needs.node_classes}))


async def refuse_blocked(connection: Connection, needs: NodeNames) -> None:
    if entry := await moderation.first_blocked(connection, needs.packs, needs.classes):
        reason = f": {entry.reason}" if entry.reason else ""
        raise Forbidden(f'the node {entry.kind} "{entry.name}" is blocked on this registry{reason}')


async def block(registry: Registry, actor: str, entry: BlockBody) -> Blocked:
    """Returns the entry with the apps that already use it. They stay until a moderator takes them down."""
    kind, name, reason = entry.kind, _checked_name(entry), entry.reason
    async with registry.write() as transaction:
        await moderation.block(transaction, kind, name, reason, registry.now())
        await moderation.audit_once(transaction, registry.now(), actor, "block", f"{kind}:{name}", reason)
        return Blocked(kind=kind, name=name, reason=reason, apps=await _users(transaction, kind, name))


async def unblock(registry: Registry, actor: str, entry: BlockQuery) -> None:
    kind, name = entry.kind, _checked_name(entry)
    async with registry.write() as transaction:
        if not await moderation.unblock(transaction, kind, name):
            raise NotFound(f"that node {kind} is not on the blocklist")
        await moderation.audit(transaction, registry.now(), actor, "unblock", f"{kind}:{name}")


async def list_blocked(registry: Registry) -> list[Blocked]:
    async with registry.db.autocommit() as connection:
        return [
            Blocked(kind=row.kind, name=row.name, reason=row.reason, apps=await _users(connection, row.kind, row.name))
            for row in await moderation.blocklist(connection)
        ]


async def _users(connection: Connection, kind: BlockKind, name: str) -> list[OwnedApp]:
    numbers = await entries.apps_with_facet(connection, facet(kind, name), _APPS_SHOWN)
    return [owned_app(row) for row in await cards.owned_among(connection, numbers)]


def _checked_name(entry: BlockQuery) -> str:
    if not (checked := entry_name(entry.kind, entry.name)):
        raise InvalidApp("name is required")
    return checked


def entry_name(kind: BlockKind, name: str) -> str:
    """A pack goes by its registry id or by owner/repository, whose last part is nearly always that id."""
    return fold(file_name(name) if kind == "pack" else name).strip()[:MAX_IDENTIFIER]
