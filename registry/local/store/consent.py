"""Decides what of an app's reach still needs the user's consent, and who may give it."""

from collections.abc import Collection, Iterable
from contextvars import ContextVar
from pathlib import Path

from ...bundle.errors import AppError, Conflict
from ...bundle.fields import excerpt
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.reach.findings import Reach, added_reach, describe
from ...client.permission import caller_is_user, require_user
from . import consent_records
from .folder import LocalApp, is_from_registry

_FINDINGS_IN_A_SENTENCE = 3

# An agent may hold the user's code, and still cannot speak for them.
caller_is_agent = ContextVar("caller_is_agent", default=False)


class ConsentNeeded(Conflict):
    """An app would reach beyond ComfyUI's own folders in a way that its user has not allowed.

    `reach` has the findings, and `lines` says each in words, with its whole value.
    """

    def __init__(self, name: str, reach: list[Reach], prompt: Json) -> None:
        self.name = name
        self.reach = reach
        self.lines = [describe(finding, prompt) for finding in reach]
        super().__init__(
            f'"{excerpt(name)}" reaches beyond ComfyUI\'s own folders ({summary(self.lines)}), which only its user '
            "can allow: in the App Shelf tab, or with --allow-reach in a terminal"
        )


def summary(lines: list[str]) -> str:
    """Return the first few findings, short enough for an error."""
    shown = [excerpt(line, 300) for line in lines[:_FINDINGS_IN_A_SENTENCE]]
    if len(lines) > len(shown):
        shown.append(f"and {len(lines) - len(shown)} more")
    return "; ".join(shown)


def identities_of(reach: Iterable[Reach]) -> set[str]:
    return {finding.identity for finding in reach}


def require_user_in_person() -> None:
    """Raise for an agent, and for an HTTP caller who has not shown the machine's code."""
    if caller_is_agent.get():
        raise AppError("an agent cannot allow that: only this machine's user can")
    require_user()


def allow(app: LocalApp, identities: Collection[str]) -> None:
    """Allow an app the findings that its user was shown, by their identities."""
    require_user_in_person()
    consent_records.add(app.path, identities)


def not_allowed(app: LocalApp, reach: list[Reach]) -> list[Reach]:
    """Return the findings for which the app has no consent."""
    if not reach:
        return []
    allowed = consent_records.allowed_in(app.path)
    return [finding for finding in reach if finding.identity not in allowed]


def is_made_here(app: LocalApp, prompt: Json) -> bool:
    return not is_from_registry(app) and consent_records.was_made_here(prompt)


def pending(app: LocalApp, content: CheckedApp) -> list[Reach]:
    """Return what a stored app would ask about, if it ran with its defaults."""
    if content.reach and is_made_here(app, content.prompt):
        return []
    return not_allowed(app, content.reach)


def pending_for_install(folder: Path, content: CheckedApp) -> list[Reach]:
    """Return what to ask about before `content` is installed in a folder, over whatever version is there."""
    allowed = consent_records.allowed_in(folder) if folder.exists() else set()
    return [finding for finding in content.reach if finding.identity not in allowed]


def require_consent(content: CheckedApp, reach: list[Reach], allowed: bool | Collection[str]) -> None:
    """Raise unless the user has `allowed` these findings: all of them, or those with these identities."""
    if not reach:
        return
    if isinstance(allowed, bool):
        is_allowed = allowed
    else:
        is_allowed = identities_of(reach).issubset(allowed)
    if not is_allowed:
        raise ConsentNeeded(content.manifest.name, reach, content.prompt)
    require_user_in_person()


def note_made_here(folder: Path, made: CheckedApp, earlier: CheckedApp | None = None) -> None:
    """Record that the user is making this app for a folder, so that it never asks. Call it before storing the app.

    Whoever has not shown that they are the user can make only an app that adds no reach to the `earlier` one.
    """
    if not made.reach:
        return
    if added_reach(earlier.reach if earlier else [], made.reach):
        require_user_in_person()
    if caller_is_user.get():
        consent_records.note_made_here(made.prompt)
        consent_records.add(folder, identities_of(made.reach))


def note_edit(app: LocalApp, old: CheckedApp, new: CheckedApp, typed: Collection[object]) -> None:
    """Record the user's edit of a stored app. It allows the values that they `typed`, and nothing that was pending."""
    if not pending(app, old):
        note_made_here(app.path, new, old)
        return
    typed_reach = [finding for finding in added_reach(old.reach, new.reach) if finding.value and finding.value in typed]
    if typed_reach:
        allow(app, identities_of(typed_reach))
