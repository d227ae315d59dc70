import hashlib
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry.storage import changes
from tests.support import builders
from tests.support.builders import BOB, key, node, prompt
from tests.support.graphs import panel_installs, shape


def at_once(*jobs):
    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(lambda job: job(), jobs))


def test_a_publish_comes_back_as_card_detail_and_bundle(site):
    app_id = str(uuid.uuid4())
    extras = {"pricing_json": '{"usd": 1}', "hosted_only": True, "tags": ["Face", "face"], "license": "MIT"}
    reply = site.publish(id=app_id.upper(), description="Faces", changelog="First", **extras)
    raw = site.get(f"/v1/apps/{app_id}/bundle").content
    sha256 = hashlib.sha256(raw).hexdigest()
    slug = "ada/portrait-studio"
    assert reply == {
        "ok": True,
        "id": app_id,
        "slug": slug,
        "version": 1,
        "sha256": sha256,
        "warnings": [],
        "held": False,
    }
    card = {"id": app_id, "slug": slug, "name": "Portrait Studio", "description": "Faces", "creator": "Ada"}
    card |= {"version": 1, "hide_workflow": False, "nsfw": False, "hosted_only": True, "pricing": {"usd": 1}}
    card |= {"stars": 0, "runs": 0, "score": 0, "created_at": site.now, "updated_at": site.now}
    card |= {"sha256": sha256, "has_thumbnail": False, "handle": "ada", "tags": ["Face"], "download_size": 0}
    card |= {"tasks": ["text-to-image"], "preview": None, "reach": [], "verified": False, "featured": False}
    assert site.page() == {"apps": [card], "next_cursor": None}
    needs = {"models": [], "node_packs": [], "node_classes": ["CLIPTextEncode", "KSampler", "SaveImage"]}
    detail = {"license": "MIT", "requirements": needs, "examples": [], "based_on": None}
    assert site.app(app_id) == {**card, **builders.form(), **detail}
    assert site.get(f"/v1/apps/by-slug/{slug}").json()["app"] == site.app(app_id)
    manifest = {"id": app_id, "name": "Portrait Studio", "description": "Faces", "hideWorkflow": False}
    manifest |= {"appMode": builders.form(), "deps": {"models": [], "customNodes": []}}
    manifest |= {"pricing_json": '{"usd": 1}', "hosted_only": True}
    workflow = builders.request()["workflow"]
    assert json.loads(raw) == {"format": 1, "manifest": manifest, "prompt": prompt(), "workflow": workflow}


def test_an_update_keeps_what_it_does_not_replace(site):
    first = site.publish(tags=["a"], license="MIT", thumbnail_b64=builders.b64(builders.picture()))
    app_id, born = first["id"], site.now
    site.star(app_id, "star-1")
    site.now += 60
    assert site.publish(id=app_id, description="Two", changelog="Better")["version"] == 2
    assert site.publish(id=app_id, version=10)["version"] == 10
    assert site.publish(id=app_id, version=3)["version"] == 11
    kept = {"tags": ["a"], "license": "MIT", "has_thumbnail": True, "stars": 1, "created_at": born}
    assert site.app(app_id).items() >= {**kept, "updated_at": born + 60, "slug": first["slug"]}.items()
    versions = site.get(f"/v1/apps/{app_id}/versions").json()["versions"]
    assert [(v["version"], v["changelog"]) for v in versions] == [(11, ""), (10, ""), (2, "Better"), (1, "")]
    for version in versions:
        raw = site.get(f"/v1/apps/{app_id}/bundle", params={"version": version["version"]}).content
        assert (hashlib.sha256(raw).hexdigest(), len(raw)) == (version["sha256"], version["size"])
    site.publish(id=app_id, tags=[], license="")
    assert site.app(app_id).items() >= {"tags": [], "license": None}.items()


