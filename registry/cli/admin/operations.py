"""The operator's commands of `admin`: the schema, backups, the blob store, mirroring and imports."""

from dataclasses import asdict
from pathlib import Path

import click

from ...services import store_owner
from ...services.context import Registry
from ...services.mirror import sync
from ...services.moderation import erasure
from ...services.operations import backup, integrity, source_lists, worker_import
from ...services.publishing.copied_apps import CopyOutcome
from .. import options, output
from ..progress_bars import progress_bar
from .command import ACTOR, admin_command, confirm

_EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@admin_command("migrate", create=True)
async def migrate(registry: Registry, as_json: bool) -> None:
    """Check the settings and bring the schema up to date, as serve does when it starts."""
    output.warn(await store_owner.admit(registry, writing=not registry.settings.read_only))
    _warn_of_erasures(await erasure.catch_up(registry))
    output.done(as_json, "The schema is up to date.")


@admin_command("backup", migrate=False)
@click.argument("folder", metavar="DIR", type=options.FOLDER)
async def back_up(registry: Registry, folder: Path, as_json: bool) -> None:
    """Copy the database and the blobs into a folder, also while serving. Into an earlier backup it is quicker."""
    with progress_bar() as progress:
        index, lost = await backup.back_up(registry, folder, progress)
    if lost:
        raise click.ClickException(
            f"the backup in {folder} is made, but {len(lost):,} blobs were already missing or damaged: "
            "`comfy-apps admin verify` names them"
        )
    output.done(as_json, f"Backed up the database and {index.blobs:,} blobs to {folder}", blobs=index.blobs)


@admin_command("restore", migrate=False, create=True)
@click.argument("folder", metavar="DIR", type=_EXISTING_FOLDER)
@click.option("--force", is_flag=True, help="Restore even if some blobs are lost.")
async def restore(registry: Registry, folder: Path, force: bool, as_json: bool) -> None:
    """Load a backup into an empty registry, of any kind. To undo a takedown, see reinstate."""
    with progress_bar() as progress:
        restored = await backup.restore(registry, folder, progress, accept_loss=force)
    output.warn(f"Blob {digest} is lost." for digest in restored.lost)
    _warn_of_erasures(restored.erased)
    output.warn(await store_owner.admit(registry, writing=False))
    output.done(as_json, f"Restored {folder}", lost=restored.lost, erased=restored.erased)


@admin_command("verify")
async def verify(registry: Registry, as_json: bool) -> None:
    """Check every referenced blob against its digest, and every counter against its events."""
    with progress_bar() as progress:
        verdict = await integrity.verify(registry, progress)
    if as_json:
        output.print_json({"ok": not verdict.problems, **asdict(verdict)})
    elif verdict.problems:
        output.say("\n".join(verdict.problems))
    else:
        output.say(f"All is well: {verdict.blobs:,} blobs and the counters agree.")
    if verdict.problems:
        raise click.ClickException(f"problems found: {len(verdict.problems):,}")


@admin_command("gc")
@click.option("--dry", is_flag=True, help="Only count them.")
@click.option("--force", is_flag=True, help="Go on even if most blobs look orphaned.")
async def gc(registry: Registry, dry: bool, force: bool, as_json: bool) -> None:
    """Delete the blobs that nothing refers to. Safe while serving."""
    with progress_bar() as progress:
        count = await integrity.collect_garbage(registry, progress, dry, force)
    verb = "found" if dry else "deleted"
    output.done(as_json, f"Orphans {verb}: {count:,}.", orphans=count)


