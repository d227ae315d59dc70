"""A wave is a group of recent apps that came from one address, or share a graph or a link.

It is named by one of its apps or by its link, so a moderator learns nothing of an address.
"""

import asyncio
from collections import defaultdict
from typing import NamedTuple

from ...bundle import fields
from ...bundle.errors import InvalidApp
from ...protocol.app_info import OwnedApp
from ...protocol.moderation import MAX_CLEARED, Caution, Sign, Wave, WaveApp, WaveApps, Waves
from ...storage import apps, cards, waves
from ...storage.database.connections import Connection
from ...storage.engagement import DAY
from ...storage.waves import Group
from ..catalogue.card_json import owned_app
from ..context import Registry
from ..errors import no_such_app
from .links import telling_links

_RECENT_SECONDS = 30 * DAY
_LEAST_APPS = 3
_LEAST_CREATORS = 2  # one creator's apps are on their record, and one ban hides them
_WAVES_LISTED = 100
_NAMES_SHOWN = 3
_TEXTS_READ = 20_000


class _Found(NamedTuple):
    sign: Sign
    group: Group
    link: str | None = None


class Choice(NamedTuple):
    """A Choice has the ids for a clearance."""

    apps: list[str]
    spare: list[str]
    left_out: int  # how many more there are than one clearance takes


async def find(registry: Registry) -> Waves:
    """Return the waves with the most creators."""
    now = registry.now()
    since = now - _RECENT_SECONDS
    async with registry.db.snapshot() as snapshot:
        found = [_Found("address", group) for group in await waves.by_address(snapshot, now, _LEAST_APPS)]
        found += [_Found("graph", group) for group in await waves.by_graph(snapshot, since, _LEAST_APPS)]
        found += [_Found("link", group, link) for link, group in (await _by_link(snapshot, since)).items()]
        large = [one for one in found if _is_large(one.group)]
        large.sort(key=_size, reverse=True)
        return Waves(waves=[await _summary(snapshot, one, now) for one in large[:_WAVES_LISTED]])


def _is_large(group: Group) -> bool:
    return len(group.apps) >= _LEAST_APPS and group.creator_count >= _LEAST_CREATORS


def _size(found: _Found) -> tuple[int, int, int]:
    group = found.group
    return group.creator_count, len(group.apps), group.apps[-1]


async def _summary(connection: Connection, found: _Found, now: int) -> Wave:
    numbers = found.group.apps
    first_few = numbers[:_NAMES_SHOWN]
    namesake = numbers[0]
    if found.sign == "address":
        namesake = await waves.with_one_address(connection, numbers, now) or namesake
    briefs = await waves.briefs(connection, [*first_few, namesake, numbers[-1]])
    return Wave(
        id=f"{found.sign}:{found.link or briefs[namesake].id}",
        sign=found.sign,
        link=found.link,
        app_count=len(numbers),
        creator_count=found.group.creator_count,
        names=[briefs[number].name for number in first_few],
        first_at=briefs[numbers[0]].created_at,
        last_at=briefs[numbers[-1]].created_at,
    )


async def _by_link(connection: Connection, since: int) -> dict[str, Group]:
    texts = await waves.texts_with_links(connection, since, _TEXTS_READ)
    return await asyncio.to_thread(_group_by_link, texts)


def _group_by_link(texts: list[waves.Text]) -> dict[str, Group]:
    linking = defaultdict(list)
    for text in texts:
        for link in telling_links(text.text):
            linking[link].append(text)
    groups = {}
    for link, its_texts in linking.items():
        creator_ids = {text.creator_id for text in its_texts if text.creator_id}
        groups[link] = Group(sorted(text.app for text in its_texts), len(creator_ids))
    return groups


async def read(registry: Registry, wave_id: str) -> WaveApps:
    """Return a wave's apps, the oldest first, each with any reason to spare it."""
    sign, key = _parse(wave_id)
    async with registry.db.snapshot() as snapshot:
        numbers = await _numbers(snapshot, sign, key, registry.now())
        members = await waves.members(snapshot, numbers[:MAX_CLEARED])
        card_rows = await cards.owned_among(snapshot, list(members))
    shown = []
    for row in reversed(card_rows):
        app = owned_app(row)
        member = members[row.number]
        shown.append(WaveApp(app=app, cautions=_cautions(app, member), other_apps=member.other_apps))
    return WaveApps(sign=sign, link=key if sign == "link" else None, apps=shown, total=len(numbers))


def _parse(wave_id: str) -> tuple[Sign, str]:
    sign, _, key = fields.one_line(wave_id).partition(":")
    if sign == "address":
        return "address", fields.app_id(key)
    if sign == "graph":
        return "graph", fields.app_id(key)
    if sign == "link":
        return "link", key.lower()
    raise InvalidApp("name the wave as address:APP_ID, graph:APP_ID or link:SITE")


async def _numbers(connection: Connection, sign: Sign, key: str, now: int) -> list[int]:
    since = now - _RECENT_SECONDS
    if sign == "link":
        groups = await _by_link(connection, since)
        return groups[key].apps if key in groups else []
    app = await apps.find(connection, key)
    if app is None:
        raise no_such_app()
    if sign == "address":
        return await waves.sharing_address(connection, app.number, now)
    return await waves.sharing_graph(connection, app.number, since)


def _cautions(app: OwnedApp, member: waves.Member) -> list[Caution]:
    cautions: list[Caution] = []
    if app.verified:
        cautions.append("verified")
    if app.featured:
        cautions.append("featured")
    if member.is_original:
        cautions.append("original")
    return cautions


async def choose(registry: Registry, wave_ids: list[str], spare: list[str], include: list[str]) -> Choice:
    """Choose the apps of some waves. One that has a caution is spared, unless it is included by name."""
    chosen = dict.fromkeys(include)
    spared = dict.fromkeys(spare)
    unseen = 0
    for wave_id in wave_ids:
        wave = await read(registry, wave_id)
        unseen += wave.total - len(wave.apps)
        for member in wave.apps:
            app_id = member.app.id
            if member.cautions and app_id not in include:
                spared[app_id] = None
            else:
                chosen[app_id] = None
    app_ids = [app_id for app_id in chosen if app_id not in spared]
    return Choice(app_ids[:MAX_CLEARED], list(spared), unseen + len(app_ids[MAX_CLEARED:]))
