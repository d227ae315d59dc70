"""Node packs and classes that may not be published."""

from dataclasses import dataclass

from ...bundle.dependencies.requirements import Needs, file_name
from ...bundle.errors import InvalidApp, NotFound
from ...bundle.limits import MAX_IDENTIFIER
from ...protocol.replies import Blocked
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
    """NodeNames are the packs and classes that an app needs, as the blocklist spells them. A worker folds them."""

    packs: list[str]
    classes: list[str]


def node_names(needs: Needs) -> NodeNames:
    packs = {entry_name("pack", pack.name) for pack in needs.node_packs}
    classes = {entry_name("class", name) for name in needs.node_classes}
    return NodeNames(list(packs), list(classes))


def entry_name(kind: BlockKind, name: str) -> str:
    """Return a pack's or a class's name as the blocklist spells it."""
    if kind == "pack":
        # A pack goes by its registry id or by owner/repository, whose last part is nearly always that id.
        name = file_name(name)
    return fold(name).strip()[:MAX_IDENTIFIER]


async def refuse_blocked(connection: Connection, needs: NodeNames) -> None:
    entry = await moderation.first_blocked(connection, needs.packs, needs.classes)
    if entry is None:
        return
    message = f'the node {entry.kind} "{entry.name}" is blocked on this registry'
    if entry.reason:
        message += f": {entry.reason}"
    raise Forbidden(message)


async def block(registry: Registry, actor: str, entry: BlockBody) -> Blocked:
    """Add an entry, and return it with the apps that already use it. They stay until a moderator takes them down."""
    name = _checked_name(entry)
    async with registry.write() as transaction:
        await moderation.block(transaction, entry.kind, name, entry.reason, registry.now())
        await moderation.audit_once(transaction, registry.now(), actor, "block", f"{entry.kind}:{name}", entry.reason)
        return await _with_apps(transaction, moderation.BlockRow(entry.kind, name, entry.reason))


async def unblock(registry: Registry, actor: str, entry: BlockQuery) -> None:
    name = _checked_name(entry)
    async with registry.write() as transaction:
        if not await moderation.unblock(transaction, entry.kind, name):
            raise NotFound(f"that node {entry.kind} is not on the blocklist")
        await moderation.audit(transaction, registry.now(), actor, "unblock", f"{entry.kind}:{name}")


async def list_blocked(registry: Registry) -> list[Blocked]:
    async with registry.db.autocommit() as connection:
        return [await _with_apps(connection, entry) for entry in await moderation.blocklist(connection)]


async def _with_apps(connection: Connection, entry: moderation.BlockRow) -> Blocked:
    numbers = await entries.apps_with_facet(connection, facet(entry.kind, entry.name), _APPS_SHOWN)
    apps = [owned_app(row) for row in await cards.owned_among(connection, numbers)]
    return Blocked(kind=entry.kind, name=entry.name, reason=entry.reason, apps=apps)


def _checked_name(entry: BlockQuery) -> str:
    name = entry_name(entry.kind, entry.name)
    if not name:
        raise InvalidApp("name is required")
    return name
