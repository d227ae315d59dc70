"""The measurements, taken on any registry through HTTP alone."""

import itertools
import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx

from . import costly, load, queries, uploads, workflows

SORTS = ("new", "stars", "trending")
FIRST_PAGES = [f"/v1/apps?sort={sort}" for sort in SORTS]
_PUBLISHES = 300
_SEARCHES = 2_000
_MOST_PAGES = 1_000


class Rate(NamedTuple):
    """A Rate has requests a second: ours, and those of a yardstick that was measured straight afterwards."""

    ours: float
    yardstick: float
    against: str


@dataclass
class Figures:
    rates: dict[str, Rate] = field(default_factory=dict)
    amounts: dict[str, float] = field(default_factory=dict)  # milliseconds, or megabytes
    multiples: dict[str, float] = field(default_factory=dict)  # some of those amounts, in uncached list pages
    notes: list[str] = field(default_factory=list)


class Published(NamedTuple):
    id: str
    slug: str
    took: float  # milliseconds


@dataclass
class Bench:
    """A Bench is one registry under measurement. What several measurements need is made when the first asks for it."""

    url: str
    ceiling_url: str
    seconds: int
    visitors: int = 0  # how many addresses the requests come from, if the registry takes us for its proxy
    figures: Figures = field(default_factory=Figures)

    @cached_property
    def http(self) -> httpx.Client:
        addresses = (f"198.19.{n // 256 % 256}.{n % 256}" for n in itertools.count())

        def as_visitor(request: httpx.Request) -> None:
            request.headers["x-forwarded-for"] = next(addresses)

        hooks = {"request": [as_visitor] if self.visitors else []}
        plain = {"accept-encoding": "identity"}
        return httpx.Client(base_url=self.url, timeout=300, trust_env=False, headers=plain, event_hooks=hooks)

    @cached_property
    def crawled(self) -> tuple[list[str], list[str]]:
        return _crawl(self.http)

    @property
    def pages(self) -> list[str]:
        return self.crawled[0]

    def of_each_app(self, action: str = "") -> list[str]:
        return [f"/v1/apps/{app_id}{action}" for app_id in self.crawled[1]]

    @cached_property
    def real_apps(self) -> list[Published]:
        bodies, note = workflows.requests()
        self.figures.notes.append(note)
        return [_publish(self.http, body) for body in bodies]

    def send(self, requests: Sequence[load.Request], seconds: int | None = None) -> load.Result:
        return load.send(self.url, requests, seconds or self.seconds, visitors=self.visitors)

    def against_ceiling(self, name: str, paths: list[str], mode: str = "plain") -> None:
        """Measure these paths, and then a bare server that sends replies of the same size."""
        if mode == "star":
            replies = [b'{"ok":true,"starred":true}']
        else:
            replies = [self.http.get(path).raise_for_status().content for path in paths[:20]]
        size = int(statistics.mean(map(len, replies)))
        requests = _each(mode, paths)
        self.send(requests, 1)  # warms the pool and the plans
        ours = self.send(requests)
        ceiling = load.wrk(self.ceiling_url, [f"/{size}"], self.seconds)
        self.figures.rates[name] = Rate(ours.per_second, ceiling.per_second, "ceiling")

    def against_first_page(self, name: str, requests: Sequence[load.Request]) -> None:
        self.send(requests, 1)
        self.beside_first_page(name, self.send(requests))

    def beside_first_page(self, name: str, ours: load.Result) -> None:
        first_page = self.send(_each("plain", FIRST_PAGES[:1]))
        self.figures.rates[name] = Rate(ours.per_second, first_page.per_second, "first page")


def measure(bench: Bench, names: Sequence[str]) -> Figures:
    with closing(bench.http):
        for name, measurement in MEASUREMENTS.items():
            if name in names:
                measurement(bench)
    return bench.figures


def _each(mode: str, paths: Sequence[str]) -> list[load.Request]:
    return [(mode, path) for path in paths]


def _lists(bench: Bench) -> None:
    for sort, path in zip(SORTS, FIRST_PAGES, strict=True):
        bench.against_ceiling(f"First page, {sort}", [path])
    bench.against_ceiling("List pages that miss the cache", bench.pages, "miss")


