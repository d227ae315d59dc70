"""The `diff` command, and how a difference between two versions is shown."""

import click

from ..bundle.diff import AppDiff, diff_apps
from ..bundle.jsonio import Json
from ..local import AppStore
from ..local.store import versions
from . import coroutines, options, output


@click.command("diff")
@click.argument("old_ref", metavar="REF[@A]")
@click.argument("new_ref", metavar="[REF@B]", required=False)
@options.apps_dir
@options.registry
@options.as_json
@coroutines.asynchronous
async def diff_versions(old_ref: str, new_ref: str | None, as_json: bool) -> None:
    """Show what changes between two versions: nodes, fixed values, form, models, packs, credits and reach.

    Without @A it starts from the installed version, and without REF@B it ends at the latest.
    """
    old, new = await versions.fetch_pair(AppStore(), old_ref, new_ref)
    diff = diff_apps(old.content, new.content)
    if as_json:
        output.print_json({"from": old.version, "to": new.version, **diff_as_json(diff)})
        return
    output.say(f"From version {old.version} to version {new.version}:", "bold")
    show(diff)


def show(diff: AppDiff, stderr: bool = False) -> None:
    for change in diff.changes:
        output.say(change.sentence(), "yellow" if change.topic == "reach" else "", stderr)
    if diff.omitted:
        output.say(f"There are {diff.omitted:,} more changes.", "dim", stderr)
    if not diff.changes:
        output.say("Nothing changes in its nodes, values, form or needs.", stderr=stderr)


def diff_as_json(diff: AppDiff) -> Json:
    return {
        "changes": [{**vars(change), "sentence": change.sentence()} for change in diff.changes],
        "omitted": diff.omitted,
        "new_reach": [finding.as_json() for finding in diff.new_reach],
        "needs_consent": diff.needs_consent,
    }
