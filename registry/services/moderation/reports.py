"""Reading the open reports. Equal reasons are folded into one."""

from ...protocol.replies import Reason, Reasons, ReportedApp, Reports
from ...storage import apps, cards, moderation
from ..catalogue.card_json import owned_app
from ..context import Registry
from ..errors import no_such_app

APPS_A_PAGE, REASONS_A_PAGE, _REASONS_IN_QUEUE = 200, 200, 20


async def queue(registry: Registry, cursor: int = 0) -> Reports:
    async with registry.db.snapshot() as snapshot:
        groups = await moderation.open_reports(snapshot, cursor, APPS_A_PAGE + 1, _REASONS_IN_QUEUE)
        found = await cards.owned_among(snapshot, [group.app for group in groups])
    by_number = {row.number: owned_app(row) for row in found}
    reports = [
        ReportedApp(
            app=by_number[group.app],
            count=group.total,
            reasons=group.reasons,
            reason_count=group.reason_count,
            first_at=group.first_at,
            last_at=group.last_at,
        )
        for group in groups[:APPS_A_PAGE]
        if group.app in by_number  # not one that an import had to leave out
    ]
    return Reports(reports=reports, next_cursor=str(cursor + APPS_A_PAGE) if len(groups) > APPS_A_PAGE else None)


async def reasons(registry: Registry, app_id: str, cursor: int = 0) -> Reasons:
    """In the order that they were first given, so that later reports move none."""
    async with registry.db.autocommit() as connection:
        if (app := await apps.find(connection, app_id)) is None:
            raise no_such_app()
        found = await moderation.open_reasons(connection, app.number, cursor, REASONS_A_PAGE + 1)
    page = [
        Reason(reason=row.reason, count=row.total, first_at=row.first_at, last_at=row.last_at)
        for row in found[:REASONS_A_PAGE]
    ]
    return Reasons(reasons=page, next_cursor=str(found[-2].first_id) if len(found) > REASONS_A_PAGE else None)


async def whole_queue(registry: Registry) -> list[tuple[ReportedApp, list[Reason]]]:
    """Every reported app with every reason, for the command line."""
    reported = (page := await queue(registry)).reports
    while page.next_cursor:
        reported += (page := await queue(registry, int(page.next_cursor))).reports
    return [(group, await _all_reasons(registry, group.app.id)) for group in reported]


async def _all_reasons(registry: Registry, app_id: str) -> list[Reason]:
    given = (page := await reasons(registry, app_id)).reasons
    while page.next_cursor:
        given += (page := await reasons(registry, app_id, int(page.next_cursor))).reasons
    return given


async def backlog(registry: Registry) -> tuple[int, int]:
    """How many reports are open, and for how many seconds the oldest has been."""
    async with registry.db.autocommit() as connection:
        found = await moderation.backlog(connection)
    return found.total, max(0, registry.now() - found.oldest_at) if found.oldest_at else 0
