"""The log is one JSON object a line, on standard error."""

import logging
import sys
import time
from contextlib import suppress
from typing import Any

import msgspec
import structlog

_encode = msgspec.json.Encoder(enc_hook=repr).encode


def _write(line: str) -> None:
    with suppress(OSError):  # a log on a full disk must not stop the work that it tells of
        sys.stderr.write(line + "\n")


class _LineLogger:
    debug = info = warning = error = critical = exception = staticmethod(_write)


def configure() -> None:
    stamps: list[Any] = [structlog.processors.add_log_level, structlog.processors.TimeStamper(key="time")]
    # A plain traceback, since one with local variables could hold a key.
    render: list[Any] = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    structlog.configure(processors=stamps + render, logger_factory=lambda *_: _LineLogger())
    handler = logging.StreamHandler()
    strip = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=stamps, processors=[strip, *render]))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def access(request_id: str, method: str, route: str, path: str | None, status: int, seconds: float) -> None:
    """Log a request. This bypasses structlog, which would cost a cached page a fifth of its time."""
    entry = {
        "event": "request",
        "level": "info",
        "time": time.time(),
        "request_id": request_id,
        "method": method,
        "route": route,
        "path": path,
        "status": status,
        "ms": int(seconds * 100_000) / 100,
    }
    _write(_encode(entry).decode())
