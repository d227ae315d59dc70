"""A seeded search for inputs that cost far more than ordinary ones of their size.

FUZZ_CASES sets how many are tried, from the seed FUZZ_SEED on. A finding names its seed, so one case can be run again.
"""

import io
import json
import os
import random
import time
import uuid
from functools import partial
from itertools import chain

import msgspec
import pytest
from PIL import Image, ImageFilter

from registry.bundle.limits import MAX_BUNDLE_BYTES, MIB
from registry.client import AppError
from registry.services.workers.pool import OverBudget
from tests.fuzz import meter, mutations
from tests.fuzz.meter import Cost
from tests.support import builders, shared
from tests.support.builders import ADA, b64, node
from tests.support.pictures import with_last_scan_repeated
from tests.support.site import bearer

pytestmark = pytest.mark.fuzz
CASES, SEED = int(os.environ.get("FUZZ_CASES", 100)), int(os.environ.get("FUZZ_SEED", 0))
TIMES_THE_CPU = 20
TIMES_A_PHOTO = 3  # a picture costs by its pixels, however few its bytes
MEMORY, MEMORY_PER_BYTE = 64 * MIB, 100
LARGEST_PAGE, LARGEST_LIST = 2 * MIB, 256 * 1024
NOTES = (
    "# Portraits\n\nUses **Flux**, see [the guide](https://a.example/guide).\n\n| Step | Time |\n|-|-|\n| 1 | 2 s |\n"
)


def own_app():
    """With what the corpus would otherwise bring: models, packs, a subgraph and app mode."""
    model = {"name": "a.safetensors", "directory": "loras", "url": "https://a.example/a.safetensors"}
    inner = {"id": 1, "type": "EmptyImage", "widgets_values": [8, 8, 1, 0], "pos": [0, 0], "size": [90, 90]}
    inner["inputs"] = [{"name": "width", "widget": {"name": "width"}, "link": 1}]
    subgraph = {"id": "sub", "inputs": [{"name": "width"}], "nodes": [inner]}
    subgraph["links"] = [{"id": 1, "origin_id": -10, "origin_slot": 0, "target_id": 1, "target_slot": 0}]
    stack = {"id": 4, "type": "Stack", "widgets_values": [model["name"]], "mode": 4}
    stack["properties"] = {"cnr_id": "stacks", "ver": "1.0", "models": [model]}
    workflow = {
        "nodes": [{"id": 2, "type": "sub", "widgets_values": [48]}, stack, {"id": 5, "type": "Note", "title": "Notes"}],
        "links": [[1, 2, 0, 4, 0, "IMAGE"]],
        "groups": [{"title": "Load", "bounding": [0, 0, 400, 300]}],
        "definitions": {"subgraphs": [subgraph]},
        "extra": {"linearData": {"inputs": [[2, "width"]], "outputs": [4]}},
    }
    prompt = builders.prompt() | {"4": node("Stack", row={"on": True, "lora": model["name"]})}
    return prompt | {"2:1": node("EmptyImage", width=48)}, workflow


def seeds():
    release = shared.ROOT / "tests/release/fixtures/sources/packed"
    own = [own_app(), (shared.read(release / "prompt.json"), shared.read(release / "workflow.json"))]
    return own, [pair for _, *pair in shared.pairs() if mutations.size_of(pair) < 40_000] or own


def request(prompt, workflow):
    settable = [(key, name, value) for key, item in prompt.items() for name, value in item["inputs"].items()]
    inputs = [
        {"nodeId": key, "widget": name, "label": name, "default": value, "choices": [value]}
        for key, name, value in settable
        if not isinstance(value, list)
    ]
    form = {"inputs": inputs[:4], "outputs": [{"nodeId": key} for key in list(prompt)[-1:]]}
    deps = {"models": [{"name": "b.pt", "url": "https://a.example/b.pt"}], "customNodes": [{"pack": "stacks"}, "Extra"]}
    more = {"description": NOTES, "tags": ["photo"], "changelog": "New", "pricing_json": "[1]", "deps": deps}
    return json.loads(json.dumps(builders.request(prompt=prompt, workflow=workflow, app_mode=form, **more)))


