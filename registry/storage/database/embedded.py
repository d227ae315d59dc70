"""A private Postgres cluster in the data folder, reached through a socket that only its owner can open.

Every process that uses the cluster holds a shared lock, and the last to leave stops it. The kernel drops
a killed process's lock, so the next one simply takes the cluster over.
Its URL stays the same for as long as it has users, through any restart.
"""

import fcntl
import os
import pwd
import re
import shlex
import shutil
import socket
import stat
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ... import disk
from ..errors import SetupError
from .postgres_programs import find_programs

# A socket's path is limited to about 100 bytes, and Postgres reads this setting as a list.
_FIT_FOR_SOCKET = re.compile(r"[\w/.-]{1,85}", re.ASCII)
_SOCKET_NOTE = "socket-folder"  # in the data folder, if the socket is elsewhere
_WATCH_SECONDS = 1


@dataclass(frozen=True)
class _Cluster:
    folder: Path
    programs: Path
    user: pwd.struct_passwd | None  # whom to run as, when we are root


@contextmanager
def embedded_postgres(data_dir: Path, programs: Path | None = None, **settings: str) -> Iterator[str]:
    """Yields the cluster's URL, after creating or starting it as needed."""
    data_dir = data_dir.resolve()
    cluster = _locate(data_dir, programs)
    with (data_dir / "users.lock").open("a") as users:
        try:
            with _sole_control(data_dir):
                fcntl.flock(users, fcntl.LOCK_SH)
                if not cluster.folder.exists():
                    _create(cluster)
                socket_dir = _live_socket(cluster) or _start(cluster, settings)
                _note_socket_dir(cluster, socket_dir)
            yield _url(socket_dir)
        finally:
            with _sole_control(data_dir):
                try:
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    pass
                else:
                    _stop(cluster)
                fcntl.flock(users, fcntl.LOCK_UN)


@contextmanager
def watching(data_dir: Path, programs: Path | None, report: Callable[[str], object]) -> Iterator[None]:
    """Inside `embedded_postgres`: starts the cluster again whenever it has stopped, however often that fails."""
    cluster, over = _locate(data_dir.resolve(), programs), threading.Event()

    def watch() -> None:
        while not over.wait(_WATCH_SECONDS):
            if not _live_socket(cluster) and (news := _revive(cluster)):
                report(news)

    watcher = threading.Thread(target=watch, name="postgres-watcher")
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def exists(data_dir: Path) -> bool:
    return (data_dir / "postgres" / "PG_VERSION").is_file()


def url_of(data_dir: Path) -> str:
    """The URL that this folder's cluster has, if it is running."""
    folder = data_dir.resolve() / "postgres"
    return _url(_noted_socket_dir(folder) or folder)


def _url(socket_dir: Path) -> str:
    return f"postgresql://registry@/postgres?host={socket_dir}&port=5432"


def _revive(cluster: _Cluster) -> str | None:
    try:
        with _sole_control(cluster.folder.parent):
            if _live_socket(cluster):
                return None
            _start(cluster, {}, wait=False)
    except (SetupError, OSError) as error:
        return f"the embedded database has stopped, and starting it failed: {error}"
    return "the embedded database had stopped, and was started again"


