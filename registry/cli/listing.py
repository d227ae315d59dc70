"""The `list` command."""

import asyncio
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from ..bundle.jsonio import Json
from ..local import AppStore, LocalApp
from ..local.store import advisory_records
from ..local.store.folder import stated_version, with_facts
from . import options, output

if TYPE_CHECKING:
    from ..local.store.versions import VersionStatus

_ADVISORY_SECONDS = 3  # a list of apps does not wait long for its marks


@click.command("list")
@click.option("--offline", is_flag=True, help="Do not ask the registries for updates and advisories.")
@options.apps_dir
@options.registry
@options.as_json
def list_apps(offline: bool, as_json: bool) -> None:
    """List the local apps, with a mark on each that has an update or an advisory."""
    store = AppStore()
    apps = store.apps()
    standings = {} if offline else asyncio.run(_ask_registries(apps))
    if as_json:
        entries = [_app_as_json(app, standings.get(app.id)) for app in apps]
        output.print_json({"apps": entries, "apps_dir": str(store.root)})
        return
    rows = []
    for app in apps:
        marks = _marks(app, standings.get(app.id), offline)
        rows.append((app.name, app.slug, stated_version(app), marks, app.id))
    if rows:
        output.table(("Name", "Slug", "Version", "", "Id"), rows)
    noun = "app" if len(apps) == 1 else "apps"
    output.say(f"{len(apps)} {noun} in {store.root}", "dim")
    reports = [advisory_records.report(app) for app in apps]
    output.warn(report["sentence"] for report in reports if report)


async def _ask_registries(apps: list[LocalApp]) -> "dict[str, VersionStatus]":
    """Renew the apps' advisories, and return how their versions stand. Only this needs the registry's client."""
    from ..client import RegistryClient
    from ..local.store import advisories, versions

    async with RegistryClient() as client:
        standings, _ = await asyncio.gather(
            versions.version_statuses(client, apps), advisories.refresh(apps, _ADVISORY_SECONDS)
        )
    return standings


def _app_as_json(app: LocalApp, standing: "VersionStatus | None") -> Json:
    return {
        **with_facts(app),
        "pinned": app.pinned,
        "standing": asdict(standing) if standing else None,
        "advisory": advisory_records.report(app),
    }


def _marks(app: LocalApp, standing: "VersionStatus | None", offline: bool) -> str:
    marks = []
    if app.pinned:
        marks.append("pinned")
    if standing is None:
        if app.registry and not offline:
            marks.append("not checked")
    elif standing.mark != "current":
        if standing.mark != "update":
            marks.append(standing.mark)
        if standing.latest:
            marks.append(f"update to {standing.latest}")
    advisory = advisory_records.last_known(app)
    if advisory and advisory.kind not in marks:
        marks.append(advisory.kind)
    if advisory and advisory.harmful:
        marks.append("harmful")
    return ", ".join(marks)
