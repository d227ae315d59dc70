"""Shows an app's reach, and asks the user's consent to it."""

from collections.abc import Awaitable, Callable

import click

from ..bundle.fields import one_line
from ..bundle.model import CheckedApp
from ..bundle.reach.findings import describe, verdict
from ..local import ConsentNeeded, LocalApp
from ..local.store import consent
from . import output

# A run that draws its values anew may find something else the next time.
_MOST_QUESTIONS = 3

allow_option = click.option(
    "--allow-reach", is_flag=True, help="Allow what is shown of its reach beyond ComfyUI's folders. --yes never does."
)


def show(content: CheckedApp, stderr: bool = False) -> None:
    """Print what is known of an app's reach, with every value."""
    output.say(verdict(content.prompt, content.reach), "yellow" if content.reach else "", stderr)
    _show_lines([describe(finding, content.prompt) for finding in content.reach], stderr)


def ask(needed: ConsentNeeded, allow_reach: bool) -> set[str]:
    """Show the findings, and return their identities if the user allows them. Otherwise stop the command."""
    show_needed(needed.lines)
    if not allow_reach:
        if not output.can_ask():
            raise needed
        output.confirm("Allow this?")
    return consent.identities_of(needed.reach)


def show_needed(lines: list[str], subject: str = "It") -> None:
    output.say(f"{subject} needs your consent to do this:", "bold yellow", stderr=True)
    _show_lines(lines, stderr=True)


def allows(names: list[str], allow_reach: bool) -> bool:
    """Ask once about several apps whose findings were shown. A no does not stop the command."""
    if allow_reach or not names:
        return True
    if not output.can_ask():
        return False
    return click.confirm(one_line(f"Allow the reach of {', '.join(names)}?"), err=True)


async def run_with_consent(app: LocalApp, allow_reach: bool, run: Callable[[], Awaitable[None]]) -> None:
    """Call `run`, and again once the user has allowed what stopped it."""
    for _ in range(_MOST_QUESTIONS):
        try:
            return await run()
        except ConsentNeeded as needed:
            consent.allow(app, ask(needed, allow_reach))
    return await run()


def _show_lines(lines: list[str], stderr: bool) -> None:
    for line in lines:
        output.say(f"  {line}", "yellow", stderr)
