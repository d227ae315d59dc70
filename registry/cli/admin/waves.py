"""The commands of `admin` for what came together, and for apps that are held for review."""

import click

from ...protocol.moderation import ClearanceBody, Cleared, HeldApps
from ...protocol.requests import ReasonBody
from ...services.context import Registry
from ...services.moderation import actions, clearances, held, waves
from .. import options, output
from .command import ACTOR, admin_command, confirm
from .moderation import harmful_option, public_reason_option


@admin_command("waves")
@click.argument("wave", required=False)
async def list_waves(registry: Registry, wave: str | None, as_json: bool) -> None:
    """List recent apps that came from one address or share a graph or a link; or the apps of one such wave."""
    if wave:
        await _show_wave(registry, wave, as_json)
        return
    found = await waves.find(registry)
    if as_json:
        output.print_json(found.model_dump())
        return
    if not found.waves:
        output.say("Nothing came together.")
    for one in found.waves:
        output.say(one.id)  # on a line of its own, since a table would break it
        names = ", ".join(one.names)
        output.say(f"  {one.app_count} apps of {one.creator_count} creators since {output.date(one.first_at)}: {names}")


async def _show_wave(registry: Registry, wave_id: str, as_json: bool) -> None:
    wave = await waves.read(registry, wave_id)
    if as_json:
        output.print_json(wave.model_dump())
        return
    rows = []
    for member in wave.apps:
        app = member.app
        rows.append((app.slug, app.status, output.date(app.created_at), member.other_apps, ", ".join(member.cautions)))
    output.table(("App", "Status", "Published", "Creator's other apps", "Spared as"), rows)


@admin_command("clear")
@click.argument("wave_ids", metavar="WAVE...", nargs=-1, required=True)
@click.option("--reason", required=True, help="The owners see it.")
@click.option("--ban", is_flag=True, help="Also ban the creators, but none of a spared app.")
@click.option("--spare", multiple=True, metavar="REF", help="Leave this app alone.")
@click.option("--include", multiple=True, metavar="REF", help="Also this app, even if verified, featured or the first.")
@click.option("--dry", is_flag=True, help="Only show what it would hit.")
@public_reason_option
@harmful_option
@options.yes
async def clear(
    registry: Registry,
    wave_ids: tuple[str, ...],
    reason: str,
    ban: bool,
    spare: tuple[str, ...],
    include: tuple[str, ...],
    dry: bool,
    public_reason: str | None,
    harmful: bool | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Take down the apps of these waves in one action, which `admin clearances --undo` undoes."""
    choice = await waves.choose(
        registry,
        list(wave_ids),
        spare=[await actions.resolve_ref(registry, ref) for ref in spare],
        include=[await actions.resolve_ref(registry, ref) for ref in include],
    )
    asked = ClearanceBody(
        apps=choice.apps, spare=choice.spare, ban=ban, reason=reason, public_reason=public_reason, harmful=harmful
    )
    cleared = await clearances.clear(registry, ACTOR, asked.model_copy(update={"dry": True}))
    _show_plan(cleared, len(choice.spare), stderr=as_json)
    if choice.left_out:
        output.warn([f"{choice.left_out:,} more apps do not fit one clearance: run this again afterwards."])
    if not dry:
        confirm("Go ahead?", yes)
        cleared = await clearances.clear(registry, ACTOR, asked)
    if as_json:
        output.print_json(cleared.model_dump())
    elif not dry:
        output.say(f"Cleared. To undo it: comfy-apps admin clearances --undo {cleared.id}")


def _show_plan(plan: Cleared, spared: int, stderr: bool) -> None:
    rows = [(app.slug, "taken down") for app in plan.apps]
    rows += [(app.slug, "hidden by its creator's ban") for app in plan.other_apps]
    output.table(("App", "Would be"), rows, stderr=stderr)
    output.say(f"Takedowns: {len(plan.apps)}. Bans: {len(plan.creators)}. Apps spared: {spared}.", stderr=stderr)


@admin_command("clearances")
@click.option("--undo", type=click.IntRange(1, 10**18), metavar="ID", help="Lift this one's takedowns and bans.")
async def list_clearances(registry: Registry, undo: int | None, as_json: bool) -> None:
    """List the newest clearances, or undo one."""
    if undo:
        undone = await clearances.undo(registry, ACTOR, undo)
        sentence = f"Takedowns lifted: {undone.app_count}. Bans lifted: {undone.creator_count}."
        output.done(as_json, sentence, **undone.model_dump())
        return
    newest = await clearances.newest(registry)
    if as_json:
        output.print_json(newest.model_dump())
        return
    rows = []
    for one in newest.clearances:
        when = output.date(one.created_at)
        rows.append((one.id, when, one.actor, one.reason, one.app_count, one.creator_count, output.date(one.undone_at)))
    output.table(("Id", "When", "Who", "Reason", "Takedowns", "Bans", "Undone"), rows)


@admin_command("held")
async def list_held(registry: Registry, as_json: bool) -> None:
    """List the apps that are held for review, the oldest first."""
    page = await held.waiting(registry)
    apps = page.apps
    while page.next_cursor:
        page = await held.waiting(registry, int(page.next_cursor))
        apps += page.apps
    if as_json:
        output.print_json(HeldApps(apps=apps).model_dump())
    elif apps:
        rows = [(app.slug, app.creator, output.date(app.created_at), app.description) for app in apps]
        output.table(("App", "Creator", "Published", "Description"), rows)
    else:
        output.say("No app is held for review.")


@admin_command("approve")
@click.argument("ref")
async def approve(registry: Registry, ref: str, as_json: bool) -> None:
    """List an app that is held for review."""
    await actions.approve(registry, ACTOR, await actions.resolve_ref(registry, ref))
    output.done(as_json, f"Approved {ref}.")


@admin_command("reject")
@click.argument("ref")
@click.option("--reason", required=True, help="The owner sees it.")
async def reject(registry: Registry, ref: str, reason: str, as_json: bool) -> None:
    """Take down an app that is held for review."""
    await actions.reject(registry, ACTOR, await actions.resolve_ref(registry, ref), ReasonBody(reason=reason))
    output.done(as_json, f"Rejected {ref}.")


COMMANDS = [list_waves, clear, list_clearances, list_held, approve, reject]
