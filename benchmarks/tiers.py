"""Sends the mixed load through a caching proxy, a server, a primary and a standby, and prints what each tier does.

Rate limits are on, as in production. Linux only, since CPU times come from /proc.
"""

import argparse
import os
import sys
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import httpx

from registry.services.settings import Settings
from tests.support import tiers
from tests.support.processes import reachable_folder

from . import load, registries
from .measure import Bench, mixed_requests, publishing

_SERVER = [sys.executable, "-m", "benchmarks.counting_server"]
_TIERS = ("proxy", "server", "primary", "standby")
_LAYOUTS = {
    "Server and primary": ("server", "primary"),
    "With a standby": ("server", "primary", "standby"),
    "With a proxy": ("proxy", "server", "primary"),
    "With both": _TIERS,
}
_VISITORS = 50_000
# If a run came round to the same requests again, the proxy would have them all.
_REQUESTS_A_SECOND = 20_000
_WARMING_SECONDS = 5


@dataclass(frozen=True)
class Usage:
    per_second: float
    requests: int
    reached: Counter[str]  # requests, by tier
    cpu_seconds: dict[str, float]  # by tier


def main() -> None:
    options = _parse_arguments()
    registries.forget_settings()
    usages = {}
    with registries.seeded(options.apps, options.keep) as settings:
        requests = _draw_requests(settings, options.seconds)
        for name, layout in _LAYOUTS.items():
            print(f"Measuring: {name.lower()}", file=sys.stderr)
            usages[name] = _measure(settings, layout, requests, options.seconds)
    print(_table(f"{options.apps:,} apps, for {options.seconds} s", usages))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench-tiers ARGS=...")
    parser.add_argument("--apps", type=int, default=100_000, help="catalogue size to seed")
    parser.add_argument("--seconds", type=int, choices=range(1, 121), default=30, metavar="N", help="for each layout")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the seeded data here, and reuse it")
    return parser.parse_args()


def _environment(settings: Settings) -> dict[str, str]:
    assert settings.database_url
    return os.environ | {
        "COMFY_APPS_DATABASE_URL": settings.database_url,
        "COMFY_APPS_DATA_DIR": str(settings.data_dir),
        "COMFY_APPS_TRUSTED_PROXIES": "127.0.0.1",
    }


def _draw_requests(settings: Settings, seconds: int) -> list[load.Request]:
    with load.server(_SERVER, _environment(settings)) as (url, _):
        bench = Bench(url, "", seconds, _VISITORS)
        with closing(bench.http):
            return mixed_requests(bench, (_WARMING_SECONDS + seconds) * _REQUESTS_A_SECOND)


def _measure(settings: Settings, layout: tuple[str, ...], requests: list[load.Request], seconds: int) -> Usage:
    assert settings.database_url
    environment = _environment(settings)
    pids = {"primary": tiers.postmaster(settings.data_dir)}
    with ExitStack() as stack:
        if "standby" in layout:
            folder = stack.enter_context(reachable_folder()) / "standby"
            standby_url = stack.enter_context(tiers.standby(settings.database_url, folder))
            environment["COMFY_APPS_DATABASE_REPLICA_URLS"] = standby_url
            pids["standby"] = tiers.postmaster(folder)
        server_url, pids["server"] = stack.enter_context(load.server(_SERVER, environment))
        url = server_url
        if "proxy" in layout:
            url, pids["proxy"] = stack.enter_context(tiers.caching_proxy(server_url))

        bench = Bench(url, "", seconds, _VISITORS)
        stack.enter_context(closing(bench.http))
        warming = _WARMING_SECONDS * _REQUESTS_A_SECOND
        bench.send(requests[:warming], _WARMING_SECONDS)

        reached_before = _counts(server_url)
        cpu_before = {tier: load.cpu_seconds(pid) for tier, pid in pids.items()}
        with publishing(bench):
            result = bench.send(requests[warming:], seconds)
        cpu = {tier: load.cpu_seconds(pid) - cpu_before[tier] for tier, pid in pids.items()}
        reached = _counts(server_url) - reached_before
    reached["proxy"] = result.requests
    return Usage(result.per_second, result.requests, reached, cpu)


def _counts(server_url: str) -> Counter[str]:
    return Counter(httpx.get(f"{server_url}/counts", trust_env=False).raise_for_status().json())


def _table(title: str, usages: dict[str, Usage]) -> str:
    rows = [[title, *usages], ["---"] * (len(usages) + 1)]
    rows.append(["Requests a second", *(f"{usage.per_second:,.0f}" for usage in usages.values())])
    for tier in _TIERS[1:]:
        rows.append([f"Share that reaches the {tier}", *(_share(usage, tier) for usage in usages.values())])
    for tier in _TIERS:
        rows.append([f"CPU of the {tier} for each request sent", *(_cpu(usage, tier) for usage in usages.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _share(usage: Usage, tier: str) -> str:
    if tier not in usage.cpu_seconds:
        return ""
    return f"{usage.reached[tier] / usage.requests:.0%}"


def _cpu(usage: Usage, tier: str) -> str:
    if tier not in usage.cpu_seconds:
        return ""
    return f"{usage.cpu_seconds[tier] / usage.requests * 1e6:,.0f} µs"


if __name__ == "__main__":  # seeding starts further processes
    main()
