"""This module runs the application under uvicorn."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import structlog
import uvicorn
from uvicorn.supervisors import Multiprocess

from ..services import store_owner
from ..services.context import open_registry, with_database
from ..services.operations.demo import add_demo_apps
from ..services.operations.derived_results import rederive
from ..services.settings import PREFIX, Settings, load_settings
from ..storage.database import embedded
from ..storage.errors import SetupError
from . import logs
from .bounded_http import BoundedHttp

_DRAIN_SECONDS = 25  # within the 30 that orchestrators allow
_DERIVED_BEFORE_SERVING = 100  # all of a small registry; upkeep does the rest of a large one


def uvicorn_options(settings: Settings) -> dict[str, Any]:
    return {
        # uvicorn would otherwise believe X-Forwarded-For from loopback.
        "proxy_headers": bool(settings.trusted_proxies),
        "forwarded_allow_ips": list(map(str, settings.trusted_proxies)),
        "access_log": False,
        "log_config": None,
        "server_header": False,
        "http": BoundedHttp,
        "ws": "none",
        "lifespan": "on",
        "timeout_keep_alive": 75,  # longer than a proxy's, so that it never reuses a connection as we close it
        "timeout_graceful_shutdown": _DRAIN_SECONDS,
    }


def serve(settings: Settings, listener: socket.socket, workers: int, demo: bool, announce: Callable[[], None]) -> None:
    """Prepare the database, and serve on this socket until a signal stops it."""
    # uvicorn raises the signal again once it has drained. As an exit, it also stops the embedded database.
    for stop_signal in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        is_embedded = not settings.database_url
        settings = stack.enter_context(with_database(settings))
        logs.configure()
        log = structlog.get_logger()
        if is_embedded:
            stack.enter_context(embedded.watching(settings.data_dir, settings.postgres_bin, log.warning))
        cautions = asyncio.run(_prepare(settings, demo))
        # Workers are new processes, which read their settings from the environment.
        os.environ[PREFIX + "DATABASE_URL"] = str(settings.database_url)
        os.environ[PREFIX + "DATA_DIR"] = str(settings.data_dir)
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        config = uvicorn.Config(f"{__name__}:worker_app", factory=True, workers=workers, **uvicorn_options(settings))
        listener.listen(config.backlog)
        announce()
        for caution in cautions:
            log.warning(caution)
        if workers > 1:
            Multiprocess(config, sockets=[listener]).run()
        else:
            server = uvicorn.Server(config)
            server.run([listener])
            if not server.started:
                raise SetupError("the server did not start: the log above says why")


def worker_app() -> Any:
    """Build the application in a worker process."""
    # Imported only now, since the metrics library looks for its folder when it is first imported.
    from .app import create_app

    logs.configure()
    settings = load_settings()
    if settings.admin_token and len(settings.admin_token) < 20:
        structlog.get_logger().warning("the admin token is short enough to guess: make one with `openssl rand -hex 32`")
    parent = multiprocessing.parent_process()
    if parent:
        threading.Thread(target=_stop_with_parent, args=(parent,), daemon=True).start()
    # What exists by the time the registry is open lasts, so the collector need not keep looking at it.
    return create_app(settings, on_open=lambda _: gc.freeze())


def _stop_with_parent(parent: multiprocessing.process.BaseProcess) -> None:
    """Stop this worker once its parent has gone, or it would keep the port."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


async def _prepare(settings: Settings, demo: bool) -> list[str]:
    """Migrate, and meet any wrong setting here, where it can be one sentence and not a worker's traceback."""
    async with open_registry(settings) as registry:
        cautions = await store_owner.admit(registry, writing=not settings.read_only)
        if not settings.read_only:
            await rederive(registry, most=_DERIVED_BEFORE_SERVING)
        if demo:
            await add_demo_apps(registry)
    return cautions
