"""The registry's metrics, for Prometheus.

With several server processes, each writes to files in PROMETHEUS_MULTIPROC_DIR and any of them adds these up.
"""

import asyncio
import os
from functools import cache
from pathlib import Path

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

from ..context import Registry

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_METHODS = frozenset({"GET", "HEAD", "POST", "DELETE", "OPTIONS"})

_REQUESTS = Counter("comfy_apps_requests_total", "Requests answered", ["method", "route", "status"])
_LATENCY = Histogram("comfy_apps_request_seconds", "Time to answer", ["method", "route"], buckets=_BUCKETS)
_POOL_USED = Gauge("comfy_apps_pool_in_use", "Database connections in use", multiprocess_mode="livesum")
_POOL_SIZE = Gauge("comfy_apps_pool_size", "Database connections allowed", multiprocess_mode="livesum")
_REPLICAS = Gauge("comfy_apps_replicas_in_use", "Replicas that every process reads", multiprocess_mode="livemin")
SWEEP_LAG = Gauge(
    "comfy_apps_sweep_lag_seconds", "How long the oldest scored event is overdue", multiprocess_mode="mostrecent"
)
OPEN_REPORTS = Gauge("comfy_apps_open_reports", "Reports that wait for a moderator", multiprocess_mode="mostrecent")
OLDEST_REPORT = Gauge(
    "comfy_apps_oldest_report_seconds", "How long the oldest open report has waited", multiprocess_mode="mostrecent"
)


def observe(method: str, route: str, status: int, seconds: float) -> None:
    """Count a request that has been answered."""
    if method not in _METHODS:  # or a stranger could make any number of series
        method = "other"
    requests, latency = _series(method, route, status)
    requests.inc()
    latency.observe(seconds)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _LATENCY.labels(method, route)


async def watch_pool(registry: Registry) -> None:
    """Keep the gauges of the database's connections up to date, until cancelled."""
    _POOL_SIZE.set(registry.settings.database_pool_size)
    while True:
        _POOL_USED.set(registry.db.connections_in_use())
        _REPLICAS.set(sum(replica.is_current for replica in registry.replicas))
        await asyncio.sleep(0.7)  # out of step with the sweep, which would otherwise always be counted


def render() -> bytes:
    """Return the metrics of all server processes, in Prometheus's text format."""
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if not folder:
        return generate_latest(REGISTRY)
    _forget_pools_of_dead_processes(Path(folder))
    combined = CollectorRegistry()
    multiprocess.MultiProcessCollector(combined)  # type: ignore[no-untyped-call]
    return generate_latest(combined)


def _forget_pools_of_dead_processes(folder: Path) -> None:
    for file in folder.glob("gauge_live*.db"):
        pid = int(file.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            file.unlink(missing_ok=True)
