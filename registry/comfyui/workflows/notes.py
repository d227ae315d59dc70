"""A workflow's Markdown notes: `title`, `description` or `README`, and the rest as its documents."""

from ...bundle.fields import caseless, distinct, one_line
from ...bundle.graphs.workflow import all_nodes
from ...bundle.jsonio import Json
from .scopes import at


def _notes(workflow: Json | None) -> dict[str, str]:
    found = [
        (one_line(str(node.get("title") or "Note")), text.strip())
        for node in all_nodes(workflow)
        if node.get("type") == "MarkdownNote" and isinstance(text := at(node.get("widgets_values"), 0), str)
    ]
    return dict(zip(distinct(title for title, _ in found), (text for _, text in found), strict=True))


def note(workflow: Json | None, title: str) -> str:
    return next((text for name, text in _notes(workflow).items() if caseless(name) == caseless(title)), "")


def title(workflow: Json | None) -> str:
    return (note(workflow, "title") or note(workflow, "README")).partition("\n")[0].strip("#* \r")


def description(workflow: Json | None) -> str:
    return note(workflow, "description") or note(workflow, "README")


def documents(workflow: Json | None) -> dict[str, str]:
    return {name: text for name, text in _notes(workflow).items() if name.casefold() not in ("title", "description")}
