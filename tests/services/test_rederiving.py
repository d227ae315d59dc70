"""Stored versions are brought up to today's rules from their bundles."""

import asyncio
import json

from registry.services.operations import derived_results, integrity
from registry.services.operations.derived_results import Tally, rederive
from registry.storage.blobs.file_store import FileStore
from registry.storage.blobs.store import digest_of
from tests.support import jobs
from tests.support.builders import node
from tests.support.site import wait_until

FORM = {"inputs": [{"nodeId": 1, "widget": "denoise", "label": "Denoise", "kind": "number", "default": 0.4}]}


def stored_earlier(site, name="Old", change=lambda bundle: None):
    """An app as the first release stored it, with 0.4 in its form and 0.1 in its prompt."""
    app = site.publish(name, prompt={"1": node("KSampler", denoise=0.1)}, app_mode=FORM)
    bundle, detail = site.bundle(app["id"]), site.app(app["id"])
    bundle["manifest"]["appMode"] |= FORM
    change(bundle)
    raw = json.dumps(bundle).encode()
    FileStore(site.settings.data_dir / "blobs").put(digest := digest_of(raw), raw)
    stale = json.dumps({**FORM, "outputs": [], "requirements": {**detail["requirements"], "node_classes": ["Stale"]}})
    site.sql("UPDATE cards SET card = replace(card, $1, $2)", app["sha256"], digest)
    site.sql("UPDATE blob_uses SET digest = $2, size = $3 WHERE digest = $1", app["sha256"], digest, len(raw))
    site.sql(
        "UPDATE versions SET sha256 = $2, size = $3, detail = $4, rules_revision = 0 WHERE sha256 = $1",
        *(app["sha256"], digest, len(raw), stale),
    )
    return {**app, "sha256": digest, "raw": raw}


def default(site, app):
    return site.app(app["id"])["inputs"][0]["default"]


def test_a_server_that_starts_makes_a_stored_app_show_its_prompts_value(start):
    site = start()
    app = stored_earlier(site)
    assert default(site, app) == 0.4
    site = start(database_url=site.settings.database_url, data_dir=site.settings.data_dir)
    wait_until(lambda: default(site, app) == 0.1)
    assert 'value="0.1"' in site.get(f"/apps/{app['slug']}").text
    assert site.get(f"/v1/apps/{app['id']}/bundle").content == app["raw"]
    assert site.call(integrity.verify, lambda *_: None).problems == []


def test_search_follows_and_passes_that_overlap_do_no_harm(site):
    apps = [stored_earlier(site, f"Old {number}") for number in range(5)]
    site.sql("DELETE FROM search")

    async def three_at_once(registry):
        await asyncio.gather(*(rederive(registry) for _ in range(3)))

    site.call(three_at_once)
    assert [default(site, app) for app in apps] == [0.1] * 5
    assert len(site.names(node="KSampler")) == 5
    assert site.call(rederive) == Tally()


def test_a_lost_or_refused_bundle_costs_its_app_nothing_and_stops_no_other(site):
    lost, damaged = stored_earlier(site, "Lost"), stored_earlier(site, "Damaged")
    refused = stored_earlier(site, "Refused", lambda bundle: bundle.update(prompt={}))
    whole, store = stored_earlier(site), FileStore(site.settings.data_dir / "blobs")
    store.delete(lost["sha256"])
    store.put(damaged["sha256"], whole["raw"])
    assert site.call(rederive) == Tally(done=2, skipped=2)
    assert [default(site, app) for app in (lost, damaged, refused, whole)] == [0.4, 0.4, 0.4, 0.1]
    store.put(lost["sha256"], lost["raw"])
    assert site.call(rederive) == Tally(done=1, skipped=1)
    assert default(site, lost) == 0.1


def test_a_bundle_past_the_budget_keeps_its_row_and_gets_search_text_and_strict_json(site, monkeypatch):
    app = stored_earlier(site)
    site.sql("UPDATE versions SET search_text = NULL, pricing = $1", '"\\ud800"')
    monkeypatch.setattr(derived_results, "_derive", jobs.run_out_of_memory)
    site.call(rederive)
    assert default(site, app) == 0.4 and site.app(app["id"])["pricing"] == "\ufffd"
    assert site.names(node="Stale") == ["Old"] and site.call(rederive) == Tally()
