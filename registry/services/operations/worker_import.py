"""Takes over a Worker, from its D1 export and a folder of its R2 objects."""

import datetime
import os
from functools import partial
from pathlib import Path
from typing import Any

from ...bundle import fields
from ...bundle.errors import Conflict, InvalidApp
from ...bundle.limits import MAX_BUNDLE_BYTES, MAX_CREATOR_NAME, MAX_REASON, MAX_THUMBNAIL_BYTES
from ...bundle.sizes import in_mib
from ...media.thumbnail import make_thumbnail
from ...storage import apps, changes, creators, engagement, moderation, versions, worker_export
from ...storage.database.connections import Connection
from ...storage.errors import SetupError
from ...storage.worker_export import Export, Row
from .. import slugs, store_owner
from ..attachments.blobs import Blob, blob_of, store_blobs, take_upload_turn
from ..catalogue import indexes
from ..context import Progress, Registry
from ..errors import Forbidden
from ..moderation import blocklist
from ..publishing import copied_apps
from ..publishing.copied_apps import CopyOutcome
from ..publishing.releases import Release, add_version, save_app

_EPOCH = datetime.date(1970, 1, 1)
_LATEST_TIME = 2**40


async def import_worker(registry: Registry, sql_file: Path, objects: Path, progress: Progress) -> CopyOutcome:
    """Import each app in a transaction of its own. One that is here already is passed over, so it can be run again."""
    if not (objects / "bundles").is_dir():
        raise SetupError(f"{objects} has no bundles folder: give the folder that holds bundles/ and thumbs/")
    outcome = CopyOutcome()
    with worker_export.open_export(sql_file) as export:
        rows = worker_export.apps(export)
        for done, row in enumerate(rows):
            progress("Importing apps", done, len(rows))
            try:
                await _import_app(registry, export, row, objects, outcome)
            except (InvalidApp, Conflict) as error:
                outcome.leave_out(row["id"], row["slug"], error)
    return outcome


async def _import_app(registry: Registry, export: Export, row: Row, objects: Path, outcome: CopyOutcome) -> None:
    now = registry.now()
    app_id = fields.app_id(row["id"])
    slug = copied_apps.checked_slug(row["slug"])
    key_hash = row["creator_id"]
    if not fields.CREATOR_KEY.fullmatch(str(key_hash)):
        raise InvalidApp("its creator_id is not a SHA-256 digest")
    creator_name = fields.line(row["creator_name"], "creator_name", MAX_CREATOR_NAME) or "anonymous"
    version = fields.version(row["version"], "its version")
    updated_at = _whole_number(row["updated_at"]) or now

    await store_owner.require_may_add(registry)
    async with registry.write() as transaction:
        creator = await creators.by_key(transaction, key_hash)
        creator_id = creator.id if creator else key_hash
        existing = await take_upload_turn(transaction, app_id)
        _require_may_import(existing, creator_id)
        if existing and await versions.last_number(transaction, existing.number) >= version:
            return

        # An app whose bundle is refused still keeps its id, slug and stars, for its owner's next publish.
        release = await _read_release(registry, transaction, row, creator_name, objects, outcome)
        thumbnail = None
        if release:
            thumbnail = await _read_thumbnail(registry, row, objects, outcome)
            await store_blobs(registry, transaction, [thumbnail, release.blob])

        await creators.enrol(transaction, key_hash, now)
        await creators.lock(transaction, creator_id)
        existing = await apps.lock(transaction, app_id)
        _require_may_import(existing, creator_id)
        columns = apps.Columns(
            creator_id=creator_id,
            creator_name=creator_name,
            handle=await slugs.claim_handle(transaction, slug.partition("/")[0], creator_id, creator_name),
            nsfw_declared=bool(row["nsfw"]),
            created_at=_whole_number(row["created_at"]) or updated_at,
            updated_at=updated_at,
        )
        if row["hidden"]:
            columns["takedown_reason"] = "it was taken down on the previous registry"
        app = await save_app(transaction, existing, app_id, columns, thumbnail)
        await slugs.claim_slug(transaction, app, app_id, slug)

        feed_entries = []
        if release:
            feed_entries += await add_version(transaction, app, release, release.as_version(version, updated_at))
        feed_entries += await indexes.refresh(transaction, app, index=True)
        if existing is None:
            await _import_stars_and_runs(transaction, export, row, app, now)
            await _import_reports(transaction, export, row, app, now)
        await changes.record(transaction, feed_entries, now)
    if release:
        outcome.versions += 1


