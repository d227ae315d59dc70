"""Keeps what browsing reads in step with an app's row, its versions and its creator."""

import json

from ...bundle.dependencies.requirements import Needs
from ...protocol.replies import Status
from ...storage import apps, cards, claims
from ...storage.changes import Change
from ...storage.database.connections import Connection
from ...storage.search import entries, wish_terms
from ..search.language import app_terms
from . import derived


async def refresh(transaction: Connection, number: int, index: bool = False) -> list[Change]:
    """Call after any change to an app, with `index` if its text may differ.

    Returns the removal or restoration that followed, if one did, for the feed.
    """
    app = await apps.standing(transaction, number)
    status = _status(app)
    await apps.change(transaction, number, status=status, version=app.latest or app.version)
    await apps.set_rank(transaction, number, listed=status == "live", nsfw=app.nsfw, created_at=app.created_at)
    await cards.store(transaction, number)
    await claims.set_standing(transaction, number, app.latest if status == "live" else None)
    if index and (folded := _search_text(app)):
        meant = app_terms.Meaning(app.derived_tasks or [], app.wish_terms or [])
        tasks, labels = app.tasks or meant.tasks, [app.creator_name, *app.tags]
        entry = entries.with_labels(folded, app.creator_name, app.handle, app.tags, tasks, app.download_size)
        await entries.store(transaction, number, entry)
        await wish_terms.store(transaction, number, tasks, app_terms.of_app(meant, app.tasks, labels))
    if (status == "live") == (app.status == "live"):
        return []
    return [Change(number, "restore" if status == "live" else "remove")]


def _search_text(app: apps.Standing) -> entries.Folded | None:
    if app.search_text:
        return entries.Folded.from_text(app.search_text)
    if not app.detail_start:
        return None
    # It waits to be derived again. If its needs are many, they wait too, for that to fold them in a helper.
    name, description = app.name or "", app.description or ""
    if len(app.detail_start) == apps.DETAIL_START_CHARS:
        return entries.fold_version(name, description, [], Needs([], [], []))
    return derived.search_text(name, description, json.loads(app.detail_start))


def _status(app: apps.Standing) -> Status:
    if app.takedown_reason is not None:
        return "removed"
    if app.ban_reason is not None:
        return "banned"
    return "unpublished" if app.unpublished or app.latest is None else "live"
