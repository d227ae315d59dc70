"""Reads the open reports. Equal reasons are folded into one."""

from typing import get_args

from ...protocol.replies import Reason, Reasons, ReportedApp, Reports
from ...protocol.reports import ReportKind
from ...storage import apps, cards, moderation
from ...storage.engagement import DAY
from ..catalogue.card_json import owned_app
from ..context import Registry
from ..errors import no_such_app

APPS_A_PAGE = 200
REASONS_A_PAGE = 200
_REASONS_IN_QUEUE = 20
CONTACT_DAYS = 30  # after its report is closed, for an answer to be sent or the decision to be undone


async def queue(registry: Registry, cursor: int = 0) -> Reports:
    """Return a page of the reported apps, the gravest first and then the most reported."""
    async with registry.db.snapshot() as snapshot:
        groups = await moderation.open_reports(snapshot, cursor, APPS_A_PAGE + 1, _REASONS_IN_QUEUE)
        card_rows = await cards.owned_among(snapshot, [group.app for group in groups])
    cards_by_number = {row.number: owned_app(row) for row in card_rows}
    reports = [
        ReportedApp(
            app=cards_by_number[group.app],
            count=group.total,
            kinds=_gravest_first(group.kinds),
            reasons=group.reasons,
            reason_count=group.reason_count,
            first_at=group.first_at,
            last_at=group.last_at,
        )
        for group in groups[:APPS_A_PAGE]
        if group.app in cards_by_number  # an app that an import had to leave out has no card
    ]
    next_cursor = None
    if len(groups) > APPS_A_PAGE:
        next_cursor = str(cursor + APPS_A_PAGE)
    return Reports(reports=reports, next_cursor=next_cursor)


async def reasons(registry: Registry, app_id: str, cursor: int = 0) -> Reasons:
    """Return a page of an app's reasons, in the order that they were first given, so that later reports move none."""
    async with registry.db.autocommit() as connection:
        app = await apps.find(connection, app_id)
        if app is None:
            raise no_such_app()
        rows = await moderation.open_reasons(connection, app.number, cursor, REASONS_A_PAGE + 1)
    page = rows[:REASONS_A_PAGE]
    next_cursor = None
    if len(rows) > REASONS_A_PAGE:
        next_cursor = str(page[-1].first_id)
    return Reasons(reasons=[_reason(row) for row in page], next_cursor=next_cursor)


def _reason(row: moderation.OpenReason) -> Reason:
    return Reason(
        reason=row.reason,
        count=row.total,
        kinds=_gravest_first(row.kinds),
        contacts=list(dict.fromkeys(row.contacts)),
        first_at=row.first_at,
        last_at=row.last_at,
    )


def _gravest_first(kinds: list[ReportKind]) -> list[ReportKind]:
    return sorted(kinds, key=get_args(ReportKind).index)


async def forget_contacts(registry: Registry) -> None:
    """Delete the contacts of the reports that were closed long enough ago."""
    async with registry.db.autocommit() as connection:
        await moderation.forget_contacts(connection, registry.now() - CONTACT_DAYS * DAY)


async def whole_queue(registry: Registry) -> list[tuple[ReportedApp, list[Reason]]]:
    """Return every reported app with every reason, for the command line."""
    page = await queue(registry)
    reported_apps = list(page.reports)
    while page.next_cursor:
        page = await queue(registry, int(page.next_cursor))
        reported_apps += page.reports
    return [(reported, await _all_reasons(registry, reported.app.id)) for reported in reported_apps]


async def _all_reasons(registry: Registry, app_id: str) -> list[Reason]:
    page = await reasons(registry, app_id)
    all_reasons = list(page.reasons)
    while page.next_cursor:
        page = await reasons(registry, app_id, int(page.next_cursor))
        all_reasons += page.reasons
    return all_reasons


async def backlog(registry: Registry) -> tuple[int, int]:
    """Return how many reports are open, and for how many seconds the oldest has been."""
    async with registry.db.autocommit() as connection:
        open_reports = await moderation.backlog(connection)
    if not open_reports.oldest_at:
        return open_reports.total, 0
    return open_reports.total, max(0, registry.now() - open_reports.oldest_at)
