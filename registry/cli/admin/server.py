"""The `serve` command."""

import click

from ... import pack_files
from ...disk import WINDOWS
from .. import options, output
from ..sockets import bind


def require_server_system() -> None:
    if WINDOWS:
        raise click.ClickException("a registry needs Linux: on Windows, run serve and admin in WSL or in a container")
    if pack_files.home_registry():
        raise click.ClickException("this copy has only the client: install the project's source to run a registry")


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8100, type=click.IntRange(0, 65535), show_default=True, help="0 takes a free one.")
@options.data_dir
@click.option("--workers", default=1, type=click.IntRange(1, 64), show_default=True, help="How many processes.")
@click.option("--demo", is_flag=True, help="Add a few example apps that need no model.")
def serve(host: str, port: int, workers: int, demo: bool) -> None:
    """Run a registry."""
    require_server_system()
    from ...server import processes
    from ...services.settings import cautions, load_settings

    settings = load_settings()
    output.warn(cautions(settings))
    is_embedded = not settings.database_url or not settings.s3_bucket
    data_note = f", with its data in {settings.data_dir}" if is_embedded else ""
    with bind(host, port) as (listener, url):
        processes.serve(settings, listener, workers, demo, lambda: output.say(f"Serving on {url}{data_note}"))