def _publishes(bench: Bench) -> None:
    published = [_publish(bench.http, uploads.request(number, 50_000)) for number in range(1, _PUBLISHES + 1)]
    bench.figures.amounts["Publish, p50"] = statistics.median(app.took for app in published)
    bench.against_ceiling("50 KB bundle", [f"/v1/apps/{app.id}/bundle" for app in published])


def _app_pages(bench: Bench) -> None:
    paths = [f"/apps/{app.slug}" for app in bench.real_apps]
    bench.against_first_page("App pages", _each("plain", paths))
    bench.against_first_page("App pages that miss the cache", _each("miss", paths))


def _lists_with_stars(bench: Bench) -> None:
    lists = itertools.cycle(_each("plain", FIRST_PAGES))
    stars = _each("star", bench.of_each_app("/star")[:5_000])
    requests = []
    for star in stars:
        requests.append(star)
        requests.extend(itertools.islice(lists, 19))
    bench.against_first_page("Lists with one star in 20", requests)


def mixed_requests(bench: Bench, count: int) -> list[load.Request]:
    """Draw the requests of the mixed load."""
    kinds = [
        (40, _each("plain", FIRST_PAGES)),
        (10, _each("miss", bench.pages)),
        (5, _each("miss", queries.mixed(500))),
        (10, _each("plain", bench.of_each_app())),
        (10, _each("plain", ["/"])),
        (12, _each("plain", [f"/apps/{app.slug}" for app in bench.real_apps])),
        (4, _each("plain", [f"/apps/{app.slug}/graph.svg" for app in bench.real_apps])),
        (4, _each("plain", [f"/v1/apps/{app.id}/bundle" for app in bench.real_apps])),
        (2, _each("star", bench.of_each_app("/star"))),
        (3, _each("star", bench.of_each_app("/ran"))),
    ]
    chance = random.Random(0)
    chosen = chance.choices([requests for _, requests in kinds], [share for share, _ in kinds], k=count)
    return [chance.choice(kind) for kind in chosen]


def publishing(bench: Bench) -> AbstractContextManager[None]:
    """Publish an app each second, as goes with the mixed load."""
    numbers = itertools.count(2_000)

    def publish_one() -> None:
        _publish(bench.http, uploads.request(next(numbers), 50_000))
        time.sleep(1)

    return _meanwhile([publish_one])


def _mixed(bench: Bench) -> None:
    requests = mixed_requests(bench, 20_000)
    bench.send(requests, 1)
    with publishing(bench):
        result = bench.send(requests, 2 * bench.seconds)
    bench.beside_first_page("Mixed load", result)
    bench.figures.amounts["Mixed load, p99"] = result.p99


def _large_publishes(bench: Bench) -> None:
    bench.figures.amounts["List p99 during large publishes"] = _under_uploads(bench)


def _costly_requests(bench: Bench) -> None:
    another_client = httpx.HTTPTransport(local_address="127.0.0.2")
    with httpx.Client(base_url=bench.url, timeout=300, trust_env=False, transport=another_client) as http:
        requests = costly.prepare(http)
        statuses: Counter[int] = Counter()
        turns = itertools.cycle(requests)

        def send_one() -> None:
            send = next(turns)
            reply = send()
            if reply.is_server_error:
                raise SystemExit(f"a costly request was answered with {reply.status_code}: {reply.text[:200]}")
            statuses[reply.status_code] += 1

        p99 = _under_uploads(bench, send_one, until=lambda: statuses.total() >= len(requests))
    bench.figures.amounts["List p99 during large publishes and costly requests"] = p99
    answers = ", ".join(f"{count} with {status}" for status, count in sorted(statuses.items()))
    bench.figures.notes.append(f"The {len(requests)} costly requests were sent in turn, and answered: {answers}.")