def test_a_publish_can_name_the_version_that_it_follows(site):
    app_id = str(uuid.uuid4())
    asked = [builders.request(id=app_id, after_version=seen) for seen in (1, 0, 0, 1, 1, "x")]
    assert [site.post("/v1/apps", body).status_code for body in asked] == [409, 200, 409, 200, 409, 400]
    assert site.app(app_id)["version"] == 2


def test_subgraph_ids_are_renumbered_and_hold_between_versions(shared_site):
    nodes = {
        "74:49": node("Text", text="hi"),
        "120:113:78": node("Sampler", positive=["74:49", 0]),
        "9": node("Save", images=["120:113:78", 0]),
    }
    form = {"inputs": [{"nodeId": "74:49", "widget": "text"}], "outputs": [{"nodeId": "120:113:78"}, {"nodeId": 9}]}
    workflow = {"nodes": [{"id": 74}, {"id": 120}], "extra": {"linearData": {"inputs": [["49", "text"]]}}}
    app_id = shared_site.publish(prompt=nodes, app_mode=form, workflow=workflow)["id"]
    bundle = shared_site.bundle(app_id)
    assert panel_installs(bundle) and shape(bundle["prompt"]) == shape(nodes) and bundle["workflow"] == workflow
    text, sampler, save = map(int, bundle["prompt"])
    assert save == 9
    assert bundle["manifest"]["appMode"] == {
        "inputs": [{"nodeId": text, "widget": "text", "label": "text", "kind": "text"}],
        "outputs": [{"nodeId": sampler, "kind": "images"}, {"nodeId": 9, "kind": "images"}],
    }
    shared_site.publish(id=app_id, prompt={"1:1": node("New"), **nodes})
    assert set(shared_site.bundle(app_id)["prompt"]) > set(bundle["prompt"])


def test_what_is_no_node_or_cannot_be_set_is_dropped_with_a_warning(shared_site):
    stale = [(77, "text"), (3, "control_after_generate"), (3, "positive"), (None, "text")]
    form = {"inputs": [*builders.form()["inputs"], *({"nodeId": n, "widget": w} for n, w in stale)]}
    reply = shared_site.publish(prompt={"_notes": {"by": "me"}, **prompt()}, app_mode=form, creator="anonymous")
    bundle = shared_site.bundle(reply["id"])
    assert bundle["prompt"] == prompt()
    assert bundle["manifest"]["appMode"]["inputs"] == builders.form()["inputs"]
    named = ["_notes", "77.text", "3.control_after_generate", "3.positive", "None.text"]
    assert all(name in warning for name, warning in zip(named, reply["warnings"], strict=True))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"prompt": {"9": {"inputs": {}}}}, "node 9 has no type"),
        ({"prompt": {"9": {"class_type": "A"}}}, "node 9 has no inputs"),
        ({"prompt": {"nodes": [], "links": []}}, "UI workflow"),
        ({"prompt": {}}, "empty"),
        ({"prompt": None}, "prompt is required"),
        ({"prompt": {"1": node("A", cfg=float("nan"))}}, "NaN or an infinite number at 'prompt/1/inputs/cfg'"),
        ({"prompt": {str(n): node("A") for n in range(5001)}}, "5,000 nodes"),
        ({"prompt": {"1": node("A", many=[0] * 1_000_001)}}, "1,000,000 JSON values"),
        ({"id": "-" * 36}, "UUID"),
        ({"version": 10**15}, "version"),
        ({"name": " \u0000 "}, "name is required"),
        ({"name": ["x"]}, "name must be text"),
        ({"workflow": None}, "workflow is required"),
        ({"workflow": {"1": node("A")}}, "nodes array"),
        ({"hidden": True, "workflow": {"nodes": []}}, "hidden"),
        ({"pricing_json": "{free"}, "pricing_json"),
        ({"pricing_json": "NaN"}, "pricing_json"),
        ({"pricing_json": "[" * 60 + "]" * 60}, "pricing_json"),
        ({"nsfw": "yes"}, "nsfw"),
        ({"tags": "portrait"}, "tags"),
        ({"prompt": {"4": node("Llm", api_key="sk-" + key("token"))}}, 'node 4, field "api_key"'),
        ({"description": f"mine is {builders.ADA}"}, "your creator key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_content_is_refused_by_name_and_writes_nothing(shared_site, parts, cause):
    before = shared_site.blobs(), shared_site.sql("SELECT count(*) FROM apps")
    reply = shared_site.try_publish(**parts)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]
    assert key("token") not in reply.text and builders.ADA not in reply.text
    assert (shared_site.blobs(), shared_site.sql("SELECT count(*) FROM apps")) == before


