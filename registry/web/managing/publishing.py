"""The publish page. The browser keeps the files, and sends them once for a preview and once to publish."""

import base64
import uuid
from typing import Any

from litestar import Response, Router, get, post

from ...api.http import bodies
from ...api.http.requests import Request
from ...bundle import fields, limits
from ...bundle.errors import AppError
from ...services.accounts import access, own_apps
from ...services.accounts.owners import Owner
from ...services.publishing import drafts
from ...services.publishing.submissions import Wishes, WorkflowAlone
from .. import fragments, sign_in, visitor
from . import creator, pages, reading


@get("/")
async def publish_page(request: Request) -> Response[bytes]:
    access.require(request.registry, await sign_in.token_of(request), "publish")
    return await _page(request, await creator.signed_in(request), {"app": request.query_params.get("app", "")})


@post("/")
async def publish_form(request: Request) -> Response[bytes]:
    registry, owner, is_preview = request.registry, await creator.signed_in(request), "preview" in request.query_params
    form: pages.Form = {}
    try:
        registry.require_writable()
        await creator.admit(request, "manage" if is_preview else "publish")
        async with reading.upload(request) as (form, files):
            dropped, examples = files.get("files", []), files.get("examples", [])
            sent = drafts.Sent(owner.key_hash, request.address, dropped, examples, _wishes(form))
            async with bodies.while_connected(request):
                draft = await drafts.prepare(registry, sent)
                checked = [] if is_preview else await drafts.check_examples(registry, draft)
            if is_preview:
                return await _page(request, owner, form | _filled_in(draft), preview=_preview(request, draft))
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
) -> Response[bytes]:
    own = [card for card in await own_apps.listed(request.registry, owner) if card.status != "removed"]
    # The id of a new app is in the form, so that sending that twice makes one app.
    form = {"new_id": str(uuid.uuid4()), "shows_source": "" if form.get("app") or "new_id" in form else "on"} | form
    values = {"own": own, "limits": limits, "origin": visitor.origin(request), "workflow_alone": workflow_alone}
    return pages.show(request, "manage/publish.html", refused, form=form, preview=preview, **values)


def _wishes(form: pages.Form) -> Wishes:
    """An empty field is unsaid, unless the page's script names it as `edited`."""
    edited = form.get("edited", "").split()

    def said(name: str) -> str | None:
        return text if (text := form.get(name, "").strip()) or name in edited else None

    def ticked(name: str) -> bool | None:
        return None if (text := said(name)) is None else bool(text)

    return Wishes(
        app_id=fields.app_id(form.get("app") or form.get("new_id") or str(uuid.uuid4())),
        is_update=bool(form.get("app")),
        name=said("name"),
        description=said("description"),
        creator_name=said("creator"),
        tags=None if (tags := said("tags")) is None else reading.tags(tags),
        license=said("license"),
        changelog=said("changelog"),
        nsfw=ticked("nsfw"),
        hide_workflow=ticked("hide_workflow"),
        shows_source=bool(form.get("shows_source")),
    )


def _filled_in(draft: drafts.Draft) -> pages.Form:
    """What the app would have, for the fields that were left alone."""
    contents, extras = draft.packed.submission.release.contents, draft.packed.submission.extras
    form = {"name": contents.name, "description": contents.description, "hide_workflow": "on" * contents.hide_workflow}
    form |= {"creator": "" if extras.creator_name == "anonymous" else extras.creator_name}
    if latest := draft.latest:
        form |= {"tags": ", ".join(latest.card.tags)} if extras.tags is None else {}
        form |= {"license": latest.card.license or ""} if extras.license is None else {}
        form |= {"nsfw": "on" * latest.row.nsfw_declared} if extras.nsfw is None else {}
    return form


def _preview(request: Request, draft: drafts.Draft) -> dict[str, Any]:
    submission, language = draft.packed.submission, visitor.of(request).language
    derived, picture = submission.release.contents.derived, submission.thumbnail
    return {
        "picture": picture and base64.b64encode(picture.data).decode(),
        "warnings": submission.warnings,
        # Past the cache, which would keep something of the draft.
        "sections": derived and derived.outline and fragments.render_sections(derived.outline, None, language),
        "latest": draft.latest,
    }


ROUTER = Router("/publish", route_handlers=[publish_page, publish_form])