def _crawl(http: httpx.Client) -> tuple[list[str], list[str]]:
    """Return pages at every depth of every list, and app ids, both shuffled."""
    pages = []
    ids: set[str] = set()
    for sort in SORTS:
        cursor = ""
        for _ in range(_MOST_PAGES):
            pages.append(queries.path({"sort": sort, "cursor": cursor}))
            page = http.get(pages[-1] + "&limit=100").raise_for_status().json()
            ids.update(app["id"] for app in page["apps"])
            cursor = page["next_cursor"]
            if not cursor:
                break
    if not ids:
        raise SystemExit("that registry has no apps to measure with")
    chance = random.Random(0)
    return chance.sample(pages, len(pages)), chance.sample(sorted(ids), len(ids))


def _searches(bench: Bench) -> None:
    """Time each search here: on one connection, wrk's percentiles add requests that were never sent."""
    url = urlsplit(bench.url)
    figures = bench.figures
    mixed = queries.mixed(_SEARCHES + 500)
    unique = itertools.count()
    with closing(HTTPConnection(url.netloc, timeout=60)) as connection:

        def timed(path: str) -> float:
            started = time.perf_counter()
            connection.request("GET", f"{url.path}{path}&unique={next(unique)}")
            reply = connection.getresponse()
            reply.read()
            took = (time.perf_counter() - started) * 1000
            if reply.status != 200:
                raise SystemExit(f"{path} was answered with {reply.status}, so there is nothing to report")
            return took

        times = []
        lists = []
        for number, path in enumerate(mixed):
            times.append(timed(path))
            if number % 5 == 0:  # in between, since the machine's speed may change
                lists.append(timed(FIRST_PAGES[number % len(FIRST_PAGES)]))
        times = times[-_SEARCHES:]  # the first ones warm the plans
        hostile = {}
        for query in queries.HOSTILE:
            hostile[query["q"]] = statistics.median(timed(queries.path(query)) for _ in range(3))

    percentiles = statistics.quantiles(times, n=100)
    worst = max(hostile, key=lambda text: hostile[text])
    searches = {
        "Search, p50": percentiles[49],
        "Search, p99": percentiles[98],
        "Search, mean": statistics.mean(times),
        "Search, worst query": hostile[worst],
    }
    list_page = statistics.median(lists[-_SEARCHES // 5 :])
    figures.amounts |= {"Uncached list page on one connection, p50": list_page, **searches}
    figures.multiples |= {name: took / list_page for name, took in searches.items()}
    figures.notes.append(f"The worst query was `{worst[:80]}`.")


def _publish(http: httpx.Client, body: bytes) -> Published:
    started = time.perf_counter()
    app = http.post("/v1/apps", content=body).raise_for_status().json()
    return Published(app["id"], app["slug"], (time.perf_counter() - started) * 1000)


def _under_uploads(bench: Bench, *more: Callable[[], object], until: Callable[[], bool] = lambda: True) -> float:
    """Return the worst p99 of as many loads as it takes, up to three."""
    bodies = [uploads.request(1_000 + n, 15_000_000, as_image=n % 2 == 0) for n in range(4)]
    requests = _each("miss", bench.pages)
    results: list[float] = []
    with _meanwhile([*(partial(_publish, bench.http, body) for body in bodies), *more]):
        while not results or (not until() and len(results) < 3):
            results.append(bench.send(requests, 4 * bench.seconds).p99)
    return max(results)


@contextmanager
def _meanwhile(steps: Sequence[Callable[[], object]]) -> Iterator[None]:
    """Repeat each step on a thread of its own."""
    stop = threading.Event()

    def repeat(step: Callable[[], object]) -> None:
        while not stop.is_set():
            step()

    with ThreadPoolExecutor(len(steps)) as threads:
        jobs = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            stop.set()
    for job in jobs:
        job.result()


# In the order that they are taken. Those that add costly apps come last.
MEASUREMENTS: dict[str, Callable[[Bench], None]] = {
    "lists": _lists,
    "detail": lambda bench: bench.against_ceiling("Detail", bench.of_each_app()),
    "search": _searches,
    "publish": _publishes,
    "star": lambda bench: bench.against_ceiling("Star", bench.of_each_app("/star"), "star"),
    "home": lambda bench: bench.against_first_page("Home page", _each("plain", ["/"])),
    "app-pages": _app_pages,
    "lists-with-stars": _lists_with_stars,
    "mixed": _mixed,
    "large-publishes": _large_publishes,
    "costly": _costly_requests,
}
