"""Publishes each app of a collection as `publish` would. One that fails stops nothing."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Literal

from ...bundle.errors import AppError, InvalidApp
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_EXAMPLES, MAX_TAGS
from ...client import RegistryClient, RegistryError, identity
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...protocol.examples import arrangement_of
from ...protocol.publish_options import PublishOptions
from ..packing.pack import make_draft
from ..packing.sources import NoWorkflow
from ..publishing import example_files
from ..publishing.publish import Publication, Publisher, publish_draft
from ..store.folder import MANIFEST
from .app_ids import Matcher, open_matcher
from .layout import Member


@dataclass(frozen=True)
class MemberOutcome:
    path: str
    state: Literal["published", "updated", "unchanged", "skipped", "failed"]
    reason: str | None = None
    id: str | None = None
    slug: str | None = None
    version: int | None = None
    warnings: list[str] = field(default_factory=list)


async def publish_all(
    client: RegistryClient,
    folder: Path,
    members: list[Member],
    chosen_ids: Mapping[str, str],
    options: PublishOptions,
    object_info: Json | None,
    comfyui: ComfyUI,
) -> AsyncIterator[MemberOutcome]:
    """Publish each member with the `options` that all share, and yield its outcome.

    `chosen_ids` has, by path, the app that the user says a file is, or "new". `comfyui` is asked for definitions and
    pins only if no `object_info` is given.
    """
    key = await asyncio.to_thread(identity.creator_key, client.url)
    matcher = await open_matcher(client, key, folder, [member.path for member in members], chosen_ids)
    publisher = Publisher(client, key, object_info)
    if object_info is None:
        with suppress(ComfyUIError):  # only a workflow without its prompt needs it, and that will say so
            publisher = Publisher(client, key, await comfyui.object_info(), comfyui)
    for member in members:
        try:
            outcome = await _publish_member(publisher, matcher, member, options)
        except NoWorkflow as error:
            outcome = MemberOutcome(member.path, "failed" if member.template else "skipped", str(error))
        except (AppError, OSError) as error:
            outcome = MemberOutcome(member.path, "failed", str(error))
        yield outcome


async def _publish_member(
    publisher: Publisher, matcher: Matcher, member: Member, shared: PublishOptions
) -> MemberOutcome:
    if not member.sources:
        raise InvalidApp("the index names it, but its file is not there")
    draft, _ = await make_draft(member.sources, _options_of(member, shared), publisher.object_info, None)
    published, draft = await matcher.match(member.path, draft)
    if published and not published.is_on_offer:
        card = published.card
        return MemberOutcome(member.path, "skipped", f"{card.slug} is {card.status}, and stays so", card.id, card.slug)
    if published is None and "nsfw" not in draft.origin.manifest:
        draft = draft.with_options(replace(draft.options, nsfw=False))  # which spares the client a list of all apps

    result, _ = await publish_draft(publisher, draft, published)
    warnings = list(result.warnings)
    outcome = MemberOutcome(member.path, "published", None, result.id, result.slug, result.version, warnings)
    try:
        has_new_examples = await _show_examples(publisher.client, matcher, member, result, warnings)
    except AppError as error:
        return replace(outcome, state="failed", reason=f"it is published, but without its examples: {error}")
    if published is None:
        return outcome
    return replace(outcome, state="updated" if result.changed or has_new_examples else "unchanged")


def _options_of(member: Member, shared: PublishOptions) -> PublishOptions:
    options = shared
    if not (member.sources[0] / MANIFEST).is_file():
        options = replace(options, app_id=str(uuid.uuid4()))  # which stays only if it turns out to be a new app
    template = member.template
    if template is None:
        return options
    return replace(
        options,
        name=template.title,
        description=template.description and template.credited(template.description),
        translations=template.translations,
        tags=[*template.tags, *template.models][:MAX_TAGS],
        download_size=int(template.size) if template.size else None,
    )


async def _show_examples(
    client: RegistryClient, matcher: Matcher, member: Member, result: Publication, warnings: list[str]
) -> bool:
    """The member's files take the place of its earlier ones, and examples that were added by hand stay."""
    wanted = await asyncio.to_thread(_read_examples, member, warnings)
    wanted_ids = example_files.ids_of(wanted)
    of_its_files = await asyncio.to_thread(matcher.note_examples, member.path, list(chain(*wanted_ids)))
    if not of_its_files:
        return False
    app_id = result.id
    if result.held:  # the registry does not say which it has
        await example_files.change(client, app_id, add=wanted, first=wanted_ids)
        return result.changed
    card = await client.get(app_id)
    shown_ids = arrangement_of(card.examples)
    outdated = [ids for ids in shown_ids if ids not in wanted_ids and of_its_files.issuperset(ids)]
    if not outdated and all(ids in shown_ids for ids in wanted_ids):
        return False
    try:
        return await example_files.change(client, app_id, add=wanted, remove=outdated, first=wanted_ids)
    except RegistryError as error:
        if error.status != 403 or not outdated:  # a key that only publishes may add, but not remove
            raise
        warnings.append(f"Its earlier examples stay: {error}.")
    return await example_files.change(client, app_id, add=wanted, first=wanted_ids)


def _read_examples(member: Member, warnings: list[str]) -> example_files.Groups:
    groups: example_files.Groups = []
    for path in member.examples[:MAX_EXAMPLES]:
        try:
            groups += example_files.read([path])
        except InvalidApp as error:
            warnings.append(f"An example was left out: {error}.")
    for path in member.examples[MAX_EXAMPLES:]:
        warnings.append(f"{path} was left out: an app has {MAX_EXAMPLES} examples.")

    if not member.template or not member.template.is_pair or len(groups) < 2:
        return groups
    [after], [before], *others = groups  # the first preview is the result
    if before.is_picture and after.is_picture:
        return [[before, after], *others]
    return groups
