"""The tab's routes for the versions of installed apps."""

import asyncio
from dataclasses import asdict

from aiohttp import web

from ...bundle.jsonio import Json
from ...client import RegistryClient
from ...local import LocalApp, find_update
from ...local.store import advisories, advisory_records, versions
from ...local.store.installs import origin_of
from ...protocol.requests import version_number
from .bodies import InstallBody
from .handlers import APP, PREFIX, app_of, describe_reach, guarded, parse_body, store_of

_ADVISORY_SECONDS = 3

routes = web.RouteTableDef()


@routes.get(PREFIX + "/standings")
@guarded
async def list_standings(request: web.Request) -> Json:
    """Return which installed apps have an update, were yanked or were removed, and their advisories."""
    apps = await asyncio.to_thread(store_of(request).apps)
    async with RegistryClient() as client:
        standings, _ = await asyncio.gather(
            versions.version_statuses(client, apps), advisories.refresh(apps, _ADVISORY_SECONDS)
        )
    return {
        "standings": {app_id: asdict(standing) for app_id, standing in standings.items()},
        "advisories": await asyncio.to_thread(_advisories_by_id, apps),
    }


def _advisories_by_id(apps: list[LocalApp]) -> Json:
    return {app.id: advisory_records.report(app) for app in apps}


@routes.get(APP + "/versions")
@guarded
async def show_version(request: web.Request) -> Json:
    """Return what `?version=`, or else the latest, would change, and the versions that there are."""
    app = await app_of(request)
    version = version_number(request.query.get("version"))
    ref = f"{app.id}@{version}" if version else app.id
    async with RegistryClient() as client, origin_of(client, app) as origin:
        download = await origin.download(ref)
    changes = await versions.version_changes(app, download)
    return {
        "version": download.version,
        "versions": [entry.model_dump() for entry in changes.versions if not entry.withdrawn],
        "spends_credits": changes.needs.credits,
        "changelogs": changes.changelogs,
        "changes": [asdict(change) for change in changes.diff.changes],
        "omitted": changes.diff.omitted,
        "reach": await asyncio.to_thread(describe_reach, changes.pending),
        "new_packs": [pack.name for pack in changes.diff.new_packs],
        "starts_spending": changes.diff.starts_spending,
    }


@routes.post(APP + "/update")
@guarded
async def update_app(request: web.Request) -> Json:
    app = await app_of(request)
    body = await parse_body(request, InstallBody)
    async with RegistryClient() as client, origin_of(client, app) as origin:
        if body.version is None:
            download = await find_update(client, app)
        else:
            download = await origin.download(f"{app.id}@{body.version}")
    if download is None:
        return {"updated": False, "version": app.version}
    store = store_of(request)
    updated = await asyncio.to_thread(store.install, download, upgrade=True, pin=body.pin, allow_reach=body.allow_reach)
    return {"updated": True, "version": updated.version}
