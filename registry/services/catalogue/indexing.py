"""Keeps what browsing reads in step with an app's row, its versions and its creator."""

from ...protocol.replies import Status
from ...storage import apps, cards
from ...storage.changes import Change
from ...storage.database.connections import Connection
from ...storage.search import entries, vocabulary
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
    if index and app.detail:
        outputs, needs = derived.outputs_and_needs(app.detail)
        entry = entries.make_entry(
            name=app.name or "",
            description=app.description or "",
            creator=app.creator_name,
            handle=app.handle,
            tags=app.tags,
            outputs=outputs,
            needs=needs,
        )
        await entries.store(transaction, number, entry)
        await vocabulary.learn(transaction, vocabulary.words_of(entry))
    if (status == "live") == (app.status == "live"):
        return []
    return [Change(number, "restore" if status == "live" else "remove")]


def _status(app: apps.Standing) -> Status:
    if app.takedown_reason is not None:
        return "removed"
    if app.ban_reason is not None:
        return "banned"
    return "unpublished" if app.unpublished or app.latest is None else "live"
