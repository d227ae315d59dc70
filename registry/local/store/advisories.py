"""Asks each app's own registry what it has against it, and stops a harmful app unless its user overrides that.

A run reads only the last answer, so it never waits for a registry and never fails without one.
"""

import asyncio
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...bundle.errors import AppError, Conflict
from ...client.client import other_registry
from ...client.config import write_config
from .advisory_records import Answer, answer_file, is_blocked, last_known, read_answer
from .folder import LocalApp

_FRESH_SECONDS = 24 * 3600
_RETRY_SECONDS = 3600
_ANSWER_SECONDS = 10

_last_tries: dict[Path, float] = {}  # of this process, by the file of the answer


class HarmfulApp(Conflict):
    """An app's registry has marked it as harmful, and its user has not overridden that."""


def require_runnable(app: LocalApp) -> list[str]:
    """Raise for a harmful app, and return the warning of any other advisory. An old answer is renewed meanwhile."""
    refresh_in_background([app])
    advisory = last_known(app)
    if advisory is None:
        return []
    sentence = advisory.sentence(app.name)
    if is_blocked(app, advisory):
        raise HarmfulApp(
            f"{sentence.rstrip('.')}; it does not run unless its user overrides that, in the App Shelf tab or with "
            f"`comfy-apps audit --run-anyway {app.id}`"
        )
    return [sentence]


async def refresh(apps: Sequence[LocalApp], seconds: float = _ANSWER_SECONDS) -> dict[str, str]:
    """Ask each registry about the apps that came from it. Return why any did not answer, by its address."""
    return await _ask_registries(_by_answer_file(apps), seconds)


def refresh_in_background(apps: Sequence[LocalApp]) -> None:
    """Start to renew the answers that are older than a day. Nothing waits for it, not even the end of the process."""
    now = time.time()
    due = {}
    for file, app in _by_answer_file(apps).items():
        is_fresh = 0 <= now - read_answer(app).asked_at < _FRESH_SECONDS
        was_just_tried = now - _last_tries.get(file, 0) < _RETRY_SECONDS
        if not is_fresh and not was_just_tried:
            _last_tries[file] = now
            due[file] = app
    if due:
        threading.Thread(target=_ask_quietly, args=[due], daemon=True).start()


def _ask_quietly(apps: dict[Path, LocalApp]) -> None:
    with suppress(RuntimeError):  # the process is ending
        asyncio.run(_ask_registries(apps, _ANSWER_SECONDS))


async def _ask_registries(apps: dict[Path, LocalApp], seconds: float) -> dict[str, str]:
    by_registry: dict[str, dict[Path, LocalApp]] = {}
    for file, app in apps.items():
        by_registry.setdefault(str(app.registry), {})[file] = app
    failures = await asyncio.gather(*(_ask(registry, own, seconds) for registry, own in by_registry.items()))
    return {registry: failure for registry, failure in zip(by_registry, failures, strict=True) if failure}


async def _ask(registry: str, apps: dict[Path, LocalApp], seconds: float) -> str | None:
    """Store a registry's answers about its apps. If it gives none, the last ones stay, and the reason is returned."""
    pairs = {file: (app.id, app.version or 0) for file, app in apps.items()}
    try:
        async with asyncio.timeout(seconds), other_registry(registry) as client:
            advisories = await client.advisories(pairs.values())
        by_pair = {(advisory.id, advisory.version): advisory for advisory in advisories or ()}
        for file, pair in pairs.items():
            answer = Answer(asked_at=time.time(), advisory=by_pair.get(pair))
            await asyncio.to_thread(write_config, file, answer.model_dump_json().encode())
    except TimeoutError:
        return "it did not answer in time"
    except (AppError, OSError) as error:
        return str(error)
    if advisories is None:
        return "it gives no advisories"
    return None


def _by_answer_file(apps: Sequence[LocalApp]) -> dict[Path, LocalApp]:
    return {answer_file(app): app for app in apps if app.registry and app.version}
