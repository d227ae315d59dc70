import itertools
import os
import signal
import socket
import tomllib
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from registry.services.context import open_registry
from registry.services.settings import Settings
from registry.storage.database.embedded import embedded_postgres
from tests.support import comfyui
from tests.support.processes import reachable_folder
from tests.support.site import ADMIN_TOKEN, in_own_loop, serving, sql

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# `make test-long` runs these, so that `make test` is quick. They go through whole programs, or many generated inputs.
LONG = (
    "agent/test_tools",
    "api/test_abuse",
    "api/test_clearances",
    "api/test_costly_publishes",
    "api/test_counted_events",
    "api/test_engagement",
    "api/test_example",
    "api/test_held_apps",
    "api/test_leaving",
    "api/test_lists",
    "api/test_search.py::test_search_agrees_with_brute_force",
    "api/test_samples",
    "api/test_updates.py::test_mirrors",
    "api/test_verified_and_featured",
    "api/test_wishes",
    "bundle/test_properties",
    "cli/",
    "local/test_batches",
    "local/test_costly_workflows",
    "local/test_history",
    "local/test_past_runs",
    "local/test_setup",
    "nodepack/test_desk.py::test_the_command_line",
    "nodepack/test_desk.py::test_the_owners_phone_reads",
    "nodepack/test_packaging",
    "nodepack/test_share_server.py::test_a_repeated_request_runs_once_and_the_queue_is_limited",
    "nodepack/test_share_server.py::test_the_command_shares_lists_revokes_and_stops",
    "nodepack/test_shared_folder",
    "release/",
    "scenarios/",
    "services/test_data",
    "services/test_erased_content",
    "services/test_erasing",
    "services/test_mirror",
    "services/test_rederiving",
    "services/test_store_owner",
    "test_benchmarks",
    "test_walkthroughs.py::test_running_a_registry",
    "test_walkthroughs.py::test_the_job",
    "test_walkthroughs.py::test_the_start_up",
    "web/test_home_page",
    "web/test_stored_pages",
)


def pytest_configure(config):
    """No test may reach the developer's own registry, ComfyUI or cloud account, or a real model site."""
    for name in list(os.environ):
        if name.startswith(("COMFY", "AWS_", "HF_", "HUGGING_FACE_", "CIVITAI_")) and name != "COMFY_APPS_POSTGRES_BIN":
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    config.add_cleanup(closed.close)
    for name in ("HF_ENDPOINT", "CIVITAI_ENDPOINT"):
        os.environ[name] = f"http://127.0.0.1:{closed.getsockname()[1]}"
    os.environ["HF_TOKEN_PATH"] = os.devnull
    os.environ["COMFY_APPS_MODEL_LOOKUP"] = "off"
    # Started in the background, the runner would pass on an ignored SIGINT to the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    own = tomllib.loads((config.rootpath / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]["markers"]
    suites = {line.partition(":")[0] for line in own}
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(LONG) and not suites & {m.name for m in item.iter_markers()}:
            item.add_marker("long")


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    # Bound but not listening, so that the defaults are refused at once and are nobody else's.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("COMFY_APPS_REGISTRY", "COMFYUI_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def new_database():
    """Makes databases in one real Postgres: copies of one that went through the migrations, or blank ones."""
    speed = {"fsync": "off", "shared_buffers": "128MB"}
    programs = Settings().postgres_bin
    with reachable_folder() as folder, embedded_postgres(folder / "data", programs, **speed) as url:
        numbers = itertools.count()

        def create(migrated=True, name=None):
            name = name or f"test_{next(numbers)}"
            sql(url, f"CREATE DATABASE {name} TEMPLATE {'migrated' if migrated else 'template0'} STRATEGY FILE_COPY")
            created = url.replace("/postgres?", f"/{name}?")
            if migrated:  # or every copy would be the same registry
                sql(created, "UPDATE facts SET value = gen_random_uuid() WHERE name = 'address_key'")
            return created

        async def migrate():
            async with open_registry(Settings(database_url=create(False, "migrated"), data_dir=folder)):
                pass

        in_own_loop(migrate())
        yield create


@pytest.fixture
def start(new_database, tmp_path):
    """Starts a registry with the given settings. Its rate limits are off unless asked for."""
    with ExitStack() as stack:
        numbers = itertools.count()

        def start(**given):
            defaults = {"rate_limits": False, "admin_token": ADMIN_TOKEN, "access_log": False}
            defaults["data_dir"] = tmp_path / f"data-{next(numbers)}"
            defaults["database_url"] = given.get("database_url") or new_database()
            return stack.enter_context(serving(Settings(**defaults | given)))

        yield start


@pytest.fixture
def site(start):
    return start()


@pytest.fixture(scope="module")
def shared_site(new_database, tmp_path_factory):
    """One registry for a whole module, for tests that do not mind each other's apps."""
    data_dir = tmp_path_factory.mktemp("data")
    given = {"rate_limits": False, "admin_token": ADMIN_TOKEN, "access_log": False}
    with serving(Settings(database_url=new_database(), data_dir=data_dir, **given)) as site:
        yield site


@pytest.fixture(scope="session", params=["stand-in", pytest.param("real", marks=pytest.mark.comfyui)])
def comfy_server(request, new_database, tmp_path_factory):
    """A ComfyUI with the node pack in it, and a registry. The stand-in passes the same tests as the real one."""
    base = tmp_path_factory.mktemp("comfyui")
    given = {"rate_limits": False, "admin_token": ADMIN_TOKEN, "access_log": False}
    settings = Settings(database_url=new_database(), data_dir=base / "registry", **given)
    with serving(settings) as site, comfyui.serving(request.param == "real", base, site) as server:
        yield server


@pytest.fixture
def comfy(comfy_server, monkeypatch):
    monkeypatch.setenv("COMFYUI_URL", comfy_server.url)
    monkeypatch.setenv("COMFY_APPS_REGISTRY", comfy_server.site.url)
    monkeypatch.setenv("COMFYUI_MCP_APPS_DIR", str(comfy_server.store.root))
    yield comfy_server
    comfy_server.reset()


@pytest.fixture
def open_folder():
    with reachable_folder() as folder:
        yield folder
