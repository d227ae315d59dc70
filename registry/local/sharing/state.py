"""Which apps are shared, and with which devices. It is kept on disk, so a change by one process holds in all.

The file is in the config folder, which ComfyUI does not serve, and has only the digests of secrets. All here blocks.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import filelock
from pydantic import BaseModel, ValidationError

from ... import disk
from ...bundle import fields
from ...bundle.errors import AppError, Conflict, NotFound
from ...bundle.jsonio import Json
from ...bundle.surrogates import to_utf8
from ...client.config import config_file
from ..store.app_store import AppStore
from ..store.folder import LocalApp

DeviceKind = Literal["owner", "guest"]

LINK_SECONDS = {"owner": 10 * 60, "guest": 60 * 60}
LINK_USES = {"owner": 1, "guest": 10}
_MAX_NAME = 60
_STOP_SECONDS = 10


class Refused(AppError):
    """A device may not do that."""


class Unpaired(Refused):
    """The device was never paired, or has been revoked."""

    def __init__(self) -> None:
        super().__init__("this device is not paired: ask for a new link")


class Invitation(BaseModel):
    """An Invitation stands for a link that pairs devices."""

    digest: str
    kind: DeviceKind
    expires_at: int
    uses_left: int


class DeviceRun(BaseModel):
    """A DeviceRun says that a run of the history is a device's."""

    id: str
    app_id: str
    started_at: int
    request_id: str = ""  # by which a repeated request is known
    is_hidden: bool = False  # the device has deleted it, and it still counts towards its limits


class Upload(BaseModel):
    """An Upload is one of ComfyUI's input files that a device may use."""

    size: int
    uploaded_at: int


class Device(BaseModel):
    """A Device is a paired browser. Its times are in seconds since the epoch."""

    id: str
    kind: DeviceKind
    name: str
    paired_at: int
    digest: str  # of its cookie
    invitation: str  # the digest of the link that it came by
    runs: list[DeviceRun] = []
    uploads: dict[str, Upload] = {}  # by the value that names it to a loader

    @property
    def is_guest(self) -> bool:
        return self.kind == "guest"

    def as_json(self) -> Json:
        return {"id": self.id, "kind": self.kind, "name": self.name, "paired_at": self.paired_at}


class State(BaseModel):
    apps: list[str] = []
    owner_apps: list[str] = []  # those that only the owner's devices get
    invitations: list[Invitation] = []
    devices: list[Device] = []
    paid_runs: int = 0  # how many more runs that spend credits the guests have, together
    url: str | None = None  # a server stops when this is no longer its own

    def device(self, device_id: str) -> Device:
        for device in self.devices:
            if device.id == device_id:
                return device
        raise Unpaired

    def device_with(self, token: str) -> Device | None:
        digest = _digest(token)
        return next((device for device in self.devices if device.digest == digest), None)

    def apps_of(self, device: Device) -> list[str]:
        if device.is_guest:
            return self.apps
        return list(dict.fromkeys(self.apps + self.owner_apps))


@dataclass(frozen=True)
class Link:
    """A Link pairs whoever opens it. Its secret is in the fragment, which a browser sends to no server or log."""

    url: str
    kind: DeviceKind
    expires_at: int