def _require_may_import(existing: apps.AppRow | None, creator_id: str) -> None:
    if existing is None:
        return
    if existing.creator_id != creator_id:
        raise Conflict("its id is taken here, by another creator or by a mirrored app")
    if existing.erased:
        raise Conflict("it was erased here")


async def _read_release(
    registry: Registry, connection: Connection, row: Row, creator_name: str, objects: Path, outcome: CopyOutcome
) -> Release | None:
    """Read and check an app's bundle. If it is refused, note that in `outcome` and return None."""
    manifest_keys = {"name": row["name"], "description": row["description"], "hideWorkflow": bool(row["hide_workflow"])}
    for key in ("pricing_json", "hosted_only"):
        if row[key]:
            manifest_keys[key] = row[key]
    check = partial(copied_apps.worker_release, row["id"], creator_name, manifest_keys)
    try:
        raw = _read_object(objects / "bundles" / f"{row['id']}.json", MAX_BUNDLE_BYTES)
        release = await registry.offload(check, raw)
        await blocklist.refuse_blocked(connection, release.needs)
    except (InvalidApp, Forbidden) as error:
        outcome.leave_out(row["id"], row["slug"], error)
        return None
    return release


async def _read_thumbnail(registry: Registry, row: Row, objects: Path, outcome: CopyOutcome) -> Blob | None:
    path = objects / "thumbs" / f"{row['id']}.png"
    if not path.exists():
        return None
    try:
        raw = _read_object(path, MAX_THUMBNAIL_BYTES)
        return blob_of(await registry.offload(make_thumbnail, raw))
    except InvalidApp as error:
        outcome.leave_out(row["id"], row["slug"], f"only its thumbnail: {error}")
        return None


async def _import_stars_and_runs(transaction: Connection, export: Export, row: Row, app: int, now: int) -> None:
    stars = {}
    runs = set()
    try:
        for key_hash, created_at in worker_export.rows_of(export, "stars", row["id"]):
            stars[bytes.fromhex(key_hash)] = _whole_number(created_at)
        for marker, date in worker_export.rows_of(export, "run_marks", row["id"]):
            day = (datetime.date.fromisoformat(date) - _EPOCH).days
            runs.add((day, bytes.fromhex(marker)))
    except (TypeError, ValueError):
        raise InvalidApp(
            "one of its stars or run marks has a key that is no digest, or a day that is no date"
        ) from None

    # The Worker's totals can be ahead of its rows, and the totals are what people have seen.
    for _ in range(_whole_number(row["star_count"]) - len(stars)):
        stars[os.urandom(32)] = 0
    unmarked_runs = max(0, _whole_number(row["run_count"]) - len(runs))
    await engagement.import_events(transaction, app, stars, runs, unmarked_runs, now)


async def _import_reports(transaction: Connection, export: Export, row: Row, app: int, now: int) -> None:
    for reason, created_at in worker_export.rows_of(export, "reports", row["id"]):
        text = fields.text(str(reason or ""), "reason", MAX_REASON)
        await moderation.add_report(transaction, app, text, _whole_number(created_at) or now)


def _whole_number(value: Any) -> int:
    """Return a time or a count from the export, or 0 if it is none. SQLite lets a column hold anything."""
    if fields.is_number(value) and 0 < value < _LATEST_TIME:
        return int(value)
    return 0


def _read_object(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise InvalidApp(f"{path.parent.name}/{path.name} is missing")
    if path.stat().st_size > limit:
        raise InvalidApp(f"{path.parent.name}/{path.name} is larger than {in_mib(limit)}")
    return path.read_bytes()
