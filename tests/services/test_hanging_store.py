import threading
from contextlib import closing

import pytest

from registry.services.mirror import sync
from registry.storage.blobs import store
from registry.storage.blobs.file_store import FileStore
from registry.storage.errors import Unavailable
from tests.support.builders import BOB, node
from tests.support.hanging import hanging, row_locks
from tests.support.site import ADMIN


def test_a_takedown_works_while_the_store_hangs(start, monkeypatch):
    site, copy = start(), start()
    app_id = site.publish()["id"]
    with hanging(monkeypatch, lambda: copy.call(sync.mirror, site.url, lambda *_: None)) as mirroring:
        assert row_locks(copy) == []
    assert mirroring.result().versions == 1

    with hanging(monkeypatch, lambda: site.try_publish(id=app_id, description="Two")) as publish:
        assert row_locks(site) == []
        site.ok(f"/v1/admin/apps/{app_id}/takedown", {"reason": "why"}, headers=ADMIN)
        assert not publish.done()
    assert publish.result().status_code == 403 and site.sql("SELECT version FROM versions") == [(1,)]


def test_whoever_is_refused_stores_nothing(start):
    site = start(rate_limits=True, quota_mb=1)
    app_id = site.publish()["id"]
    before = site.blobs()
    replies = [site.try_publish("Mine", id=app_id, key=BOB)]
    replies += [site.try_publish(key=BOB, prompt={"1": node("A", text="long " * 220_000)})]
    site.ok("/v1/admin/creators/ada/ban", {"reason": "why"}, headers=ADMIN)
    replies += [site.try_publish("Banned")]
    assert [reply.status_code for reply in replies] == [403] * 3 and site.blobs() == before


@pytest.mark.anyio
async def test_a_wait_ends_and_no_call_queues_behind_a_store_that_hangs(tmp_path, monkeypatch):
    back, calls = threading.Event(), []
    monkeypatch.setattr(FileStore, "check", lambda _: (calls.append(1), back.wait(60)))
    with closing(store.Blobs(FileStore(tmp_path))) as blobs:
        with monkeypatch.context() as patch:
            patch.setattr(store, "_CALL_SECONDS", 0.2)
            for _ in range(6):
                with pytest.raises(Unavailable):
                    await blobs.check()
        assert len(calls) <= 2
        back.set()
        for _ in range(100_000):  # until the call that hung has returned
            try:
                assert await blobs.read_record("owner.json") is None
                break
            except Unavailable:
                continue
        else:
            pytest.fail("the store is never used again")
