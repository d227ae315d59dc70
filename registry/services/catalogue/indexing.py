"""Keeps what browsing reads in step with an app's row, its versions and its creator."""

import json

from ...storage import apps, cards
from ...storage.changes import Change
from ...storage.database.connections import Connection, Record
from ...storage.search import entries, vocabulary
from .replies import Status


async def refresh(transaction: Connection, number: int, index: bool = False) -> list[Change]:
    """Call after any change to an app, with `index` if its text may differ.

    Returns the removal or restoration that followed, if one did, for the feed.
    """
    app = await apps.standing(transaction, number)
    status = _status(app)
    await apps.change(transaction, number, status=status, version=app.latest or app.version)
    nsfw = app.nsfw_declared or app.nsfw_marked
    await apps.set_rank(transaction, number, listed=status == "live", nsfw=nsfw, created_at=app.created_at)
    await cards.store(transaction, number)
    if index and app.latest:
        detail = json.loads(app.detail)
        entry = entries.make_entry(
            name=app.name,
            description=app.description,
            creator=app.creator_name,
            handle=app.handle,
            tags=app.tags,
            outputs=[output["kind"] for output in detail["outputs"]],
            needs=detail["requirements"],
        )
        await entries.store(transaction, number, entry)
        await vocabulary.learn(transaction, vocabulary.words_of(entry))
    if (status == "live") == (app.status == "live"):
        return []
    return [(number, "restore" if status == "live" else "remove", None)]


def _status(app: Record) -> Status:
    if app.takedown_reason is not None:
        return "removed"
    if app.ban_reason is not None:
        return "banned"
    return "unpublished" if app.unpublished or app.latest is None else "live"
