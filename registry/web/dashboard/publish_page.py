"""This is the publish page. The browser keeps the files, and sends them once for a preview and once to publish."""

import base64
import uuid
from typing import Any

from litestar import Response, Router, get, post

from ...api.http import bodies
from ...api.http.requests import Request
from ...bundle import fields, limits
from ...bundle.errors import AppError
from ...protocol.publish_options import PublishOptions
from ...protocol.publish_request import ANONYMOUS
from ...services.accounts import access, own_apps
from ...services.accounts.owners import Owner
from ...services.catalogue.records import AppRecord
from ...services.publishing import credit, drafts
from ...services.publishing.submissions import WorkflowAlone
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
    registry = request.registry
    owner = await creator.signed_in(request)
    is_preview = "preview" in request.query_params
    form: pages.Form = {}
    try:
        registry.require_writable()
        await creator.admit(request, "manage" if is_preview else "publish")
        async with form_fields.upload(request) as (form, files):
            sent = _browser_form(request, owner, form, files)
            async with bodies.while_connected(request):
                draft = await drafts.prepare(registry, sent)
                checked = [] if is_preview else await drafts.check_examples(registry, draft)
            if is_preview:
                preview = await _preview(request, draft)
                return await _page(request, owner, form | _filled_in(draft, form), preview=preview)
            outcome = await drafts.publish(registry, draft, checked)
    except AppError as error:
        refused = pages.refusal(request, error, form)
        return await _page(request, owner, form, refused, workflow_alone=isinstance(error, WorkflowAlone))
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
    updatable = [card for card in cards if card.status != "removed"]
    published: pages.Form = {}
    if any(card.id == form.get("app") for card in updatable):
        published = _published_values(await own_apps.record(request.registry, owner, form["app"]))
    if is_fresh:
        last_name = _shown_name(cards[0].creator) if cards else ""
        form = form | _starting_fields(published or {"creator": last_name})
    starts_a_new_app = not form.get("app") and "new_id" not in form
    # The id of a new app is in the form, so that sending that twice makes one app.
    defaults = {"new_id": str(uuid.uuid4()), "shows_source": _checkbox(starts_a_new_app)}
    return pages.show(
        request,
        "manage/publish.html",
        refused,
        form=defaults | form,
        preview=preview,
        own=updatable,
        published=published,
        tasks=list(vocabulary.tasks()),
        workflow_alone=workflow_alone,
        limits=limits,
        origin=visitor.origin(request),
    )


def _starting_fields(values: pages.Form) -> pages.Form:
    """Return a fresh form's fields, each with a copy as `was:<name>` by which a change is noticed."""
    copies = {f"was:{name}": value for name, value in values.items()}
    return _with_ticked_tasks(values) | copies


def _checkbox(is_ticked: bool) -> str:
    return "on" if is_ticked else ""


def _browser_form(request: Request, owner: Owner, form: pages.Form, files: form_fields.Files) -> drafts.BrowserForm:
    return drafts.BrowserForm(
        key_hash=owner.key_hash,
        address=request.address,
        app_id=fields.app_id(form.get("app") or form.get("new_id") or str(uuid.uuid4())),
        is_update=bool(form.get("app")),
        options=_publish_options(form),
        files=files.get("files", []),
        examples=files.get("examples", []),
        shows_source=bool(form.get("shows_source")),
        replaces_thumbnail=bool(form.get("replaces_thumbnail")),
    )


def _publish_options(form: pages.Form) -> PublishOptions:
    form = form | {"tasks": _typed_tasks(form)}
    tags = _edited_text(form, "tags")
    tasks = _edited_text(form, "tasks")
    return PublishOptions(
        name=_edited_text(form, "name"),
        description=_edited_text(form, "description"),
        creator_name=_edited_text(form, "creator"),
        tags=None if tags is None else form_fields.tags(tags),
        tasks=None if tasks is None else tasks.split(),
        license=_edited_text(form, "license"),
        changelog=_edited_text(form, "changelog"),
        nsfw=_edited_checkbox(form, "nsfw"),
        hide_workflow=_edited_checkbox(form, "hide_workflow"),
    )


def _edited_text(form: pages.Form, name: str) -> str | None:
    """Return a field's text, or None if it was left alone. The page's script names those that were `edited`.

    Without the script, a field is compared with what it started as, which the form has as `was:<name>`.
    """
    text = form.get(name, "").strip()
    if name in form.get("edited", "").split():
        return text
    if "edited" in form:
        return text or None
    if text == form.get(f"was:{name}", "").strip():
        return None
    return text


def _edited_checkbox(form: pages.Form, name: str) -> bool | None:
    text = _edited_text(form, name)
    return None if text is None else bool(text)


def _published_values(record: AppRecord) -> pages.Form:
    card = record.card
    return {
        "name": card.name,
        "description": card.description,
        "creator": _shown_name(card.creator),
        "tags": ", ".join(card.tags),
        "tasks": " ".join(name for name in vocabulary.tasks() if name in record.row.tasks),
        "license": card.license or "",
        "nsfw": _checkbox(record.row.nsfw_declared),
        "hide_workflow": _checkbox(card.hide_workflow),
    }


def _shown_name(creator_name: str) -> str:
    return "" if creator_name == ANONYMOUS else creator_name


def _with_ticked_tasks(values: pages.Form) -> pages.Form:
    return values | {f"task:{name}": "on" for name in values.get("tasks", "").split()}


def _filled_in(draft: drafts.BrowserDraft, form: pages.Form) -> pages.Form:
    """Return what the app would have, for the fields that were left alone."""
    contents = draft.submission.release.contents
    published = _published_values(draft.latest) if draft.latest else {}
    typed = form | {"tasks": _typed_tasks(form)}
    kept = {name: value for name, value in published.items() if _edited_text(typed, name) is None}
    return _with_ticked_tasks(kept) | {
        "name": contents.name,
        "description": contents.description,
        "hide_workflow": _checkbox(contents.hide_workflow),
        "creator": _shown_name(draft.submission.listing.creator_name),
    }


def _typed_tasks(form: pages.Form) -> str:
    return " ".join(name for name in vocabulary.tasks() if form.get(f"task:{name}"))


async def _preview(request: Request, draft: drafts.BrowserDraft) -> dict[str, Any]:
    submission = draft.submission
    derived = submission.release.contents.derived
    sections = None
    if derived and derived.outline:  # past the cache, which would keep something of the draft
        sections = fragments.render_sections(derived.outline, None, visitor.of(request).language)
    return {
        "picture": base64.b64encode(draft.picture.data).decode() if draft.picture else None,
        "warnings": submission.warnings,
        "sections": sections,
        "credit": submission.release.based_on,
        "original": await credit.listed_original(request.registry, submission.release),
        "latest": draft.latest if draft.form.is_update else None,
        "lists_again": submission.lists_again,
    }


ROUTER = Router("/publish", route_handlers=[publish_page, publish_form])
