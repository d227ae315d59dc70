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
from typing import Any, TextIO

from ... import disk
from ..errors import SetupError
from .postgres_programs import find_programs

# A socket's path is limited to about 100 bytes, and Postgres reads this setting as a list.
_FIT_FOR_SOCKET = re.compile(r"[\w/.-]{1,85}", re.ASCII)
_SOCKET_NOTE = "socket-folder"  # in the data folder, if the socket is elsewhere
_SOCKET_NAME = ".s.PGSQL.5432"
_WATCH_SECONDS = 1


@dataclass(frozen=True)
class _Cluster:
    folder: Path
    programs: Path
    user: pwd.struct_passwd | None  # whom to run as, when we are root


@contextmanager
def embedded_postgres(data_dir: Path, programs: Path | None = None, **settings: str) -> Iterator[str]:
    """Yield the cluster's URL, after creating or starting it as needed."""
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
                if _is_last_user(users):
                    _stop(cluster)
                fcntl.flock(users, fcntl.LOCK_UN)


def _is_last_user(users: TextIO) -> bool:
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def watching(data_dir: Path, programs: Path | None, report: Callable[[str], object]) -> Iterator[None]:
    """Start the cluster again whenever it has stopped, however often that fails. Use it inside `embedded_postgres`."""
    cluster = _locate(data_dir.resolve(), programs)
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_WATCH_SECONDS):
            if _live_socket(cluster):
                continue
            message = _revive(cluster)
            if message:
                report(message)

    watcher = threading.Thread(target=watch, name="postgres-watcher")
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def exists(data_dir: Path) -> bool:
    return (data_dir / "postgres" / "PG_VERSION").is_file()


def url_of(data_dir: Path) -> str:
    """Return the URL that this folder's cluster has, if it is running."""
    folder = data_dir.resolve() / "postgres"
    return _url(_noted_socket_dir(folder) or folder)


def _url(socket_dir: Path) -> str:
    return f"postgresql://registry@/postgres?host={socket_dir}&port=5432"


def _revive(cluster: _Cluster) -> str | None:
    """Start a cluster that has stopped, and return a message for the log, or None if another process has done it."""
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
    """Keep other processes from starting or stopping the cluster."""
    with (data_dir / "control.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _locate(data_dir: Path, programs: Path | None) -> _Cluster:
    """Find the cluster's programs and user, and make a data folder that this user can reach."""
    folder = data_dir / "postgres"
    version = None
    if folder.exists():
        version = int((folder / "PG_VERSION").read_text())
    cluster = _Cluster(folder, find_programs(programs, version), _unprivileged_user(folder))
    if cluster.user:
        nearest_parent = next(parent for parent in data_dir.parents if parent.exists())
        _require_reach(cluster, nearest_parent)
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
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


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
    """Start the server, and return its socket's folder.

    Without `wait`, a server that is still recovering counts as started. On a full disk it may be for long.
    """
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
    seconds = "600" if wait else "5"
    # pg_ctl puts both paths into a shell command, so they are given as "." and a bare name.
    command = (cluster.programs / "pg_ctl", "start", "-D", ".", "-w", "-t", seconds, "-l", "server.log", "-o", options)
    # A killed server's children take a moment to notice, and block a new one until then.
    for pause in (0, 1, 2):
        time.sleep(pause)
        _clear_remains(cluster)
        result = _run(cluster, *command, cwd=cluster.folder)
        if result.returncode == 0:
            return socket_dir
        if not wait and _live_socket(cluster):
            return socket_dir
    raise SetupError(f"Postgres did not start: see {cluster.folder / 'server.log'}")


def _clear_remains(cluster: _Cluster) -> None:
    """Clear what Postgres would take for a running server: a lock file that a full disk left empty, or a zombie."""
    for lock in (cluster.folder / "postmaster.pid", _socket_dir(cluster) / f"{_SOCKET_NAME}.lock"):
        with suppress(OSError, ValueError):
            text = lock.read_text()
            if text:
                pid = int(text.partition("\n")[0])
                os.waitpid(pid, os.WNOHANG)  # it is our child if we are a container's first process
            else:
                lock.unlink()


def _socket_dir(cluster: _Cluster) -> Path:
    """Choose the socket's folder: the one that is noted, the cluster's own if its name suits, or a new one."""
    noted = _noted_socket_dir(cluster.folder)
    if noted is not None:
        with suppress(FileExistsError):  # a cleaner of /tmp may have taken it
            noted.mkdir(mode=0o700)
            _give(cluster, noted)
        status = noted.lstat()
        if stat.S_ISDIR(status.st_mode) and status.st_uid == cluster.folder.stat().st_uid:
            return noted
    if _FIT_FOR_SOCKET.fullmatch(str(cluster.folder)):
        return cluster.folder
    socket_dir = Path(tempfile.mkdtemp(prefix="comfy-apps-", dir="/tmp"))
    _give(cluster, socket_dir)
    _note_socket_dir(cluster, socket_dir)
    return socket_dir


def _noted_socket_dir(folder: Path) -> Path | None:
    """Read the note of where the socket is. It names its cluster, so that a copied data folder gets another."""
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
    """Return the folder where the running server listens. Its pid alone proves nothing, since pids are reused."""
    try:
        pid_file_lines = (cluster.folder / "postmaster.pid").read_text().splitlines()
        socket_dir = Path(pid_file_lines[4])
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(5)
            probe.connect(str(socket_dir / _SOCKET_NAME))
    except (BlockingIOError, TimeoutError):  # busy, but there
        return socket_dir
    except (OSError, IndexError):
        return None
    return socket_dir


def _stop(cluster: _Cluster) -> None:
    if _live_socket(cluster):
        _run(cluster, cluster.programs / "pg_ctl", "stop", "-D", cluster.folder, "-w", "-m", "fast")
    noted = _noted_socket_dir(cluster.folder)
    if noted and noted.name.startswith("comfy-apps-"):
        shutil.rmtree(noted, ignore_errors=True)
    cluster.folder.with_name(_SOCKET_NOTE).unlink(missing_ok=True)


def _give(cluster: _Cluster, path: Path) -> None:
    """Hand a path to the user that Postgres runs as."""
    if cluster.user:
        os.chown(path, cluster.user.pw_uid, cluster.user.pw_gid)


def _run(cluster: _Cluster, *command: str | Path, cwd: Path = Path("/")) -> subprocess.CompletedProcess[str]:
    identity: dict[str, Any] = {}
    if cluster.user:
        identity = {"user": cluster.user.pw_uid, "group": cluster.user.pw_gid, "extra_groups": []}
    environment = {"PATH": os.defpath, "LC_ALL": "C"}
    return subprocess.run(
        command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, **identity
    )


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]