@admin_command("take-store")
@click.option("--force", is_flag=True, help="Even if it is another registry's, or has no blob of this one.")
@options.yes
async def take_store(registry: Registry, force: bool, yes: bool, as_json: bool) -> None:
    """Hand the blob store to this database, which may then delete from it. Every other database is locked out."""
    overlap = await store_owner.check_handover(registry, force)
    unknown = len(overlap.unknown)
    confirm(
        f"Of {overlap.known + unknown:,} blobs looked at, {unknown:,} are not this database's, so gc will delete them. "
        "Take the store, and lock every other database out?",
        yes,
    )
    await store_owner.hand_over(registry)
    _warn_of_erasures(await erasure.catch_up(registry))
    output.done(as_json, "The blob store is now this database's.")


@admin_command("mirror", create=True)
@click.argument("url")
@click.option("--from-start", is_flag=True, help="Read all changes again, as after the source was restored.")
@click.option("--erase", is_flag=True, help="Erase here, for good, the apps that the source has erased.")
@click.option("--creator", "creators", multiple=True, metavar="HANDLE", help="Only this creator's apps. Repeatable.")
@click.option("--tag", "tags", multiple=True, help="Only apps with this tag. Repeatable.")
async def mirror_from(
    registry: Registry,
    url: str,
    from_start: bool,
    erase: bool,
    creators: tuple[str, ...],
    tags: tuple[str, ...],
    as_json: bool,
) -> None:
    """Copy another registry's apps, or what has changed there since the last time.

    With both --creator and --tag, an app needs one of each.
    """
    output.warn(await store_owner.admit(registry, writing=True))
    selection = sync.Selection.of(creators, tags)
    with progress_bar() as progress:
        outcome = await sync.mirror(registry, url, progress, from_start, erase, selection)
    _show_copied(outcome, as_json)


@admin_command("import-worker", create=True)
@click.argument("export", metavar="EXPORT.sql", type=options.FILE)
@click.argument("objects", metavar="R2_DIR", type=_EXISTING_FOLDER)
async def import_worker(registry: Registry, export: Path, objects: Path, as_json: bool) -> None:
    """Take over a Worker, from its D1 export and a folder with its bundles/ and thumbs/."""
    output.warn(await store_owner.admit(registry, writing=True))
    with progress_bar() as progress:
        outcome = await worker_import.import_worker(registry, export, objects, progress)
    _show_copied(outcome, as_json)


@admin_command("load-list")
@click.argument("file", type=options.FILE)
@click.option("--name", help="What answers call it, by default the file's name. It replaces a list of that name.")
async def load_list(registry: Registry, file: Path, name: str | None, as_json: bool) -> None:
    """Load ComfyUI-Manager's model-list.json or extension-node-map.json, to tell users where to get what apps need."""
    name = name or file.name
    source_list = source_lists.read_list(file.read_bytes(), str(file))
    await source_lists.load(registry, ACTOR, name, source_list)
    counts = f"Answers loaded as {name}: {len(source_list.claims):,}. Entries skipped: {source_list.skipped:,}."
    output.done(as_json, counts, name=name, answers=len(source_list.claims), skipped=source_list.skipped)


@admin_command("drop-list")
@click.argument("name")
async def drop_list(registry: Registry, name: str, as_json: bool) -> None:
    """Stop answering from a list that load-list loaded."""
    await source_lists.drop(registry, ACTOR, name)
    output.done(as_json, f"Dropped {name}")


def _warn_of_erasures(count: int) -> None:
    if count:
        output.warn([f"Apps erased here too, since the blob store records their erasure: {count:,}."])


def _show_copied(outcome: CopyOutcome, as_json: bool) -> None:
    if outcome.left_out and not as_json:
        output.table(("Left out", "Id", "Why"), [(app.slug, app.id, app.reason) for app in outcome.left_out])
    counts = (
        f"Versions copied: {outcome.versions:,}. Removed: {outcome.removals:,}. Left out: {len(outcome.left_out):,}."
    )
    if outcome.erasures:
        counts += f" Erased: {outcome.erasures:,}."
    output.done(as_json, counts, **asdict(outcome))


COMMANDS = [migrate, back_up, restore, verify, gc, take_store, mirror_from, import_worker, load_list, drop_list]
