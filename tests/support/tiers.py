"""A real hot standby and a real caching proxy, on this machine. The tests and `make bench-tiers` use them."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from registry.services.settings import Settings
from registry.storage.database.embedded import embedded_postgres
from registry.storage.database.postgres_programs import find_programs

from .processes import answers, free_port, reachable_folder, running
from .shared import ROOT
from .site import wait_until


def copy_cluster(primary_url, data_dir):
    """Makes a data folder whose cluster follows the primary once it is started."""
    cluster = data_dir / "postgres"
    program = find_programs(Settings().postgres_bin) / "pg_basebackup"
    options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
    subprocess.run([program, "-d", primary_url, "-D", cluster, *options], check=True, capture_output=True)
    (cluster / ".s.PGSQL.5432.lock").unlink(missing_ok=True)  # the primary's
    if os.geteuid() == 0:
        owner = Path(parse_qs(urlsplit(primary_url).query)["host"][0]).stat()  # of the primary's socket
        subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", data_dir], check=True)


@contextmanager
def standby(primary_url, data_dir, **settings):
    """Yields the URL of a new streaming replica."""
    copy_cluster(primary_url, data_dir)
    with embedded_postgres(data_dir, Settings().postgres_bin, **settings) as url:
        yield url


def postmaster(data_dir):
    return int((data_dir / "postgres/postmaster.pid").read_text().partition("\n")[0])


@contextmanager
def caching_proxy(upstream_url):
    """Runs deploy/nginx.conf, with only its ports and its folder changed. Yields its URL and process id."""
    assert shutil.which("nginx"), "nginx is not installed: use the Make target"
    address = f"127.0.0.1:{free_port()}"
    with reachable_folder() as folder:
        site = (ROOT / "deploy/nginx.conf").read_text()
        changes = {
            "server 127.0.0.1:8100": f"server {urlsplit(upstream_url).netloc}",
            "listen 8080": f"listen {address}",
            "/var/cache/comfy-apps": f"{folder}/cache",
        }
        for old, new in changes.items():
            assert old in site
            site = site.replace(old, new)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {folder}/{kind};\n" for kind in kinds)
        whole = f"daemon off; pid {folder}/pid; events {{}}\nhttp {{\naccess_log off;\n{temporary}{site}}}"
        (folder / "nginx.conf").write_text(whole)
        with running(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], folder / "log") as process:

            def is_up():
                assert process.poll() is None, (folder / "log").read_text()
                return answers(f"http://{address}/healthz")

            wait_until(is_up)
            yield f"http://{address}", process.pid