@contextmanager
def _sole_control(data_dir: Path) -> Iterator[None]:
    with (data_dir / "control.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _locate(data_dir: Path, programs: Path | None) -> _Cluster:
    folder = data_dir / "postgres"
    version = int((folder / "PG_VERSION").read_text()) if folder.exists() else None
    cluster = _Cluster(folder, find_programs(programs, version), _unprivileged_user(folder))
    if cluster.user:
        _require_reach(cluster, next(parent for parent in data_dir.parents if parent.exists()))
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    if cluster.user:
        if not any(data_dir.iterdir()):  # a folder that holds anything else is not ours to hand over
            _give(cluster, data_dir)
        _require_reach(cluster, data_dir)
    return cluster


def _unprivileged_user(folder: Path) -> pwd.struct_passwd | None:
    if os.geteuid() != 0:
        return None
    if folder.exists() and folder.stat().st_uid != 0:
        return pwd.getpwuid(folder.stat().st_uid)
    return pwd.getpwnam("postgres" if any(user.pw_name == "postgres" for user in pwd.getpwall()) else "nobody")


def _require_reach(cluster: _Cluster, folder: Path) -> None:
    if cluster.user and _run(cluster, "test", "-x", folder).returncode != 0:
        raise SetupError(
            f"Postgres refuses to run as root, and the user {cluster.user.pw_name} cannot reach {folder}: "
            "choose a --data-dir that it can, such as /var/lib/comfy-apps, or run as an ordinary user"
        )


def _create(cluster: _Cluster) -> None:
    draft = cluster.folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    _give(cluster, draft)
    options = ("--username=registry", "--auth=trust", "--encoding=UTF8", "--locale=C")
    result = _run(cluster, cluster.programs / "initdb", "-D", draft, *options)
    if result.returncode != 0:
        raise SetupError(f"Postgres could not create its cluster: {_last_line(result.stderr)}")
    draft.rename(cluster.folder)


def _start(cluster: _Cluster, overrides: dict[str, str], wait: bool = True) -> Path:
    """Without `wait`, a server that is still recovering counts as started. On a full disk it may be for long."""
    socket_dir = _socket_dir(cluster)
    memory_mb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20
    settings = {
        "listen_addresses": "",
        "port": "5432",
        "unix_socket_directories": str(socket_dir),
        "unix_socket_permissions": "0700",
        "max_connections": "200",
        "shared_buffers": f"{min(memory_mb // 8, 2048)}MB",
        "random_page_cost": "1.1",
        "jit": "off",
    } | overrides
    options = shlex.join(f"--{name}={value}" for name, value in settings.items())
    # pg_ctl puts both paths into a shell command, so they are given as "." and a bare name.
    seconds = "600" if wait else "5"
    command = (cluster.programs / "pg_ctl", "start", "-D", ".", "-w", "-t", seconds, "-l", "server.log", "-o", options)
    # A killed server's children take a moment to notice, and block a new one until then.
    for pause in (0, 1, 2):
        time.sleep(pause)
        _clear_remains(cluster)
        if _run(cluster, *command, cwd=cluster.folder).returncode == 0 or (not wait and _live_socket(cluster)):
            return socket_dir
    raise SetupError(f"Postgres did not start: see {cluster.folder / 'server.log'}")


def _clear_remains(cluster: _Cluster) -> None:
    """Postgres would take either for a running server: a lock file that a full disk left empty, or a zombie."""
    for lock in (cluster.folder / "postmaster.pid", _socket_dir(cluster) / ".s.PGSQL.5432.lock"):
        with suppress(OSError, ValueError):
            if text := lock.read_text():
                os.waitpid(int(text.partition("\n")[0]), os.WNOHANG)  # ours, if we are a container's first process
            else:
                lock.unlink()


def _socket_dir(cluster: _Cluster) -> Path:
    if (noted := _noted_socket_dir(cluster.folder)) is not None:
        with suppress(FileExistsError):  # a cleaner of /tmp may have taken it
            noted.mkdir(mode=0o700)
            _give(cluster, noted)
        found = noted.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == cluster.folder.stat().st_uid:
            return noted
    if _FIT_FOR_SOCKET.fullmatch(str(cluster.folder)):
        return cluster.folder
    socket_dir = Path(tempfile.mkdtemp(prefix="comfy-apps-", dir="/tmp"))
    _give(cluster, socket_dir)
    _note_socket_dir(cluster, socket_dir)
    return socket_dir


def _noted_socket_dir(folder: Path) -> Path | None:
    """The note names its cluster, since a copy of a data folder must not share the original's socket."""
    with suppress(OSError):
        socket_dir, _, owner = folder.with_name(_SOCKET_NOTE).read_bytes().partition(b"\n")
        if owner == bytes(folder):
            return Path(os.fsdecode(socket_dir))
    return None


def _note_socket_dir(cluster: _Cluster, socket_dir: Path) -> None:
    if socket_dir not in (cluster.folder, _noted_socket_dir(cluster.folder)):
        note = bytes(socket_dir) + b"\n" + bytes(cluster.folder)
        disk.write_file(cluster.folder.with_name(_SOCKET_NOTE), note, private=True)


def _live_socket(cluster: _Cluster) -> Path | None:
    """Where the running server listens. Its pid alone proves nothing, since pids are reused."""
    try:
        socket_dir = Path((cluster.folder / "postmaster.pid").read_text().splitlines()[4])
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(5)
            probe.connect(str(socket_dir / ".s.PGSQL.5432"))
    except (BlockingIOError, TimeoutError):  # busy, but there
        return socket_dir
    except (OSError, IndexError):
        return None
    return socket_dir


def _stop(cluster: _Cluster) -> None:
    if _live_socket(cluster):
        _run(cluster, cluster.programs / "pg_ctl", "stop", "-D", cluster.folder, "-w", "-m", "fast")
    if (noted := _noted_socket_dir(cluster.folder)) and noted.name.startswith("comfy-apps-"):
        shutil.rmtree(noted, ignore_errors=True)
    cluster.folder.with_name(_SOCKET_NOTE).unlink(missing_ok=True)


def _give(cluster: _Cluster, path: Path) -> None:
    if cluster.user:
        os.chown(path, cluster.user.pw_uid, cluster.user.pw_gid)


def _run(cluster: _Cluster, *command: str | Path, cwd: Path = Path("/")) -> subprocess.CompletedProcess[str]:
    user = cluster.user
    identity: dict[str, Any] = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
    environment = {"PATH": os.defpath, "LC_ALL": "C"}
    return subprocess.run(
        command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, **identity
    )


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]
