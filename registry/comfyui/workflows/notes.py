"""A workflow's Markdown notes give its app a `title` and a `description`, or both in a `README`, and documents."""

from ...bundle.fields import caseless, distinct, one_line
from ...bundle.graphs.workflow import all_nodes
from ...bundle.jsonio import Json
from .scopes import first_value


def title(workflow: Json | None) -> str:
    """Return the first line of the note "title", or else of "README", without its Markdown."""
    text = note(workflow, "title") or note(workflow, "README")
    first_line = text.partition("\n")[0]
    return first_line.strip("#* \r")


def description(workflow: Json | None) -> str:
    return note(workflow, "description") or note(workflow, "README")


def documents(workflow: Json | None) -> dict[str, str]:
    """Return all notes by title, but for those that are only the app's title or description."""
    notes = _notes_by_title(workflow)
    return {name: text for name, text in notes.items() if name.casefold() not in ("title", "description")}


def note(workflow: Json | None, title: str) -> str:
    """Return the text of the note with this title in any case, or nothing."""
    for name, text in _notes_by_title(workflow).items():
        if caseless(name) == caseless(title):
            return text
    return ""


def _notes_by_title(workflow: Json | None) -> dict[str, str]:
    titles = []
    texts = []
    for node in all_nodes(workflow):
        text = first_value(node)
        if node.get("type") == "MarkdownNote" and isinstance(text, str):
            titles.append(one_line(str(node.get("title") or "Note")))
            texts.append(text.strip())
    return dict(zip(distinct(titles), texts, strict=True))
