import os
import stat
from pathlib import Path

import pytest

from registry.storage.database.embedded import embedded_postgres
from registry.storage.errors import SetupError
from tests.support.site import sql


def test_the_cluster_is_private_and_stops_with_its_last_user(open_folder):
    data = open_folder / "a folder, with $odd 'marks'" / ("long" * 30)
    with embedded_postgres(data, fsync="off") as url:
        with embedded_postgres(data) as same:
            assert same == url
        assert sql(url, "SHOW listen_addresses") == [("",)]
        [(socket_dir,)] = sql(url, "SHOW unix_socket_directories")
        for folder in (data, data / "postgres", Path(socket_dir)):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and folder.stat().st_uid != 0
    assert not (data / "postgres" / "postmaster.pid").exists() and not Path(socket_dir).exists()


def test_a_cluster_of_another_version_is_explained(open_folder):
    (open_folder / "postgres").mkdir()
    (open_folder / "postgres" / "PG_VERSION").write_text("99\n")
    with pytest.raises(SetupError, match=r"made by Postgres 99.*admin backup"), embedded_postgres(open_folder):
        pass


def test_a_closed_parent_folder_is_never_loosened(open_folder):
    (closed := open_folder / "closed").mkdir(mode=0o700)
    if os.geteuid() == 0:
        with pytest.raises(SetupError, match="cannot reach"), embedded_postgres(closed / "data"):
            pass
    else:
        with embedded_postgres(closed / "data", fsync="off") as url:
            assert sql(url, "SELECT 1") == [(1,)]
    assert (stat.S_IMODE(closed.stat().st_mode), closed.stat().st_uid) == (0o700, os.geteuid())
