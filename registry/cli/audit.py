"""The `audit` command, which tells what the installed apps' registries have against them."""

import click

from ..bundle.fields import one_line
from ..local import AppStore
from ..local.store import advisories, advisory_records
from ..local.store.folder import is_from_registry
from ..local.store.installs import app_or_folder
from . import coroutines, options, output


@click.command()
@click.option("--run-anyway", "ref", metavar="REF", help="Let this version of an app run, though it is marked harmful.")
@options.apps_dir
@options.registry
@options.as_json
@coroutines.asynchronous
async def audit(ref: str | None, as_json: bool) -> None:
    """List the installed apps that were yanked, unpublished, taken down or erased, or use something blocked.

    It exits with 1 if there are any. For a registry that does not answer, its last answer counts.
    """
    store = AppStore()
    if ref is not None:
        app = app_or_folder(store, ref)
        advisory_records.override(app)
        output.done(as_json, f'"{one_line(app.name)}" will run, though it is marked as harmful.', id=app.id)
        return

    apps = store.apps()
    failures = await advisories.refresh(apps)
    unchecked = [f"{registry} was not checked: {cause}." for registry, cause in failures.items()]
    for app in apps:
        if is_from_registry(app) and not app.registry:
            unchecked.append(f'"{app.name}" was not checked, since its registry is not recorded: update it.')
    output.warn(unchecked)

    reports = []
    for app in apps:
        report = advisory_records.report(app)
        if report:
            reports.append({**report, "name": app.name, "slug": app.slug})
    if as_json:
        output.print_json({"advisories": reports, "unchecked": unchecked})
    elif not reports:
        output.say("No advisory is known." if unchecked else "No installed app has an advisory.")
    else:
        for report in reports:
            output.say(one_line(report["sentence"]), "red" if report["harmful"] else "yellow")
            if report["stops_runs"]:
                output.say(f"  It does not run. To override that: comfy-apps audit --run-anyway {report['id']}")
    if reports:
        raise click.ClickException(f"there are advisories for {len(reports)} of the installed apps")
