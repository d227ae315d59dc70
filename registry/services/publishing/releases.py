"""From a checked bundle to what is stored for one version."""

from dataclasses import dataclass
from typing import Any

from ...bundle import jsonio
from ...bundle.limits import MIB
from ...bundle.model import CheckedApp
from ...bundle.needs import Requirements
from ...bundle.validate import encode_bundle, pricing
from ...storage import apps
from ...storage.blobs.store import digest_of
from ...storage.changes import Change
from ...storage.database import locks
from ...storage.database.connections import Connection
from ..context import Registry

_DETAIL_BYTES = MIB // 4


@dataclass(frozen=True)
class Blob:
    data: bytes
    digest: str


@dataclass(frozen=True)
class Release:
    app_id: str
    blob: Blob
    needs: Requirements
    columns: dict[str, Any]  # of its row in `versions`


def blob_of(data: bytes) -> Blob:
    return Blob(data, digest_of(data))


def release_of(bundle: CheckedApp, raw: bytes | None = None) -> Release:
    """`raw` is for a mirror, which must keep the bytes that it was given."""
    blob, manifest = blob_of(raw or encode_bundle(bundle)), bundle.manifest.as_json()
    columns = {
        "sha256": blob.digest,
        "size": len(blob.data),
        "name": manifest["name"],
        "description": manifest["description"],
        "hide_workflow": manifest["hideWorkflow"],
        "hosted_only": manifest.get("hosted_only", False),
        "pricing": pricing(manifest.get("pricing_json")),
        "detail": _detail(bundle),
    }
    return Release(manifest["id"], blob, bundle.needs.as_json(), columns)


def thumbnail_columns(thumbnail: Blob | None) -> dict[str, Any]:
    return {"thumbnail": thumbnail.digest, "thumbnail_size": len(thumbnail.data)} if thumbnail else {}


async def store_blobs(registry: Registry, transaction: Connection, *blobs: Blob | None) -> None:
    """Write blobs that this transaction will refer to. Until it ends, `gc` cannot take them for orphans."""
    for blob in filter(None, blobs):
        await locks.take(transaction, locks.BLOB, blob.digest, shared=True)
        await registry.blobs.put(blob.digest, blob.data)


async def add_version(
    transaction: Connection, app: int, release: Release, version: int, **columns: Any
) -> list[Change]:
    """A version that hides the workflow withdraws the earlier ones that show it. Returns both for the feed."""
    await apps.add_version(transaction, app, version=version, **columns, **release.columns)
    withdrawn = await apps.withdraw_open_versions(transaction, app, version) if release.columns["hide_workflow"] else []
    return [(app, "publish", version), *((app, "withdraw", earlier) for earlier in withdrawn)]


def _detail(bundle: CheckedApp) -> str:
    form = bundle.manifest.form.as_json()
    detail = {"inputs": form["inputs"], "outputs": form["outputs"], "requirements": bundle.needs.as_json()}
    if len(jsonio.dumps(form["inputs"])) > _DETAIL_BYTES:  # such as an image in base64 as a default
        bulky = ("default", "choices")
        detail["inputs"] = [{k: v for k, v in item.items() if k not in bulky} for item in form["inputs"]]
    return jsonio.dumps(detail).decode()
