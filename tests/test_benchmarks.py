"""The benchmarks write rows themselves, so a migration can break them. Nothing is timed here."""

import pytest

from benchmarks import queries, uploads
from benchmarks.measure import SORTS
from benchmarks.seed import seed
from registry.services.settings import Settings
from tests.support.site import in_own_loop

APPS = 120


@pytest.fixture
def seeded(start, new_database, tmp_path):
    url = new_database()
    in_own_loop(seed(Settings(database_url=url, data_dir=tmp_path / "seeding"), APPS))
    return start(database_url=url)


def test_a_seeded_catalogue_answers_what_the_benchmark_asks(seeded):
    for sort in SORTS:
        assert len(seeded.everything(sort=sort, nsfw=1)) == APPS
    app = seeded.page()["apps"][0]
    assert app["name"] in seeded.names(q=app["name"])
    searches = [*queries.mixed(100), *map(queries.path, queries.HOSTILE)]
    for path in ["/", f"/apps/{app['slug']}", *searches]:
        assert seeded.get(path).status_code == 200, path
    assert seeded.http.post("/v1/apps", content=uploads.request(1, 50_000)).is_success
    assert len(seeded.everything(nsfw=1)) == APPS + 1