def test_refusals_come_in_the_protocols_order(shared_site):
    taken = shared_site.publish()["id"]
    statuses = [
        shared_site.http.post("/v1/apps", content=b"x" * (16 * 2**20 + 1)),
        shared_site.http.post("/v1/apps", content=b'{"creator_key": "bad"'),
        shared_site.try_publish(key="BAD", prompt={}, id=taken),
        shared_site.try_publish(key=BOB, prompt={}, id=taken),
        shared_site.try_publish(key=BOB, id=taken),
    ]
    assert [reply.status_code for reply in statuses] == [413, 400, 401, 400, 403]


def test_long_text_is_cut_not_refused(shared_site):
    form = {"inputs": [{"nodeId": 6, "widget": "text", "kind": "combo", "choices": list(map(str, range(300)))}]}
    app = shared_site.app(shared_site.publish("n" * 200, description="d" * 5000, creator="c" * 99, app_mode=form)["id"])
    lengths = [len(app["name"]), len(app["description"]), len(app["creator"]), len(app["inputs"][0]["choices"])]
    assert lengths == [120, 4000, 60, 200]
    assert app["slug"] == f"{'c' * 48}/{'n' * 48}"
    assert shared_site.app(shared_site.publish(creator=" ")["id"])["creator"] == "anonymous"


def test_values_come_back_exactly(shared_site):
    odd = "nul \u0000 half \ud83d"
    nodes = {"6": node("A", seed=18446744073709551615, text=odd, z=1.0, a=2)}
    form = {"inputs": [{"nodeId": 6, "widget": "text", "default": odd}, {"nodeId": 6, "widget": "seed", "max": 2**64}]}
    reply = shared_site.publish(odd, description=odd, creator=odd, tags=[odd], prompt=nodes, app_mode=form)
    raw = shared_site.get(f"/v1/apps/{reply['id']}/bundle").content
    assert b'{"seed":18446744073709551615,"text":"nul \\u0000 half \\ud83d","z":1.0,"a":2}' in raw
    app = shared_site.app(reply["id"])
    assert (app["name"], app["inputs"][0]["default"], app["inputs"][1]["max"]) == (
        "nul  half \ufffd",
        "nul \0 half \ufffd",
        2**64,
    )


def test_deep_nesting_is_a_400(shared_site):
    for depth in (300, 5000):
        raw = json.dumps(builders.request(deps="DEEP")).replace('"DEEP"', "[" * depth + "]" * depth)
        for encoding in ("utf-8", "utf-16"):
            reply = shared_site.http.post("/v1/apps", content=raw.encode(encoding))
            assert (reply.status_code, "nested more than 64" in reply.text) == (400, True)


def test_a_request_that_fits_but_whose_bundle_would_not_is_refused(shared_site):
    raw = json.dumps(builders.request(prompt={"1": node("A", text="x" * 9_000_000, n="N")}))
    grows = raw.replace('"N"', "[" + ",".join(["1e15"] * 900_000) + "]")
    reply = shared_site.http.post("/v1/apps", content=grows)
    assert (reply.status_code, "could not be installed" in reply.text) == (413, True)


