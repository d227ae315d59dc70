"""The command that offers the apps which the owner's phone has put on the list for the desk."""

import click

from ..bundle.errors import NotFound
from ..bundle.fields import excerpt
from ..local import AppStore
from ..local.sharing import desk_list
from . import coroutines, local_apps, options, output, reach


@click.command()
@click.option("--dry", is_flag=True, help="Show the list, and install nothing.")
@click.option("--drop", "dropped", metavar="REF", help="Take one app off the list, by its id or slug.")
@options.apps_dir
@options.yes
@reach.allow_option
@options.comfyui
@options.registry
@options.as_json
@coroutines.asynchronous
async def desk(dry: bool, dropped: str | None, yes: bool, allow_reach: bool, as_json: bool) -> None:
    """Install the apps that you put on the list from your phone, after the questions of install."""
    if dry and dropped:
        raise click.UsageError("--dry and --drop do not go together")
    store = AppStore()
    waiting = desk_list.waiting(store.root)
    if dropped:
        _drop(store, waiting, dropped, as_json)
    elif not waiting:
        output.done(as_json, "No app is waiting.", apps=[])
    elif dry:
        _show(waiting, as_json)
    else:
        await _install(store, waiting, yes, allow_reach, as_json)


def _show(waiting: list[desk_list.WaitingApp], as_json: bool) -> None:
    if as_json:
        output.print_json({"ok": True, "apps": [app.model_dump() for app in waiting]})
        return
    output.table(("Name", "Slug", "Registry"), [(app.name, app.slug, app.registry) for app in waiting])


def _drop(store: AppStore, waiting: list[desk_list.WaitingApp], ref: str, as_json: bool) -> None:
    for app in waiting:
        if ref.lower() in (app.id, app.slug):
            desk_list.drop(store.root, app.id)
            output.done(as_json, f"Took {app.slug} off the list.", id=app.id)
            return
    raise NotFound(f'"{excerpt(ref)}" is not on the list')


async def _install(
    store: AppStore, waiting: list[desk_list.WaitingApp], yes: bool, allow_reach: bool, as_json: bool
) -> None:
    try:
        await local_apps.install_several(store, tuple(app.ref for app in waiting), yes, allow_reach, as_json)
    finally:
        still_waiting = desk_list.waiting(store.root)
        for app in waiting:
            if app not in still_waiting:
                desk_list.drop(store.root, app.id)
