"""The registry learns where models and packs can be had, and a newcomer cannot talk it out of that."""

import json

import pytest

from registry.bundle.errors import InvalidApp, NotFound
from registry.services.mirror import sync
from registry.services.operations import derived_results, integrity, source_lists
from tests.support.builders import ADA, BOB, key, node, prompt
from tests.support.site import ADMIN, bearer

ONE, TWO = "1" * 64, "2" * 64


def link(name):
    return f"https://models.example/{name}"


def needing(name, **facts):
    return {"models": [{"name": "sub\\Big.safetensors", "url": link(name), "directory": "loras", **facts}]}


def links(site, **wanted):
    (found,) = site.ok("/v1/sources", {"models": [{"name": "big.safetensors", **wanted}]})["models"]
    return [answer["url"].removeprefix(link("")) for answer in found]


def packs(site, *classes):
    return [[answer["pack"] for answer in found] for found in site.ok("/v1/sources", {"classes": classes})["classes"]]


def test_the_first_claim_stays_first_while_its_app_is_listed(start):
    site = start()
    sleeper = site.publish("Sleeper", key=BOB, creator="Bob")["id"]
    honest = site.publish("Honest", deps=needing("honest"))["id"]
    site.publish("Sleeper", id=sleeper, key=BOB, creator="Bob", deps=needing("sleeper"))
    for number in range(4):
        site.publish(key=key(str(number)), deps=needing("flood", sha256=TWO))
    site.publish("Honest", id=honest, deps=needing("honest", sha256=ONE, size=5))
    assert links(site) == ["honest", "sleeper", "flood"]
    assert (links(site, sha256=TWO), links(site, sha256="3" * 64)) == (["flood", "sleeper"], ["sleeper"])
    assert site.ok("/v1/sources", {"models": [{"name": "renamed", "sha256": ONE}]})["models"] == [
        [
            {"url": link("honest"), "match": "digest", "sha256": ONE, "size": 5, "directory": "loras"}
            | {"origin": "app", "origin_name": "ada/honest"}
        ]
    ]

    site.sql("DELETE FROM claims")
    site.sql("UPDATE versions SET rules_revision = 3 - version")  # the later versions are derived first
    site.call(derived_results.rederive)
    assert links(site) == ["honest", "sleeper", "flood"]

    copy = start()
    copy.publish(deps=needing("local"))
    site.sql("UPDATE versions SET created_at = 1")
    copy.call(sync.mirror, site.url, lambda *_: None)
    assert links(copy) == ["local", "honest", "sleeper"]

    site.delete(f"/v1/apps/{honest}", headers=bearer(ADA))
    site.ok("/v1/admin/creators/bob/ban", {"reason": "why"}, headers=ADMIN)
    assert links(site) == ["flood"]
    site.ok(f"/v1/apps/{honest}/restore", headers=bearer(ADA))
    site.publish("Honest", id=honest, deps=needing("moved"))
    assert links(site) == ["flood", "moved"]
    site.ok(f"/v1/apps/{honest}/versions/3/yank", headers=bearer(ADA))
    assert links(site) == ["honest", "flood"]
    site.ok(f"/v1/admin/apps/{honest}/takedown", {"reason": "why"}, headers=ADMIN)
    assert links(site) == ["flood"]


