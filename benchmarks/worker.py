"""Measures the Worker and this registry in turns, on one catalogue, and prints how many times as fast we are."""

import argparse
import asyncio
import json
import os
import random
import statistics
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import asyncpg
import httpx

from . import catalogue, load, queries, registries, uploads, worker_server

_SEARCHES = 120
_PUBLISHES = 100
_APPS_READ = 3_000
_TURNS = 3  # of each load
_WARM_UP = 5  # requests that are not counted


class Result(NamedTuple):
    workers: str
    ours: str
    ratio: float  # above 1 if we are faster


@dataclass
class Pair:
    """A Pair is the Worker and this registry, in that order."""

    clients: list[httpx.Client]
    app_ids: list[str]
    seconds: int

    @cached_property
    def published(self) -> tuple[list[str], Result]:
        """Publish prompts of about 50 KB on both. Return their ids, which are the only apps that have bundles."""
        chance = random.Random(3)
        app_ids = [str(uuid.uuid4()) for _ in range(_PUBLISHES)]
        return app_ids, self.publish([_prompt_of_texts(app_id, chance) for app_id in app_ids])

    def get(self, paths: Sequence[str]) -> Result:
        return self._latency([("GET", path, b"") for path in paths])

    def publish(self, bodies: Sequence[bytes]) -> Result:
        return self._latency([("POST", "/v1/apps", body) for body in bodies])

    def _latency(self, requests: Sequence[tuple[str, str, bytes]]) -> Result:
        """Send each request to one side and then to the other. Compare the median times."""
        times = [[_milliseconds(client, *request) for client in self.clients] for request in requests]
        workers, ours = map(statistics.median, zip(*times[_WARM_UP:], strict=True))
        return Result(f"{workers:,.1f} ms", f"{ours:,.1f} ms", workers / ours)

    def throughput(self, paths: Sequence[str], mode: str = "plain") -> Result:
        """Load each side in turns, on 16 connections. Compare the median rates."""
        urls = [str(client.base_url) for client in self.clients]
        rates = [[load.wrk(url, paths, self.seconds, mode).per_second for url in urls] for _ in range(_TURNS)]
        workers, ours = map(statistics.median, zip(*rates, strict=True))
        return Result(f"{workers:,.0f}/s", f"{ours:,.0f}/s", ours / workers)


def _milliseconds(client: httpx.Client, method: str, path: str, body: bytes) -> float:
    started = time.perf_counter()
    client.request(method, path, content=body).raise_for_status()
    return (time.perf_counter() - started) * 1000


def _words(chance: random.Random) -> str:
    vocabulary = catalogue.WORDS[catalogue.language(chance)]
    return " ".join(vocabulary.pick(chance, chance.choice((1, 1, 2))))


def _prompt_of_texts(app_id: str, chance: random.Random) -> bytes:
    prompt = {}
    for number in range(100):
        text = " ".join(_words(chance) for _ in range(40))
        prompt[str(number)] = {"class_type": "CLIPTextEncode", "inputs": {"text": text}}
    app = {"id": app_id, "name": _words(chance)}
    body = {"creator_key": os.urandom(32).hex(), "app": app, "prompt": prompt, "workflow": {"nodes": []}}
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def _list(pair: Pair, sort: str) -> Result:
    """Each page has another length, so that none comes from our cache."""
    return pair.get([queries.path({"sort": sort, "limit": str(limit)}) for limit in range(15, 31)])


def _search(pair: Pair) -> Result:
    chance = random.Random(3)
    searches = [queries.path({"sort": "trending", "q": _words(chance)}) for _ in range(_SEARCHES)]
    return pair.get([f"{path}&unique={number}" for number, path in enumerate(searches)])


def _publish_workflows(pair: Pair) -> Result:
    return pair.publish([uploads.request(number, 50_000) for number in range(1, _PUBLISHES + 1)])


class Measurement(NamedTuple):
    label: str
    take: Callable[[Pair], Result]
    target: float | None = None


_MEASUREMENTS = {
    "trending": Measurement("List by trending, uncached", lambda pair: _list(pair, "trending")),
    "stars": Measurement("List by stars, uncached", lambda pair: _list(pair, "stars")),
    "search": Measurement("Search", _search, 20),
    "publish": Measurement("Publishing a 50 KB prompt", lambda pair: pair.published[1], 0.7),
    "publish-workflow": Measurement("Publishing a 50 KB workflow", _publish_workflows, 0.7),
    "detail": Measurement("Detail", lambda pair: pair.throughput([f"/v1/apps/{id}" for id in pair.app_ids]), 3),
    "bundle": Measurement(
        "Bundle", lambda pair: pair.throughput([f"/v1/apps/{id}/bundle" for id in pair.published[0]]), 3
    ),
    "star": Measurement("Star", lambda pair: pair.throughput([f"/v1/apps/{id}/star" for id in pair.app_ids], "star")),
}


def main() -> None:
    options = _parse_arguments()
    registries.forget_settings()
    with ExitStack() as stack:
        pair = _start_both(stack, options)
        print(f"| With {options.apps:,} apps | The Worker | This registry | Ratio | Target |\n{'| --- ' * 5}|")
        for name, measurement in _MEASUREMENTS.items():
            if name in options.only:
                print(_table_row(measurement, measurement.take(pair)), flush=True)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench-worker ARGS=...")
    parser.add_argument("worker", type=Path, metavar="WORKER_DIR", help="has the Worker's registry/ and miniflare 4")
    parser.add_argument("--apps", type=int, default=100_000, help="catalogue size to seed")
    parser.add_argument("--seconds", type=int, choices=range(1, 61), default=4, metavar="N", help="for each load")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the seeded data here, and reuse it")
    names = list(_MEASUREMENTS)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="take only these measurements")
    options = parser.parse_args()
    for needed in worker_server.NEEDED_FILES:
        if not (options.worker / needed).exists():
            parser.error(f"{options.worker} lacks {needed}")
    return options


def _start_both(stack: ExitStack, options: argparse.Namespace) -> Pair:
    settings = stack.enter_context(registries.seeded(options.apps, options.keep))
    assert settings.database_url
    # A real catalogue's bundles would have made these folders, each of which costs its first blob another fsync.
    for prefix in range(256):
        (settings.data_dir / "blobs" / f"{prefix:02x}").mkdir(parents=True, exist_ok=True)

    workers_url = stack.enter_context(worker_server.serve(options.worker, settings.database_url))
    command = [sys.executable, "-m", "registry.cli", "serve", "--data-dir", str(settings.data_dir)]
    our_url, _ = stack.enter_context(load.server(command, {**os.environ, "COMFY_APPS_RATE_LIMITS": "off"}))
    clients = [
        stack.enter_context(httpx.Client(base_url=url, timeout=120, trust_env=False)) for url in (workers_url, our_url)
    ]
    return Pair(clients, asyncio.run(_some_app_ids(settings.database_url)), options.seconds)


async def _some_app_ids(database_url: str) -> list[str]:
    connection = await asyncpg.connect(database_url)
    rows = await connection.fetch("SELECT id FROM apps WHERE status = 'live' ORDER BY id LIMIT $1", _APPS_READ)
    await connection.close()
    return [row["id"] for row in rows]


def _table_row(measurement: Measurement, result: Result) -> str:
    verdict = ""
    if measurement.target:
        outcome = "held" if result.ratio >= measurement.target else "MISSED"
        verdict = f"{measurement.target} ×: {outcome}"
    return f"| {measurement.label} | {result.workers} | {result.ours} | {result.ratio:.2f} × | {verdict} |"


if __name__ == "__main__":  # seeding starts further processes
    main()
