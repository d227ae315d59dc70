"""A clearance takes down many apps, and may ban their creators, in one transaction that can be undone."""

from dataclasses import dataclass

from ...bundle.errors import Conflict, NotFound
from ...protocol.app_info import OwnedApp
from ...protocol.moderation import Clearance, ClearanceBody, Clearances, Cleared, Undone
from ...storage import apps, cards, changes, clearances, creators, moderation
from ...storage.clearances import Target
from ...storage.database.connections import Connection
from ..catalogue import indexes
from ..catalogue.card_json import owned_app
from ..context import Registry

_LISTED = 100


@dataclass(frozen=True)
class _Plan:
    apps: list[Target]  # to take down
    creator_ids: list[str]  # to ban
    other_apps: list[int]  # which the bans hide


async def clear(registry: Registry, actor: str, asked: ClearanceBody) -> Cleared:
    """Take the chosen apps down, and with `ban` ban their creators. What is down or banned already is left alone."""
    if asked.dry:
        async with registry.db.snapshot() as snapshot:
            return await _describe(snapshot, await _plan(snapshot, asked))

    async with registry.write() as transaction:
        await _lock(transaction, await clearances.targets(transaction, asked.chosen()), [])
        plan = await _plan(transaction, asked)
        if not plan.apps and not plan.creator_ids:
            raise Conflict("all of these are taken down already")
        cleared = await _describe(transaction, plan)
        cleared.id = await _carry_out(transaction, plan, actor, asked, registry.now())
    return cleared


async def _plan(connection: Connection, asked: ClearanceBody) -> _Plan:
    chosen = await _existing(connection, asked.chosen())
    spared = await _existing(connection, asked.spare)
    to_take_down = [app for app in chosen if not app.is_down]
    if not asked.ban:
        return _Plan(to_take_down, [], [])

    spared_creators = {app.creator_id for app in spared}  # a ban would hide the spared app too
    unbanned = {app.creator_id for app in chosen if app.creator_id and not app.is_banned}
    to_ban = sorted(unbanned - spared_creators)
    chosen_numbers = {app.number for app in chosen}
    their_apps = await clearances.standing_apps_of(connection, to_ban)
    return _Plan(to_take_down, to_ban, [number for number in their_apps if number not in chosen_numbers])


async def _existing(connection: Connection, app_ids: list[str]) -> list[Target]:
    found = await clearances.targets(connection, app_ids)
    missing = set(app_ids) - {app.id for app in found}
    if missing:
        raise NotFound(f"there is no app {min(missing)}")
    return found


async def _describe(connection: Connection, plan: _Plan) -> Cleared:
    return Cleared(
        id=None,
        apps=await _cards(connection, [app.number for app in plan.apps]),
        creators=plan.creator_ids,
        other_apps=await _cards(connection, plan.other_apps),
    )


async def _cards(connection: Connection, numbers: list[int]) -> list[OwnedApp]:
    return [owned_app(row) for row in await cards.owned_among(connection, numbers)]


async def _carry_out(transaction: Connection, plan: _Plan, actor: str, why: ClearanceBody, now: int) -> int:
    clearance = await clearances.add(transaction, now, actor, why.reason)
    for creator_id in plan.creator_ids:
        await creators.set_ban(transaction, creator_id, why.reason)
        await clearances.add_creator(transaction, clearance, creator_id)
        await moderation.audit(transaction, now, actor, "ban", creator_id, f"{why.reason}; clearance {clearance}")
    for app in plan.apps:
        await apps.set_advisory(transaction, app.number, why.public_reason, why.harmful)
        await apps.change(transaction, app.number, takedown_reason=why.reason)
        await clearances.add_app(transaction, clearance, app.number, now)
        await moderation.audit(
            transaction, now, actor, "takedown", app.id, f"{why.for_audit_log()}; clearance {clearance}"
        )
    await _announce(transaction, plan.apps, plan.other_apps, now)
    return clearance


async def undo(registry: Registry, actor: str, clearance: int) -> Undone:
    """Lift a clearance's takedowns and bans, and reopen the reports that it closed. Later decisions stand."""
    now = registry.now()
    detail = f"clearance {clearance} undone"
    async with registry.write() as transaction:
        if await clearances.find(transaction, clearance) is None:
            raise NotFound("there is no such clearance")
        if not await clearances.mark_undone(transaction, clearance, now):
            raise Conflict("that clearance is undone already")
        banned = await clearances.creators_of(transaction, clearance)
        await _lock(transaction, await clearances.apps_of(transaction, clearance), banned)

        # These are read again, for a decision that the locks waited behind.
        banned = await clearances.creators_of(transaction, clearance)
        taken_down = await clearances.apps_of(transaction, clearance)
        other_apps = await clearances.standing_apps_of(transaction, banned)
        for creator_id in banned:
            await creators.set_ban(transaction, creator_id, None)
            await clearances.forget_creator(transaction, creator_id)
            await moderation.audit(transaction, now, actor, "unban", creator_id, detail)
        for app in taken_down:
            await apps.change(transaction, app.number, takedown_reason=None, public_reason="", harmful=False)
            await clearances.forget_app(transaction, app.number)
            await clearances.reopen_reports(transaction, clearance, app.number)
            await moderation.audit(transaction, now, actor, "reinstate", app.id, detail)
        await _announce(transaction, taken_down, other_apps, now)
    return Undone(app_count=len(taken_down), creator_count=len(banned))


async def newest(registry: Registry) -> Clearances:
    async with registry.db.autocommit() as connection:
        rows = await clearances.newest(connection, _LISTED)
    return Clearances(clearances=[Clearance(**row._asdict()) for row in rows])


async def _lock(transaction: Connection, targets: list[Target], more_creators: list[str]) -> None:
    """Lock all the creators and then all the apps, each in one order, so that two moderators cannot deadlock."""
    creator_ids = {app.creator_id for app in targets if app.creator_id}
    for creator_id in sorted(creator_ids.union(more_creators)):
        await creators.lock(transaction, creator_id)
    for target in targets:
        app = await apps.lock(transaction, target.id)
        if app is None or app.creator_id != target.creator_id:
            raise Conflict("an app has just changed hands: try again")


async def _announce(transaction: Connection, changed: list[Target], other_apps: list[int], now: int) -> None:
    feed_entries = []
    for app in changed:
        feed_entries += await indexes.refresh(transaction, app.number) or [changes.FeedEntry(app.number, "update")]
    for number in other_apps:
        feed_entries += await indexes.refresh(transaction, number)
    await changes.record(transaction, feed_entries, now)
