"""The moderator's commands of `admin`."""

from typing import get_args

import click

from ...protocol.moderation import ErasureBody
from ...protocol.replies import AppsWithReach, AuditLog, Blocked, Blocklist, Reports
from ...protocol.requests import (
    BlockBody,
    BlockKind,
    BlockQuery,
    NoteBody,
    NsfwBody,
    ReasonBody,
    RemovalBody,
    TransferBody,
)
from ...services.context import Registry, check_blobs
from ...services.moderation import actions, audit, blocklist, erasure
from ...services.moderation.reach import apps_with_reach
from ...services.moderation.reports import whole_queue
from .. import options, output
from .command import ACTOR, admin_command, confirm

_KIND = click.Choice(get_args(BlockKind))
public_reason_option = click.option("--public-reason", help="Those who have installed the app see it, and anyone may.")
harmful_option = click.option(
    "--harmful/--not-harmful", default=None, help="Stop installed copies from running unasked, or lift that."
)


@admin_command("reports")
async def reports(registry: Registry, as_json: bool) -> None:
    """List open reports, grouped by app and the gravest first, with every reason."""
    queue = await whole_queue(registry)
    if as_json:
        groups = []
        for group, entries in queue:
            reasons = [entry.reason for entry in reversed(entries) if entry.reason]
            groups.append(group.model_copy(update={"reasons": reasons}))
        printed = Reports(reports=groups).model_dump()
        for printed_group, (_, entries) in zip(printed["reports"], queue, strict=True):
            printed_group["contacts"] = [contact for entry in entries for contact in entry.contacts]
        output.print_json(printed)
        return
    rows = []
    for group, entries in queue:
        for entry in entries:
            kinds = ", ".join(entry.kinds)
            contacts = ", ".join(entry.contacts)
            latest = output.date(entry.last_at)
            rows.append((group.app.slug, group.app.status, kinds, entry.count, latest, entry.reason, contacts))
    if rows:
        output.table(("App", "Status", "Kind", "Reports", "Latest", "Reason", "Contact"), rows)
    else:
        output.say("No open reports.")


@admin_command("resolve")
@click.argument("ref")
@click.option("--note", default="", help="For the audit log.")
async def resolve(registry: Registry, ref: str, note: str, as_json: bool) -> None:
    """Resolve an app's open reports."""
    app_id = await actions.resolve_ref(registry, ref)
    count = await actions.resolve_reports(registry, ACTOR, app_id, NoteBody(note=note))
    output.done(as_json, f"Reports resolved: {count}.", count=count)


@admin_command("takedown")
@click.argument("ref")
@click.option("--reason", required=True, help="The owner sees it.")
@public_reason_option
@harmful_option
async def takedown(
    registry: Registry, ref: str, reason: str, public_reason: str | None, harmful: bool | None, as_json: bool
) -> None:
    """Remove an app from every route."""
    app_id = await actions.resolve_ref(registry, ref)
    why = RemovalBody(reason=reason, public_reason=public_reason, harmful=harmful)
    await actions.take_down(registry, ACTOR, app_id, why)
    output.done(as_json, f"Took down {ref}.")


@admin_command("reinstate")
@click.argument("ref")
async def reinstate(registry: Registry, ref: str, as_json: bool) -> None:
    """Undo a takedown."""
    app_id = await actions.resolve_ref(registry, ref)
    await actions.restore(registry, ACTOR, app_id)
    output.done(as_json, f"Reinstated {ref}.")


