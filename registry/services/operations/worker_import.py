"""Takes over a Worker, from its D1 export and a folder of its R2 objects."""

import datetime
import os
from functools import partial
from pathlib import Path
from typing import Any

from ...bundle import fields
from ...bundle.errors import Conflict, InvalidApp
from ...bundle.limits import MAX_BUNDLE_BYTES, MAX_CREATOR_NAME, MAX_REASON, MAX_THUMBNAIL_BYTES
from ...media.thumbnail import make_thumbnail
from ...storage import apps, changes, creators, engagement, moderation, versions, worker_export
from ...storage.database.connections import Connection
from ...storage.errors import SetupError
from ...storage.worker_export import Export, Row
from .. import slugs, store_owner
from ..catalogue import indexes
from ..context import Progress, Registry
from ..errors import Forbidden
from ..moderation import blocklist
from ..publishing import copied_apps
from ..publishing.copied_apps import Outcome
from ..publishing.releases import Blob, Release, add_version, blob_of, save_app, store_blobs, take_turn


async def import_worker(registry: Registry, sql_file: Path, objects: Path, progress: Progress) -> Outcome:
    """One transaction an app, and an app that is here already is passed over, so it can be run again."""
    if not (objects / "bundles").is_dir():
        raise SetupError(f"{objects} has no bundles folder: give the folder that holds bundles/ and thumbs/")
    outcome = Outcome()
    with worker_export.open_export(sql_file) as export:
        rows = worker_export.apps(export)
        for done, row in enumerate(rows):
            progress("Importing apps", done, len(rows))
            try:
                await _import_app(registry, export, row, objects, outcome)
            except (InvalidApp, Conflict) as error:
                outcome.leave_out(row["id"], row["slug"], error)
    return outcome


async def _import_app(registry: Registry, export: Export, row: Row, objects: Path, outcome: Outcome) -> None:
    app_id, slug, now = fields.app_id(row["id"]), copied_apps.checked_slug(row["slug"]), registry.now()
    if not fields.CREATOR_KEY.fullmatch(str(row["creator_id"])):
        raise InvalidApp("its creator_id is not a SHA-256 digest")
    name = fields.line(row["creator_name"], "creator_name", MAX_CREATOR_NAME) or "anonymous"
    version, updated_at = fields.version(row["version"], "its version"), _whole(row["updated_at"]) or now
    await store_owner.require_may_add(registry)
    async with registry.write() as transaction:
        known = await creators.by_key(transaction, row["creator_id"])
        creator_id = known.id if known else row["creator_id"]
        existing = _theirs(await take_turn(transaction, app_id), creator_id)
        if existing and await versions.last_number(transaction, existing.number) >= version:
            return
        # An app whose bundle is refused still keeps its id, slug and stars, for its owner's next publish.
        release, thumbnail = await _read_objects(registry, transaction, row, name, objects, outcome)
        await store_blobs(registry, transaction, thumbnail, release.blob if release else None)
        await creators.enrol(transaction, row["creator_id"], now)
        await creators.lock(transaction, creator_id)
        existing = _theirs(await apps.lock(transaction, app_id), creator_id)
        columns = apps.Columns(
            creator_id=creator_id,
            creator_name=name,
            handle=await slugs.claim_handle(transaction, slug.partition("/")[0], creator_id, name),
            nsfw_declared=bool(row["nsfw"]),
            created_at=_whole(row["created_at"]) or updated_at,
            updated_at=updated_at,
        )
        if row["hidden"]:
            columns["takedown_reason"] = "it was taken down on the previous registry"
        number = await save_app(transaction, existing, app_id, columns, thumbnail)
        await slugs.claim_slug(transaction, number, app_id, slug)
        news = []
        if release:
            copied = release.as_version(version, updated_at)
            news = await add_version(transaction, number, release, copied)
        news += await indexes.refresh(transaction, number, index=True)
        if not existing:
            await _import_history(transaction, export, row, number, now)
        await changes.record(transaction, news, now)
    outcome.versions += bool(release)


def _theirs(app: apps.AppRow | None, creator_id: str) -> apps.AppRow | None:
    if app and app.creator_id != creator_id:
        raise Conflict("its id is taken here, by another creator or by a mirrored app")
    if app and app.erased:
        raise Conflict("it was erased here")
    return app


async def _read_objects(
    registry: Registry, connection: Connection, row: Row, creator_name: str, objects: Path, outcome: Outcome
) -> tuple[Release | None, Blob | None]:
    listed = {key: row[key] for key in ("name", "description")} | {"hideWorkflow": bool(row["hide_workflow"])}
    listed |= {key: row[key] for key in ("pricing_json", "hosted_only") if row[key]}
    try:
        raw = _read(objects / "bundles" / f"{row['id']}.json", MAX_BUNDLE_BYTES)
        release = await registry.offload(partial(copied_apps.worker_release, row["id"], creator_name, listed), raw)
        await blocklist.refuse_blocked(connection, release.needs)
    except (InvalidApp, Forbidden) as error:
        outcome.leave_out(row["id"], row["slug"], error)
        return None, None
    picture = objects / "thumbs" / f"{row['id']}.png"
    if not picture.exists():
        return release, None
    try:
        return release, blob_of(await registry.offload(make_thumbnail, _read(picture, MAX_THUMBNAIL_BYTES)))
    except InvalidApp as error:
        outcome.leave_out(row["id"], row["slug"], f"only its thumbnail: {error}")
        return release, None


async def _import_history(transaction: Connection, export: Export, row: Row, number: int, now: int) -> None:
    try:
        stars = {bytes.fromhex(key): _whole(at) for key, at in worker_export.rows_of(export, "stars", row["id"])}
        runs = {
            ((datetime.date.fromisoformat(day) - datetime.date(1970, 1, 1)).days, bytes.fromhex(marker))
            for marker, day in worker_export.rows_of(export, "run_marks", row["id"])
        }
    except (TypeError, ValueError):
        raise InvalidApp(
            "one of its stars or run marks has a key that is no digest, or a day that is no date"
        ) from None
    # The Worker's totals can be ahead of its rows, and the totals are what people have seen.
    stars |= {os.urandom(32): 0 for _ in range(_whole(row["star_count"]) - len(stars))}
    await engagement.import_events(transaction, number, stars, runs, max(0, _whole(row["run_count"]) - len(runs)), now)
    for reason, created_at in worker_export.rows_of(export, "reports", row["id"]):
        text = fields.text(str(reason or ""), "reason", MAX_REASON)
        await moderation.add_report(transaction, number, text, _whole(created_at) or now)


def _whole(value: Any) -> int:
    return int(value) if fields.is_number(value) and 0 < value < 2**40 else 0


def _read(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise InvalidApp(f"{path.parent.name}/{path.name} is missing")
    if path.stat().st_size > limit:
        raise InvalidApp(f"{path.parent.name}/{path.name} is larger than {limit >> 20} MiB")
    return path.read_bytes()
