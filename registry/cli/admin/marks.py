"""These commands of `admin` verify creators, decide on look-alike names and feature apps."""

import click

from ...protocol.marks import Lookalike
from ...services.context import Registry
from ...services.moderation import actions, marks
from .. import output
from .command import ACTOR, admin_command


@admin_command("vouch")
@click.argument("creator")
@click.option("--undo", is_flag=True, help="Take the mark away.")
async def vouch(registry: Registry, creator: str, undo: bool, as_json: bool) -> None:
    """Mark a creator's name as verified. CREATOR is a handle, a creator's id, or the id of an app with that name."""
    vouched = await marks.vouch(registry, ACTOR, creator, verified=not undo)
    standing = "not verified" if undo else "verified"
    output.done(as_json, f'"{vouched.name}" (@{vouched.handle}) is {standing}.', **vouched.model_dump())
    if undo or as_json:
        return
    waiting = (await marks.list_names(registry)).lookalikes
    if waiting:
        output.say("These names wait for a decision, which `admin names` takes:")
        _show_lookalikes(waiting)


@admin_command("feature")
@click.argument("ref")
@click.option("--undo", is_flag=True, help="Stop featuring it.")
async def feature(registry: Registry, ref: str, undo: bool, as_json: bool) -> None:
    """Feature an app, so that it leads the home page."""
    await marks.feature(registry, ACTOR, await actions.resolve_ref(registry, ref), featured=not undo)
    standing = "not featured" if undo else "featured"
    output.done(as_json, f"{ref} is {standing}.")


@admin_command("names")
@click.option("--allow", metavar="REF", help="Let this app's creator keep its creator name.")
@click.option("--remove", metavar="REF", help="Make anonymous the apps of this app's creator that have its name.")
async def names(registry: Registry, allow: str | None, remove: str | None, as_json: bool) -> None:
    """List the verified names and those that look like them, or decide on one."""
    if allow and remove:
        raise click.UsageError("give --allow or --remove, not both")
    if allow:
        count = await marks.allow_name(registry, ACTOR, await actions.resolve_ref(registry, allow))
        output.done(as_json, f"Apps that keep the name: {count}.", count=count)
        return
    if remove:
        count = await marks.remove_name(registry, ACTOR, await actions.resolve_ref(registry, remove))
        output.done(as_json, f"Apps that are anonymous now: {count}.", count=count)
        return

    listed = await marks.list_names(registry)
    if as_json:
        output.print_json(listed.model_dump())
        return
    if listed.verified:
        output.table(("Verified", "Handle"), [(row.name, row.handle) for row in listed.verified])
    if listed.lookalikes:
        _show_lookalikes(listed.lookalikes)
    else:
        output.say("No name waits for a decision.")


def _show_lookalikes(lookalikes: list[Lookalike]) -> None:
    rows = []
    for lookalike in lookalikes:
        looks_like = lookalike.looks_like.name if lookalike.looks_like else "a check mark"
        rows.append((lookalike.name, looks_like, ", ".join(lookalike.apps.values())))
    output.table(("Name", "Looks like", "Apps"), rows)


COMMANDS = [vouch, feature, names]
