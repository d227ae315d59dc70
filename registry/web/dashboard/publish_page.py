"""The publish page. The browser keeps the files, and sends them once for a preview and once to publish."""

import base64
import uuid
from typing import Any

from litestar import Response, Router, get, post

from ...api.http import bodies
from ...api.http.requests import Request
from ...bundle import fields, limits
from ...bundle.errors import AppError
from ...protocol.publish_request import ANONYMOUS
from ...services.accounts import access, own_apps
from ...services.accounts.owners import Owner
from ...services.catalogue.records import Record
from ...services.publishing import drafts
from ...services.publishing.submissions import Wishes, WorkflowAlone
from ...services.search.language import vocabulary
from .. import fragments, sign_in, visitor
from . import creator, form_fields, pages


@get("/")
async def publish_page(request: Request) -> Response[bytes]:
    access.require(request.registry, await sign_in.token_of(request), "publish")
    owner = await creator.signed_in(request)
    form = {"app": request.query_params.get("app", "")}
    return await _page(request, owner, form, is_fresh=True)


@post("/")
async def publish_form(request: Request) -> Response[bytes]:
    registry, owner, is_preview = request.registry, await creator.signed_in(request), "preview" in request.query_params
    form: pages.Form = {}
    try:
        registry.require_writable()
        await creator.admit(request, "manage" if is_preview else "publish")
        async with form_fields.upload(request) as (form, files):
            dropped, examples = files.get("files", []), files.get("examples", [])
            sent = drafts.Sent(owner.key_hash, request.address, dropped, examples, _wishes(form))
            async with bodies.while_connected(request):
                draft = await drafts.prepare(registry, sent)
                checked = [] if is_preview else await drafts.check_examples(registry, draft)
            if is_preview:
                return await _page(request, owner, form | _filled_in(draft, form), preview=_preview(request, draft))
            outcome = await drafts.publish(registry, draft, checked)
    except AppError as error:
        return await _page(request, owner, form, pages.refusal(request, error, form), isinstance(error, WorkflowAlone))
    return pages.show(request, "manage/published.html", outcome=outcome)


async def _page(
    request: Request,
    owner: Owner,
    form: pages.Form,
    refused: pages.Refusal | None = None,
    workflow_alone: bool = False,
    preview: dict[str, Any] | None = None,
    is_fresh: bool = False,
) -> Response[bytes]:
    cards = await own_apps.listed(request.registry, owner)
    own = [card for card in cards if card.status != "removed"]
    published: pages.Form = {}
    if any(card.id == form.get("app") for card in own):
        published = _published_values(await own_apps.record(request.registry, owner, form["app"]))
    if is_fresh:
        start = published or {"creator": _shown_name(cards[0].creator) if cards else ""}
        form = form | _with_ticked_tasks(start) | {f"was:{name}": value for name, value in start.items()}
    # The id of a new app is in the form, so that sending that twice makes one app.
    form = {"new_id": str(uuid.uuid4()), "shows_source": "" if form.get("app") or "new_id" in form else "on"} | form
    values = {"own": own, "limits": limits, "origin": visitor.origin(request), "workflow_alone": workflow_alone}
    values |= {"published": published, "tasks": list(vocabulary.tasks())}
    return pages.show(request, "manage/publish.html", refused, form=form, preview=preview, **values)


def _wishes(form: pages.Form) -> Wishes:
    form = form | {"tasks": _typed_tasks(form)}
    tags = _said(form, "tags")
    tasks = _said(form, "tasks")
    return Wishes(
        app_id=fields.app_id(form.get("app") or form.get("new_id") or str(uuid.uuid4())),
        is_update=bool(form.get("app")),
        name=_said(form, "name"),
        description=_said(form, "description"),
        creator_name=_said(form, "creator"),
        tags=None if tags is None else form_fields.tags(tags),
        tasks=None if tasks is None else tasks.split(),
        license=_said(form, "license"),
        changelog=_said(form, "changelog"),
        nsfw=_ticked(form, "nsfw"),
        hide_workflow=_ticked(form, "hide_workflow"),
        shows_source=bool(form.get("shows_source")),
        replaces_thumbnail=bool(form.get("replaces_thumbnail")),
    )


def _said(form: pages.Form, name: str) -> str | None:
    """A field's text, or None if it was left alone. The page's script names those that were `edited`.

    Without the script, a field is compared with what it started as, which the form has as `was:<name>`.
    """
    text = form.get(name, "").strip()
    if name in form.get("edited", "").split():
        return text
    if "edited" in form:
        return text or None
    return None if text == form.get(f"was:{name}", "").strip() else text


def _ticked(form: pages.Form, name: str) -> bool | None:
    text = _said(form, name)
    return None if text is None else bool(text)


def _published_values(record: Record) -> pages.Form:
    card = record.card
    return {
        "name": card.name,
        "description": card.description,
        "creator": _shown_name(card.creator),
        "tags": ", ".join(card.tags),
        "tasks": " ".join(name for name in vocabulary.tasks() if name in record.row.tasks),
        "license": card.license or "",
        "nsfw": "on" * record.row.nsfw_declared,
        "hide_workflow": "on" * card.hide_workflow,
    }


def _shown_name(creator_name: str) -> str:
    return "" if creator_name == ANONYMOUS else creator_name


def _with_ticked_tasks(values: pages.Form) -> pages.Form:
    return values | {f"task:{name}": "on" for name in values.get("tasks", "").split()}


def _filled_in(draft: drafts.Draft, form: pages.Form) -> pages.Form:
    """What the app would have, for the fields that were left alone."""
    contents = draft.packed.submission.release.contents
    published = _published_values(draft.latest) if draft.latest else {}
    said = form | {"tasks": _typed_tasks(form)}
    kept = {name: value for name, value in published.items() if _said(said, name) is None}
    return _with_ticked_tasks(kept) | {
        "name": contents.name,
        "description": contents.description,
        "hide_workflow": "on" * contents.hide_workflow,
        "creator": _shown_name(draft.packed.submission.extras.creator_name),
    }


def _typed_tasks(form: pages.Form) -> str:
    return " ".join(name for name in vocabulary.tasks() if form.get(f"task:{name}"))


def _preview(request: Request, draft: drafts.Draft) -> dict[str, Any]:
    submission, language = draft.packed.submission, visitor.of(request).language
    derived, picture = submission.release.contents.derived, draft.picture
    return {
        "picture": picture and base64.b64encode(picture.data).decode(),
        "warnings": submission.warnings,
        # Past the cache, which would keep something of the draft.
        "sections": derived and derived.outline and fragments.render_sections(derived.outline, None, language),
        "latest": draft.latest if draft.sent.wishes.is_update else None,
        "lists_again": submission.lists_again,
    }


ROUTER = Router("/publish", route_handlers=[publish_page, publish_form])
