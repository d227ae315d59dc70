"""The command `share`, which serves apps to the user's phone and to guests."""

import json
from contextlib import suppress

import click

from ..bundle.errors import AppError
from ..local import AppStore, ComfyUI
from ..local.sharing import desk_list
from ..local.sharing.state import LINK_SECONDS, LINK_USES, DeviceKind, Link, Sharing
from . import coroutines, options, output

_PLAIN_HTTP = (
    "This is plain HTTP, which others on the network can read. "
    "Use it at home, or else through Tailscale or a TLS proxy (--url)."
)


@click.command("share")
@click.argument("refs", metavar="[REF]...", nargs=-1)
@click.option("--host", default="0.0.0.0", show_default=True, help="The address to listen on.")
@click.option("--port", default=8190, type=click.IntRange(0, 65535), show_default=True, help="The port.")
@click.option("--url", metavar="URL", help="The address that devices use, if a proxy stands in front.")
@click.option("--paid-runs", type=click.IntRange(0), metavar="N", help="Allow guests N runs that spend credits.")
@click.option("--invite", type=click.Choice(["guest", "owner"]), help="Show a new link to what is being shared.")
@click.option("--devices", is_flag=True, help="List the paired devices.")
@click.option("--revoke", metavar="ID", help="Shut a device out.")
@click.option("--stop", is_flag=True, help="Stop sharing. Devices stay paired.")
@options.apps_dir
@options.comfyui
@options.registry
@options.as_json
def share(
    refs: tuple[str, ...],
    host: str,
    port: int,
    url: str | None,
    paid_runs: int | None,
    invite: DeviceKind | None,
    devices: bool,
    revoke: str | None,
    stop: bool,
    as_json: bool,
) -> None:
    """Serve apps to your phone and to guests. Without a REF: those shared last, or at first all."""
    sharing = Sharing(AppStore())
    actions = [action for action in (invite, devices, revoke is not None, stop) if action]
    if len(actions) > 1 or (actions and (refs or url or paid_runs is not None)):
        raise click.UsageError("--invite, --devices, --revoke and --stop each go alone")
    if invite:
        link = sharing.invite(invite)
        if as_json:
            output.print_json({"url": link.url, "kind": link.kind, "expires_at": link.expires_at})
        else:
            _show_link(link)
    elif devices:
        _list_devices(sharing, as_json)
    elif revoke is not None:
        device = sharing.revoke(revoke)
        output.done(as_json, f"Revoked {device.name}", id=device.id)
    elif stop:
        was_sharing = sharing.address() is not None
        sharing.stop()
        output.done(as_json, "Stopped sharing" if was_sharing else "Nothing was being shared", stopped=was_sharing)
    elif paid_runs is not None and not refs and sharing.address():
        sharing.allow_paid_runs(paid_runs)
        output.done(as_json, f"Runs that guests may spend credits on: {paid_runs}", paid_runs=paid_runs)
    else:
        _serve(sharing, refs, host, port, url, paid_runs, as_json)


@coroutines.stoppable
async def _serve(
    sharing: Sharing, refs: tuple[str, ...], host: str, port: int, url: str | None, paid_runs: int | None, as_json: bool
) -> None:
    from ..nodepack.share import server

    await ComfyUI().aclose()  # a wrong address is reported now, not on a phone
    apps = sharing.apps_to_share(refs)
    running = await server.start(sharing.store, ComfyUI, host, port, url, app_ids=[app.id for app in apps])
    try:
        if paid_runs is not None:
            sharing.allow_paid_runs(paid_runs)
        guest_link = sharing.invite("guest")
        owner_link = sharing.invite("owner")
        if as_json:
            links = {"url": guest_link.url, "owner_url": owner_link.url, "address": running.url}
            click.echo(json.dumps({**links, "apps": [app.id for app in apps]}))
        else:
            output.say(f"Sharing {', '.join(app.name for app in apps) or 'no apps yet'} at {running.url}")
            _show_link(owner_link)
            _show_link(guest_link)
            output.say("\nCtrl-C stops. For a new link, run `comfy-apps share --invite guest` beside this.")
            with suppress(AppError):  # `desk` says what is wrong with its list
                if desk_list.waiting(sharing.store.root):
                    output.say("Apps from your phone are waiting: see `comfy-apps desk`.")
        if running.url.startswith("http://"):
            output.warn([_PLAIN_HTTP])
        await running.wait()
    finally:
        await running.stop()


def _show_link(link: Link) -> None:
    from ..nodepack.share import qr

    minutes = LINK_SECONDS[link.kind] // 60
    if link.kind == "owner":
        output.say(f"\nFor your own phone, which can also install apps. It works once, within {minutes} minutes:")
    else:
        output.say(f"\nFor up to {LINK_USES['guest']} guests, within {minutes} minutes:")
    output.say(link.url)
    output.say(qr.for_terminal(link.url), "bright_white on black")


def _list_devices(sharing: Sharing, as_json: bool) -> None:
    if as_json:
        output.print_json(sharing.status())
        return
    devices = sharing.read().devices
    if not devices:
        output.say("No device is paired.")
        return
    rows = [(device.id, device.name, device.kind, output.date(device.paired_at)) for device in devices]
    output.table(["Id", "Name", "Kind", "Paired"], rows)