@pytest.mark.parametrize(
    ("creator", "name", "slug"),
    [
        ("Иван", "Портрет", "ivan/portret"),
        ("José", "Café Décor", "jose/cafe-decor"),
        ("Ольга", "图像放大", "olga/tu-xiang-fang-da"),
        ("Zed", "  Flux.1 [dev] ×2 🎨 ", "zed/flux-1-dev-2"),
        ("🎨", "!!!", "app/app"),
    ],
)
def test_slugs_are_readable(shared_site, creator, name, slug):
    assert shared_site.publish(name, creator=creator)["slug"] == slug


def test_an_old_slug_still_answers_and_never_goes_to_another_app(site):
    app_id = site.publish("First")["id"]
    assert site.publish("Second", id=app_id)["slug"] == "ada/second"
    other = site.publish("First")
    assert other["slug"] == f"ada/first-{other['id'][:8]}"
    assert site.get("/v1/apps/by-slug/ada/first").json()["app"]["slug"] == "ada/second"
    assert site.publish("First", id=other["id"])["slug"] == other["slug"]
    assert site.publish("First", id=app_id)["slug"] == "ada/first"
    twin = other["id"][:-12] + "0" * 12
    assert site.publish("First", id=twin)["slug"] == f"ada/first-{twin}"


def test_two_keys_racing_for_an_id_leave_one_owner_and_their_bundle(site):
    for attempt in range(5):
        app_id = str(uuid.uuid4())
        replies = at_once(*(lambda n=n, i=app_id: site.try_publish(n, id=i, key=key(n)) for n in ("one", "two")))
        assert sorted(reply.status_code for reply in replies) == [200, 403]
        assert site.bundle(app_id)["manifest"]["name"] == ("one" if replies[0].is_success else "two")
        assert len(site.blobs()) == attempt + 1


def test_simultaneous_updates_get_distinct_versions(site):
    app_id = str(uuid.uuid4())
    replies = at_once(*(lambda n=n: site.publish(id=app_id, description=str(n)) for n in range(20)))
    assert sorted(reply["version"] for reply in replies) == list(range(1, 21))
    for n, reply in enumerate(replies):
        assert site.bundle(app_id, version=reply["version"])["manifest"]["description"] == str(n)
    assert site.app(app_id)["version"] == 20


@pytest.mark.parametrize("creator", ["anonymous", "Ada"])
def test_apps_racing_for_a_slug_get_distinct_ones(site, creator):
    replies = at_once(*(lambda n=n: site.publish(key=key(str(n)), creator=creator) for n in range(8)))
    assert len({reply["slug"] for reply in replies}) == 8
    assert all(site.get(f"/v1/apps/by-slug/{r['slug']}").json()["app"]["id"] == r["id"] for r in replies)


def test_hiding_withdraws_the_versions_that_held_the_workflow(site):
    app_id = site.publish()["id"]
    site.publish(id=app_id, description="two")
    before = site.blobs()
    site.publish(id=app_id, hidden=True)
    statuses = [site.get(f"/v1/apps/{app_id}/bundle", params={"version": n}).status_code for n in (1, 2, 3, 4)]
    assert statuses == [410, 410, 200, 404]
    assert "workflow" not in site.bundle(app_id)
    for digest in before:
        assert (
            hashlib.sha256((site.settings.data_dir / "blobs" / digest[:2] / digest).read_bytes()).hexdigest() == digest
        )


def test_a_failure_at_the_last_step_leaves_no_trace_and_shows_no_internals(site, monkeypatch):
    async def fail(*_):
        raise RuntimeError("internal detail")

    app_id = site.publish()["id"]
    before = site.app(app_id)
    monkeypatch.setattr(changes, "record", fail)
    for reply in (site.try_publish("Renamed", id=app_id), site.try_publish("New", key=BOB, creator="Bob")):
        assert reply.status_code == 500
        assert "internal detail" not in reply.text and reply.headers["x-request-id"] in reply.json()["error"]
        assert reply.headers["access-control-allow-origin"] == "*"
    assert site.app(app_id) == before
    assert [site.sql(f"SELECT count(*) FROM {table}") for table in ("apps", "slugs", "handles")] == [[(1,)]] * 3
