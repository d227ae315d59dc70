"""The measurements, taken on any registry through /v1 alone."""

import itertools
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx

from . import load, queries, uploads

SORTS = ("new", "stars", "trending")
_PUBLISHES = 300
_SEARCHES = 2_000
_MOST_PAGES = 1_000


@dataclass
class Figures:
    rates: dict[str, tuple[float, float]] = field(default_factory=dict)  # ours and the ceiling's, a second
    amounts: dict[str, float] = field(default_factory=dict)  # milliseconds, or megabytes
    worst_query: str = ""


def measure(url: str, ceiling_url: str, seconds: int, pid: int | None) -> Figures:
    figures = Figures()
    with httpx.Client(base_url=url, timeout=300, trust_env=False, headers={"accept-encoding": "identity"}) as http:

        def rate(name: str, paths: list[str], mode: str = "plain") -> None:
            samples = [http.get(path).raise_for_status().content for path in paths[:20] if mode != "star"]
            size = int(statistics.mean(map(len, samples or [b'{"ok":true,"starred":true}'])))
            load.wrk(url, paths, 1, mode)  # warms the pool and the plans
            ours, ceiling = load.wrk(url, paths, seconds, mode), load.wrk(ceiling_url, [f"/{size}"], seconds)
            figures.rates[name] = ours.per_second, ceiling.per_second

        pages, ids = _crawl(http)
        for sort in SORTS:
            rate(f"First page, {sort}", [f"/v1/apps?sort={sort}"])
        rate("List pages that miss the cache", pages, "miss")
        rate("Detail", [f"/v1/apps/{app_id}" for app_id in ids])
        _searches(url, figures)
        published = [_publish(http, uploads.request(number, 50_000)) for number in range(1, _PUBLISHES + 1)]
        figures.amounts["Publish, p50"] = statistics.median(took for _, took in published)
        rate("50 KB bundle", [f"/v1/apps/{app_id}/bundle" for app_id, _ in published])
        rate("Star", [f"/v1/apps/{app_id}/star" for app_id in ids], "star")
        figures.amounts["List p99 during large publishes"] = _under_uploads(http, url, pages, seconds)
    if pid:
        own, helpers = load.peak_megabytes(pid)
        figures.amounts |= {"Server process's peak memory": own, "Helper processes' peak memory": helpers}
    return figures


def _crawl(http: httpx.Client) -> tuple[list[str], list[str]]:
    """Pages at every depth of every list, and app ids, both shuffled."""
    pages, ids = [], set[str]()
    for sort in SORTS:
        cursor = ""
        for _ in range(_MOST_PAGES):
            pages.append(queries.path({"sort": sort, "cursor": cursor}))
            page = http.get(pages[-1] + "&limit=100").raise_for_status().json()
            ids.update(app["id"] for app in page["apps"])
            if not (cursor := page["next_cursor"]):
                break
    if not ids:
        raise SystemExit("that registry has no apps to measure with")
    chance = random.Random(0)
    return chance.sample(pages, len(pages)), chance.sample(sorted(ids), len(ids))


def _searches(url: str, figures: Figures) -> None:
    """Timed here, one by one: on one connection, wrk's percentiles add requests that were never sent."""
    mixed, unique = queries.mixed(_SEARCHES + 500), itertools.count()
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:

        def timed(path: str) -> float:
            started = time.perf_counter()
            connection.request("GET", f"{urlsplit(url).path}{path}&unique={next(unique)}")
            reply = connection.getresponse()
            if not reply.read() or reply.status != 200:
                raise SystemExit(f"{path} was answered with {reply.status}, so there is nothing to report")
            return (time.perf_counter() - started) * 1000

        times = [timed(path) for path in mixed][-_SEARCHES:]  # the first ones warm the plans
        hostile = {q["q"]: statistics.median(timed(queries.path(q)) for _ in range(3)) for q in queries.HOSTILE}
    percentiles, figures.worst_query = statistics.quantiles(times, n=100), max(hostile, key=hostile.__getitem__)
    figures.amounts |= {"Search, p50": percentiles[49], "Search, p99": percentiles[98]}
    figures.amounts |= {"Search, mean": statistics.mean(times), "Search, worst query": hostile[figures.worst_query]}


def _publish(http: httpx.Client, body: bytes) -> tuple[str, float]:
    started = time.perf_counter()
    app_id = http.post("/v1/apps", content=body).raise_for_status().json()["id"]
    return app_id, (time.perf_counter() - started) * 1000


def _under_uploads(http: httpx.Client, url: str, pages: list[str], seconds: int) -> float:
    bodies, stop = [uploads.request(1_000 + n, 15_000_000, as_image=n % 2 == 0) for n in range(4)], threading.Event()

    def keep_publishing(body: bytes) -> None:
        while not stop.is_set():
            _publish(http, body)

    with ThreadPoolExecutor(len(bodies)) as threads:
        jobs = [threads.submit(keep_publishing, body) for body in bodies]
        try:
            result = load.wrk(url, pages, 4 * seconds, "miss")
        finally:
            stop.set()
    for job in jobs:
        job.result()
    return result.p99
