"""The registry's server, which also counts its requests by the databases that they use. `/counts` has the totals."""

import gc
import json
import sys
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import uvicorn

from registry.server import logs
from registry.server.app import create_app
from registry.server.processes import uvicorn_options
from registry.services.context import Registry
from registry.services.settings import load_settings
from registry.storage.database.connections import Database

_tiers_used: ContextVar[set[str]] = ContextVar("tiers_used")


def _note_use(db: Database, tier: str) -> None:
    def noting(lend: Callable[[], object]) -> Callable[[], object]:
        def lend_and_note() -> object:
            _tiers_used.get(set()).add(tier)  # a chore is no request, and has no set
            return lend()

        return lend_and_note

    for method in ("autocommit", "transaction", "snapshot"):
        setattr(db, method, noting(getattr(db, method)))


def _on_open(registry: Registry) -> None:
    _note_use(registry.db, "primary")
    for replica in registry.replicas:
        _note_use(replica.db, "standby")
    gc.freeze()  # as `comfy-apps serve` does


def main(port: int) -> None:
    logs.configure()
    settings = load_settings()
    app = create_app(settings, _on_open)
    counts: Counter[str] = Counter()

    async def counting(scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope.get("path") == "/counts":
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": json.dumps(counts).encode()})
            return
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        used = {"server"}
        _tiers_used.set(used)
        await app(scope, receive, send)
        counts.update(used)

    uvicorn.run(counting, host="127.0.0.1", port=port, **uvicorn_options(settings))


if __name__ == "__main__":
    main(port=int(sys.argv[-1]))