def test_packs_and_sizes_reach_the_answers_the_card_and_the_page(start):
    site = start()
    noted = {"Pinned": {"cnr_id": "stale"}, "Noted": {"aux_id": "ada/Nodes"}, "KSampler": {"cnr_id": "comfy-core"}}
    pinned = [{"pack": "pinned-pack", "classes": ["Pinned", "Unused"]}]
    app = site.publish(
        prompt=prompt() | {"1": node("Pinned"), "2": node("Noted")},
        workflow={"nodes": [{"id": n, "type": name, "properties": noted[name]} for n, name in enumerate(noted)]},
        deps=needing("big", size=2_500_000_000) | {"customNodes": pinned},
    )
    assert packs(site, "Pinned", "Noted", "KSampler", "Unused") == [["pinned-pack"], ["ada/Nodes"], [], []]
    site.publish("Unknown", deps=needing("big"))
    site.publish("Nothing")
    assert [card["download_size"] for card in site.page()["apps"]] == [0, None, 2_500_000_000]
    page = site.get(f"/apps/{app['slug']}").text
    assert "Download size: 2.5 GB" in page and "2.5 GB ·" in page
    for source in (link("big"), "https://github.com/ada/Nodes", "https://registry.comfy.org/nodes/pinned-pack"):
        assert f'href="{source}"' in page
    assert site.call(integrity.verify, lambda *_: None).problems == []

    site.ok("/v1/admin/blocklist", {"kind": "pack", "name": "nodes"}, headers=ADMIN)
    frozen = start(database_url=site.settings.database_url, data_dir=site.settings.data_dir, read_only=True)
    assert packs(frozen, "Pinned", "Noted") == [["pinned-pack"], []]
    most = {"models": [{"name": "图" * 255, "sha256": ONE}] * 1000, "classes": ["\0\ud800"] * 999 + ["Pinned"]}
    found = frozen.ok("/v1/sources", most)
    assert found["models"] == [[]] * 1000 and found["classes"][-1][0]["pack"] == "pinned-pack"
    refusal = frozen.post("/v1/sources", {"classes": ["a"] * 1001})
    assert refusal.status_code == 400 and refusal.json()["error"].startswith("classes is wrong")


def test_an_operators_lists_come_first_and_can_be_replaced_and_dropped(site):
    def load(name, document):
        found = source_lists.read_list(json.dumps(document).encode(), name)
        site.call(source_lists.load, "test", name, found)
        return found.skipped

    site.publish(deps=needing("app"))
    model = {"filename": "big.safetensors", "type": "VAE", "save_path": "default", "size": "1.2GB"}
    load("models", {"models": [{**model, "url": link("old")}]})
    assert load("models", {"models": [{**model, "url": link("listed")}, model, None]}) == 2
    first, second = site.ok("/v1/sources", {"models": [{"name": "big.safetensors"}]})["models"][0]
    assert (first["origin"], first["origin_name"], first["directory"], first["size"]) == ("list", "models", "vae", None)
    assert (first["url"], second["url"]) == (link("listed"), link("app"))
    node_map = {
        "https://github.com/bob/fork": [["Blur", "KSampler"], {}],
        "https://github.com/ada/first.git": [["Blur"], {"preemptions": ["Blur"]}],
        "https://github.com/comfyanonymous/ComfyUI": [["KSampler"], {}],
        "https://elsewhere.example/a/b": [["Blur"], {}],
    }
    assert load("nodes", node_map) == 1 and packs(site, "Blur", "KSampler") == [["ada/first", "bob/fork"], []]
    with pytest.raises(InvalidApp, match="names no model or class"):
        load("nodes", {"custom_nodes": [{}]})
    site.call(source_lists.drop, "test", "models")
    assert links(site) == ["app"]
    with pytest.raises(NotFound, match=r"loaded: nodes"):
        site.call(source_lists.drop, "test", "models")


def test_a_reply_is_bounded_in_bytes_and_long_links_crowd_out_no_others(site):
    names = [f"{number}.pth" for number in range(200)]
    for creator in "abc":
        models = [{"name": name, "url": link(creator + name + "x" * 1_900)} for name in names]
        site.publish(key=key(creator), deps={"models": models})
    site.publish(deps=needing("short"))
    assert site.ok("/v1/sources", {"models": [{"name": "0.pth"}]})["models"][0][2]["url"].startswith(link("c0.pth"))

    for asked in (["0.pth"] * 999, names):
        reply = site.post("/v1/sources", {"models": [{"name": name} for name in [*asked, "big.safetensors"]]})
        assert len(reply.content) < 1.1 * 2**20
        found = reply.json()
        assert found["abridged"] and len(found["models"]) == len(asked) + 1
        assert found["models"][-1][0]["url"] == link("short")
        assert found["models"][0][0]["url"].startswith(link("a0.pth"))
    assert not site.ok("/v1/sources", {"models": [{"name": "big.safetensors"}] * 1000})["abridged"]