def ordinary(size):
    """The same kind of app, with more of everything."""
    prompt, workflow = own_app()
    for n in range(10, size // 420):
        words = f"a lighthouse number {n} on a rock at dusk, oil on canvas, " * 2
        prompt[str(n)] = node("CLIPTextEncode", text=words, clip=["4", 1])
        saved = {"id": n, "type": "CLIPTextEncode", "pos": [n * 1.5, 20], "size": [400, 200], "widgets_values": [words]}
        workflow["nodes"].append(saved)
    return request(prompt, workflow)


def photo():
    grain = Image.frombytes("RGB", (1600, 1200), random.Random(1).randbytes(1600 * 1200 * 3))
    grain.filter(ImageFilter.GaussianBlur(1)).save(out := io.BytesIO(), "JPEG")
    return out.getvalue()


def make_case(seed, own, real):
    chance = random.Random(seed)
    body = request(*chance.choice(chance.choice([own, real])))
    size, kind, picture = chance.choice([20_000, 100_000, 250_000]), chance.random(), b""
    if kind < 0.12:
        picture, done = mutations.picture(chance, size * 4)
    elif kind < 0.3:
        text = body["app"]["description"] = body["app"]["changelog"] = mutations.description(chance, NOTES)
        done = f"the description {text[:20]!r} ... {text[-20:]!r}"
    else:
        done = mutations.grow({part: body[part] for part in ("app", "prompt", "workflow")}, chance, size)
    return body, picture, f"seed {seed}, {done}"


def pairings():
    """Two large parts that are read together, which chance is slow to bring about."""
    model = {"name": "a.pt", "url": "https://a.example/" + "a" * 1900}
    loader = {"id": 1, "type": [0] * 30_000, "widgets_values": ["a.pt"] * 15_000, "properties": {"models": [model]}}
    yield builders.request(workflow={"nodes": [loader]}), b"", "a long type with many models"
    uses = {"1": node("A", **{"n" * 1000: dict.fromkeys(map(str, range(15_000)), "a.pt")})}
    yield builders.request(prompt=uses, workflow={"nodes": [], "models": [model]}), b"", "one model used many times"
    packed = {"nodes": [{"type": "KSampler", "properties": {"cnr_id": "p"}}] * 5000}
    deps = {"customNodes": [{"pack": "p", **dict.fromkeys(map(str, range(20_000)), 0)}]}
    yield builders.request(workflow=packed, deps=deps), b"", "a pack with many keys on many nodes"
    paths = {"1": node("A", **{"n" * 1000: ["/home/a"] * 15_000})}
    yield builders.request(prompt=paths), b"", "many home paths under a long name"
    scans = with_last_scan_repeated(builders.picture((3000, 3000), kind="JPEG", progressive=True), 2000)
    yield builders.request(), scans, "many scans of many pixels"


class Bench:
    """Takes an input through publish, the pages and the feeds, a yank back to it, and `pack`."""

    def __init__(self, site):
        self.site, self.jobs, self.cursor = site, [], "0"
        self.offload, site.registry.offload = site.registry.offload, self._measured

    async def _measured(self, work, raw, sender=""):
        cost, outcome = await self.offload(partial(meter.measured, work), raw, sender)
        self.jobs.append(cost)
        if isinstance(outcome, AppError):
            raise outcome
        return outcome

    def costs(self, body, picture=b""):
        """For each stage; the size; and whether the app was taken. What needs no yardstick goes to `faults`."""
        raw = json.dumps(body | ({"thumbnail_b64": b64(picture)} if picture else {})).encode()
        self.jobs, self.faults = [], []
        memory, started = meter.mark_memory(), self._serving_seconds()
        reply = self.site.http.post("/v1/apps", content=raw)
        if reply.status_code >= 500 or "budget" in reply.text or len(reply.content) > LARGEST_LIST:
            self.faults.append(f"publish: {reply.status_code} {reply.text[:200]}")
        if reply.is_success:
            self._read(reply.json())
        costs = {"serving": Cost(self._serving_seconds() - started, meter.peak_memory() - memory)}
        costs["helpers"] = Cost(sum(job.seconds for job in self.jobs), max((j.memory for j in self.jobs), default=0))
        try:
            self.site.call(lambda _: self._measured(partial(meter.pack_files, picture), json.dumps(body).encode()))
            costs["pack"] = self.jobs[-1]
        except (OverBudget, RuntimeError) as error:
            self.faults.append(f"pack: {str(error)[-600:]}")
        return costs, len(raw), reply.is_success

    def _read(self, app):
        api, page, owner = f"/v1/apps/{app['id']}", f"/apps/{app['slug']}", bearer(ADA)
        later = self.site.publish(id=app["id"])["version"]
        self.site.ok(f"{api}/versions/{later}/yank", headers=owner)
        limits = dict.fromkeys([api, page, f"{page}/graph.svg"], LARGEST_PAGE)
        limits |= dict.fromkeys(["/", "/feed.xml", "/v1/apps", f"/v1/changes?cursor={self.cursor}"], LARGEST_LIST)
        for path, limit in limits.items():
            reply = self.site.get(path, follow_redirects=True)
            if reply.status_code >= 500 or len(reply.content) > limit:
                self.faults.append(f"{path}: {reply.status_code} with {len(reply.content):,} bytes")
            elif path.startswith("/v1"):
                self.cursor = msgspec.json.decode(reply.content).get("next_cursor") or self.cursor
        self.site.delete(api, headers=owner)  # so that the lists show the next app alone

    def _serving_seconds(self):
        async def of_the_event_loop(_):
            return time.thread_time()

        return self.site.call(of_the_event_loop)


@pytest.fixture
def bench(site):
    site.http.event_hooks = {}  # checking each reply against its schema would be most of the run
    return Bench(site)


def test_no_input_costs_far_more_than_an_ordinary_one(bench):
    bench.costs(ordinary(10_000), builders.picture())  # imports and caches
    (small, _, _), (large, large_size, _) = bench.costs(ordinary(30_000)), bench.costs(ordinary(500_000))
    with_photo, _, _ = bench.costs(ordinary(10_000), photo())

    def findings(body, picture):
        body["app"] |= {"id": str(uuid.uuid4())} if len(str(body["app"].get("id"))) == 36 else {}
        costs, size, taken = bench.costs(body, picture)
        found = list(bench.faults)
        for stage, cost in costs.items():
            usual = small[stage].seconds + large[stage].seconds * size / large_size
            if cost.seconds > max(TIMES_THE_CPU * usual, TIMES_A_PHOTO * with_photo[stage].seconds * bool(picture)):
                found.append(f"{stage}: {cost.seconds / usual:.0f} times the CPU of an ordinary {size:,} bytes")
            if cost.memory > MEMORY + MEMORY_PER_BYTE * size:
                found.append(f"{stage}: {cost.memory // MIB} MiB for {size:,} bytes")
        return found, taken

    own, real = seeds()
    report, published = [], 0
    for body, picture, done in chain(pairings(), (make_case(seed, own, real) for seed in range(SEED, SEED + CASES))):
        found, taken = findings(body, picture)
        print(done, *found, flush=True)
        published += taken
        # A count of CPU time has noise, so a finding must show twice.
        report += [f"{done}: {finding}" for finding in found and findings(body, picture)[0]]
    assert not report, "\n".join(report)
    assert published >= CASES // 3, "most inputs were refused at the door, so little was searched"


LARGEST = {
    "bytes": lambda: {
        "prompt": {"1": node("A", text="\U0001f600" + "a key, a word " * (MAX_BUNDLE_BYTES // 14 - 200))}
    },
    "values": lambda: {"prompt": {"1": node("A", points=[{"x": f"point {n}"} for n in range(499_000)])}},
    "png": lambda: {"thumbnail_b64": b64(builders.picture((7680, 4320), mode="LA"))},
    "webp": lambda: {"thumbnail_b64": b64(builders.picture((7680, 4320), kind="WEBP", mode="RGBA", method=0))},
    "jpeg": lambda: {"thumbnail_b64": b64(builders.picture((7680, 4320), kind="JPEG", mode="CMYK", progressive=True))},
}


@pytest.mark.parametrize("kind", LARGEST)
def test_the_largest_honest_input_is_within_the_budget(bench, kind):
    body = json.dumps(builders.request(**LARGEST[kind]()), separators=(",", ":"))
    assert bench.site.http.post("/v1/apps", content=body).json()["ok"]
