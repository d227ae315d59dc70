"""The commands `mcp` and `node-pack`, which put the local apps before agents and into ComfyUI."""

import logging
import os
from pathlib import Path

import click

from ..local import AppStore, ComfyUI
from . import coroutines, options, output
from .sockets import bind


@click.command("mcp")
@click.option("--http", is_flag=True, help="Serve Streamable HTTP at /mcp, in place of standard input and output.")
@click.option("--host", default="127.0.0.1", show_default=True, help="With --http, the address to listen on.")
@click.option("--port", default=8189, type=click.IntRange(0, 65535), show_default=True, help="With --http, the port.")
@options.token
@options.apps_dir
@options.comfyui
@options.registry
@coroutines.asynchronous
async def serve_mcp(http: bool, host: str, port: int) -> None:
    """Serve the local apps to agents over MCP."""
    from ..agent import server, transports

    await ComfyUI().aclose()  # a wrong address is reported now, not in every call
    server.log.addHandler(logging.StreamHandler())
    server.log.setLevel(logging.INFO)
    server.log.propagate = False
    if http:
        await _serve_http(host, port)
    else:
        await transports.serve_stdio(AppStore())


async def _serve_http(host: str, port: int) -> None:
    import uvicorn

    from ..agent import transports

    app, sessions = transports.http_app(AppStore())
    is_loopback = host in ("127.0.0.1", "::1", "localhost")
    if not is_loopback and not os.environ.get("COMFY_APPS_MCP_TOKEN"):
        output.warn(["Anyone who can reach this port can run apps: set COMFY_APPS_MCP_TOKEN."])
    config = uvicorn.Config(app, lifespan="off", log_level="warning", ws="none", timeout_graceful_shutdown=2)
    with bind(host, port) as (listener, url):
        async with sessions.run():
            listener.listen()
            output.say(f"Serving on {url}/mcp", stderr=True)
            await uvicorn.Server(config).serve([listener])


@click.command("node-pack")
@click.argument("target", metavar="COMFYUI_DIR", type=click.Path(path_type=Path))
@click.option("--zip", "as_zip", is_flag=True, help="Write the pack as a zip file at that path instead.")
@options.as_json
def node_pack(target: Path, as_zip: bool, as_json: bool) -> None:
    """Install or upgrade the node pack that puts the App Shelf tab and MCP into ComfyUI."""
    from ..nodepack import distribution

    if as_zip:
        distribution.write_zip(target)
        output.done(as_json, f"Wrote {target}", path=str(target))
        return
    folder = distribution.install(target)
    requirements = folder / "requirements.txt"
    lines = [
        f"Installed the node pack in {folder}",
        "Now, with ComfyUI's own Python, run",
        f'  python -m pip install -r "{requirements}"',
        "and restart ComfyUI.",
    ]
    output.done(as_json, "\n".join(lines), path=str(folder))
