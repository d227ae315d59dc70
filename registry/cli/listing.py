"""The `list` command."""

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


@click.command("list")
@click.option("--offline", is_flag=True, help="Do not ask the registries for updates and advisories.")
@options.apps_dir
@options.registry
@options.as_json
def list_apps(offline: bool, as_json: bool) -> None:
    """List the local apps, with a mark on each that has an update or an advisory."""
    store = AppStore()
    apps = store.apps()
    standings = {}
    if not offline:
        from .standings import ask_registries  # with asyncio and the HTTP client, which are slow to import

        standings = ask_registries(apps)
    if as_json:
        entries = [_app_as_json(app, standings.get(app.id)) for app in apps]
        output.print_json({"apps": entries, "apps_dir": str(store.root)})
        return
    reports = [advisory_records.report(app) for app in apps]
    rows = []
    for app, report in zip(apps, reports, strict=True):
        marks = _marks(app, standings.get(app.id), report, offline)
        rows.append((app.name, app.slug, stated_version(app), marks, app.id))
    if rows:
        output.table(("Name", "Slug", "Version", "", "Id"), rows)
    noun = "app" if len(apps) == 1 else "apps"
    output.say(f"{len(apps)} {noun} in {store.root}", "dim")
    output.warn(report["sentence"] for report in reports if report)


def _app_as_json(app: LocalApp, standing: "VersionStatus | None") -> Json:
    return {
        **with_facts(app),
        "pinned": app.pinned,
        "standing": asdict(standing) if standing else None,
        "advisory": advisory_records.report(app),
    }


def _marks(app: LocalApp, standing: "VersionStatus | None", advisory: Json | None, offline: bool) -> str:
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
    if advisory and advisory["kind"] not in marks:
        marks.append(advisory["kind"])
    if advisory and advisory["harmful"]:
        marks.append("harmful")
    return ", ".join(marks)