@admin_command("erase")
@click.argument("ref")
@click.option("--reason", required=True, help="It is kept, and the owner may see it.")
@public_reason_option
@harmful_option
@click.option("--may-return", is_flag=True, help="The same content may be uploaded again, as after a leaked key.")
@options.yes
async def erase(
    registry: Registry,
    ref: str,
    reason: str,
    public_reason: str | None,
    harmful: bool | None,
    may_return: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Delete an app's bundles, thumbnails and text for good. Its id and slugs stay taken."""
    app_id = await actions.resolve_ref(registry, ref)
    why = ErasureBody(reason=reason, public_reason=public_reason, harmful=harmful, may_return=may_return)
    await check_blobs(registry)
    confirm(f"Erase every version of {ref}? This cannot be undone.", yes)
    count = await erasure.erase_as_moderator(registry, ACTOR, app_id, why)
    advice = "Earlier backups still hold it. Run `comfy-apps admin gc` for any blob of it that was never recorded."
    output.done(as_json, f"Erased {ref}. Blobs deleted: {count:,}. {advice}", count=count)


@admin_command("nsfw")
@click.argument("ref")
@click.option("--reason", default="", help="The owner sees it.")
@click.option("--undo", is_flag=True, help="Lift the mark.")
async def nsfw(registry: Registry, ref: str, reason: str, undo: bool, as_json: bool) -> None:
    """Mark an app NSFW, whatever its updates say."""
    mark = NsfwBody(nsfw=not undo, reason=reason)
    app_id = await actions.resolve_ref(registry, ref)
    await actions.mark_nsfw(registry, ACTOR, app_id, mark.nsfw, mark.reason)
    verb = "Unmarked" if undo else "Marked"
    output.done(as_json, f"{verb} {ref}.")


@admin_command("transfer")
@click.argument("ref")
@click.argument("creator")
@click.option("--reason", default="", help="For the audit log.")
async def transfer(registry: Registry, ref: str, creator: str, reason: str, as_json: bool) -> None:
    """Give an app to a creator, named by handle, creator id, or the id of one of their apps."""
    new_owner = TransferBody(to=creator, reason=reason)
    app_id = await actions.resolve_ref(registry, ref)
    slug = await actions.transfer(registry, ACTOR, app_id, new_owner)
    output.done(as_json, f"The app is now {slug}.", slug=slug)


@admin_command("ban")
@click.argument("creator")
@click.option("--reason", default="", help="The creator sees it.")
@click.option("--undo", is_flag=True, help="Lift the ban.")
async def ban(registry: Registry, creator: str, reason: str, undo: bool, as_json: bool) -> None:
    """Ban a creator and hide their apps."""
    if undo:
        count = await actions.set_ban(registry, ACTOR, creator, None)
        output.done(as_json, f"Apps listed again: {count}.", count=count)
    else:
        count = await actions.set_ban(registry, ACTOR, creator, ReasonBody(reason=reason))
        output.done(as_json, f"Apps hidden: {count}.", count=count)


@admin_command("block")
@click.argument("kind", type=_KIND)
@click.argument("name")
@click.option("--reason", default="", help="Shown to whoever is refused, or has installed an app that uses it.")
@click.option("--undo", is_flag=True, help="Take it off the blocklist.")
async def block(registry: Registry, kind: BlockKind, name: str, reason: str, undo: bool, as_json: bool) -> None:
    """Refuse new publishes that use a node pack or class, and list the apps that already do."""
    if undo:
        await blocklist.unblock(registry, ACTOR, BlockQuery(kind=kind, name=name))
        output.done(as_json, f"Unblocked {name}.")
        return
    entry = await blocklist.block(registry, ACTOR, BlockBody(kind=kind, name=name, reason=reason))
    if as_json:
        output.print_json(entry.model_dump())
    else:
        _show_blocked([entry])


@admin_command("blocklist")
async def list_blocked(registry: Registry, as_json: bool) -> None:
    """List what is blocked, with the apps that use it."""
    entries = await blocklist.list_blocked(registry)
    if as_json:
        output.print_json(Blocklist(blocklist=entries).model_dump())
    else:
        _show_blocked(entries)


def _show_blocked(entries: list[Blocked]) -> None:
    rows = []
    for entry in entries:
        used_by = ", ".join(f"{app.slug} ({app.status})" for app in entry.apps)
        rows.append((entry.kind, entry.name, entry.reason, used_by))
    output.table(("Kind", "Name", "Reason", "Used by"), rows)


@admin_command("reach")
async def list_reach(registry: Registry, as_json: bool) -> None:
    """List the apps that reach beyond ComfyUI's own folders."""
    page = await apps_with_reach(registry)
    apps = page.apps
    while page.next_cursor:
        page = await apps_with_reach(registry, int(page.next_cursor))
        apps += page.apps
    if as_json:
        output.print_json(AppsWithReach(apps=apps).model_dump())
    elif apps:
        rows = [(app.slug, app.version, ", ".join(app.reach_kinds or [])) for app in apps]
        output.table(("App", "Version", "Reach"), rows)
    else:
        output.say("No reach was found in any listed app.")


@admin_command("audit")
@click.option("--subject", default="", help="Only this app or creator, by id, slug or name.")
@click.option("--before", type=click.IntRange(1, 10**18), help="Only entries before the one with this id.")
@click.option("--limit", default=50, type=click.IntRange(1, 100_000), show_default=True, help="How many.")
async def audit_log(registry: Registry, subject: str, before: int | None, limit: int, as_json: bool) -> None:
    """Show owners' and moderators' actions, newest first."""
    entries = await audit.read(registry, subject, before, limit)
    if as_json:
        output.print_json(AuditLog(entries=entries).model_dump())
        return
    rows = []
    for entry in entries:
        when = output.date(entry.created_at)
        rows.append((entry.id, when, entry.named(entry.actor), entry.action, entry.named(entry.subject), entry.detail))
    output.table(("Id", "When", "Who", "Action", "Subject", "Detail"), rows)


COMMANDS = [
    reports,
    resolve,
    takedown,
    reinstate,
    erase,
    nsfw,
    transfer,
    ban,
    block,
    list_blocked,
    list_reach,
    audit_log,
]
