"""This module keeps what browsing reads in step with an app's row, its versions and its creator."""

from ...bundle.dependencies.requirements import Needs
from ...protocol.app_info import Status
from ...storage import apps, cards, claims, versions
from ...storage.changes import FeedEntry
from ...storage.database.connections import Connection
from ...storage.search import entries
from ..search.language import app_terms
from . import derived


async def refresh(transaction: Connection, number: int, index: bool = False) -> list[FeedEntry]:
    """Bring an app's status, rank, card and claims up to date after any change, and with `index` its search rows.

    Return the removal or restoration that followed, if one did, for the feed.
    """
    app = await apps.standing(transaction, number)
    status = _status(app)
    is_live = status == "live"
    await apps.change(transaction, number, status=status, version=app.latest or app.version)
    await apps.set_rank(transaction, number, listed=is_live, nsfw=app.nsfw, created_at=app.created_at)
    await cards.store(transaction, number)
    await claims.set_standing(transaction, number, app.latest if is_live else None)
    if index:
        await _index_for_search(transaction, number, app)
    was_live = app.status == "live"
    if is_live == was_live:
        return []
    return [FeedEntry(number, "restore" if is_live else "remove")]


async def _index_for_search(transaction: Connection, number: int, app: apps.AppStanding) -> None:
    folded = _search_text(app)
    if folded is None:
        return
    meaning = app_terms.Meaning(app.derived_tasks or [], app.wish_terms or [])
    tasks = app.tasks or meaning.tasks
    entry = entries.with_labels(
        folded, app.creator_name, app.handle, app.tags, tasks, app.download_size, app.reach, app.featured
    )
    terms = app_terms.of_app(meaning, app.tasks, [app.creator_name, *app.tags])
    await entries.store(transaction, number, entry, terms)


def _search_text(app: apps.AppStanding) -> entries.Folded | None:
    if app.search_text:
        return entries.Folded.from_text(app.search_text)
    if not app.detail_start:
        return None
    # It waits to be derived again. If its needs are many, they wait too, for that to fold them in a worker.
    name = app.name or ""
    description = app.description or ""
    if len(app.detail_start) == apps.DETAIL_START_CHARS:
        return entries.fold_version(name, description, [], Needs([], [], []))
    return derived.search_text(name, description, versions.read_detail(app.detail_start))


def _status(app: apps.AppStanding) -> Status:
    if app.takedown_reason is not None:
        return "removed"
    if app.ban_reason is not None:
        return "banned"
    if app.unpublished or app.latest is None:
        return "unpublished"
    if app.held:
        return "held"
    return "live"