class Sharing:
    """A Sharing is the state of sharing one folder of apps."""

    def __init__(self, store: AppStore) -> None:
        self.store = store
        folder_name = os.path.normcase(store.root.resolve())
        self.id = _digest(folder_name)[:16]
        self._file = config_file("sharing") / f"{self.id}.json"

    def read(self) -> State:
        if not self._file.exists():
            return State()
        with self._lock(".lock"):  # Windows cannot replace a file while it is read
            return self._load()

    @contextmanager
    def change(self) -> Iterator[State]:
        """Yield the state, and save it unless the block raises."""
        with self._lock(".lock"):
            state = self._load()
            yield state
            disk.write_file(self._file, state.model_dump_json().encode(), private=True)

    def apps_to_share(self, refs: Sequence[str]) -> list[LocalApp]:
        """Return the apps that `refs` name. Without any, return those that were shared last, or at first all."""
        if refs:
            return [self.store.get(ref) for ref in refs]
        state = self.read()
        is_first_time = not (state.apps or state.devices)
        return [app for app in self.store.apps() if is_first_time or app.id in state.apps]

    def choose(self, app_ids: Iterable[str]) -> None:
        """Share these apps, and no others."""
        with self.change() as state:
            state.apps = list(dict.fromkeys(app_ids))

    def add_for_owner(self, app_id: str) -> None:
        with self.change() as state:
            if app_id not in state.owner_apps:
                state.owner_apps.append(app_id)

    def allow_paid_runs(self, count: int) -> None:
        with self.change() as state:
            state.paid_runs = count

    def invite(self, kind: DeviceKind) -> Link:
        address = self.address()
        if address is None:
            raise Conflict("no apps are being shared: start with `comfy-apps share`")
        secret = secrets.token_urlsafe(24)
        expires_at = now() + LINK_SECONDS[kind]
        invitation = Invitation(digest=_digest(secret), kind=kind, expires_at=expires_at, uses_left=LINK_USES[kind])
        with self.change() as state:
            state.invitations = [earlier for earlier in state.invitations if earlier.expires_at > now()]
            state.invitations.append(invitation)
        return Link(f"{address}/#pair={secret}", kind, expires_at)

    def pair(self, secret: str, name: str, token: str = "") -> tuple[Device, str]:
        """Return the device that a link's secret lets in, and its token. `token` is the one that it has, if any."""
        digest = _digest(secret)
        with self.change() as state:
            known = state.device_with(token)
            if known and known.invitation == digest:
                return known, token
            invitation = next((invitation for invitation in state.invitations if invitation.digest == digest), None)
            if invitation is None or invitation.expires_at <= now() or invitation.uses_left < 1:
                raise Refused("this link has expired or has been used: ask for a new one")
            if known and invitation.kind == "guest":  # it keeps its runs, and an owner stays one
                return known, token

            invitation.uses_left -= 1
            token = secrets.token_urlsafe(32)
            device = Device(
                id=secrets.token_hex(4),
                kind=invitation.kind,
                name=fields.line(name, "the name", _MAX_NAME) or "Device",
                paired_at=now(),
                digest=_digest(token),
                invitation=digest,
            )
            if known:
                device.runs = known.runs
                device.uploads = known.uploads
                state.devices.remove(known)
            state.devices.append(device)
        return device, token

    def revoke(self, device_id: str) -> Device:
        """Shut a device out. The link that it came by ends too, or it could pair again."""
        with self.change() as state:
            device = next((device for device in state.devices if device.id == device_id), None)
            if device is None:
                raise NotFound(f'no device has the id "{fields.excerpt(device_id)}"')
            state.devices.remove(device)
            state.invitations = [link for link in state.invitations if link.digest != device.invitation]
        return device

    def claim_server(self) -> filelock.BaseFileLock:
        """Return the lock that the one server holds while it runs. The system frees it if that is killed."""
        lock = self._lock(".server")
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            raise Conflict("these apps are already being shared: `comfy-apps share --stop` ends that") from None
        return lock

    def set_address(self, url: str | None) -> None:
        """Note where the server is, or that it is to stop. Either ends all links."""
        with self.change() as state:
            state.url = url
            state.invitations = []

    def address(self) -> str | None:
        """Return the address of the running server, whichever process has it."""
        url = self.read().url
        if url is None or self._has_no_server(wait=0):
            return None
        return url

    def stop(self) -> None:
        """Stop the server, whichever process has it. Devices stay paired."""
        self.set_address(None)
        if not self._has_no_server(wait=_STOP_SECONDS):
            raise Conflict("the server lets nobody in, but has not ended yet")

    def status(self) -> Json:
        state = self.read()
        devices = [device.as_json() for device in state.devices]
        return {"url": self.address(), "apps": state.apps, "paid_runs": state.paid_runs, "devices": devices}

    def _has_no_server(self, wait: float) -> bool:
        try:
            with self._lock(".server").acquire(timeout=wait):
                return True
        except filelock.Timeout:
            return False

    def _lock(self, suffix: str) -> filelock.BaseFileLock:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(self._file.with_suffix(suffix), thread_local=False)

    def _load(self) -> State:
        try:
            return State.model_validate_json(self._file.read_bytes())
        except FileNotFoundError:
            return State()
        except ValidationError:
            raise AppError(f"{self._file} is damaged: delete it, and pair the devices again") from None


def now() -> int:
    return int(time.time())


def _digest(secret: str) -> str:
    return hashlib.sha256(to_utf8(secret)).hexdigest()
