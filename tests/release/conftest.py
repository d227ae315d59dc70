import pytest

from tests.release import released


@pytest.fixture
def upgraded(start, new_database, tmp_path):
    """Today's server on the rows and blobs that the release left."""
    released.load_rows(url := new_database(migrated=False))
    released.copy_of("data/blobs", tmp_path / "released/blobs")
    return start(database_url=url, data_dir=tmp_path / "released")


@pytest.fixture
def old_user(upgraded, tmp_path, monkeypatch):
    """The release's config folder, pointed at that server. Gives what the release recorded of this user."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(released.copy_of("config", tmp_path / "old-config")))
    monkeypatch.setenv("COMFY_APPS_REGISTRY", upgraded.url)
    return released.recorded("user")
