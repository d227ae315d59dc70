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
from ..packing.draft import Told
from ..packing.pack import make_draft
from ..packing.sources import NoWorkflow
from ..publishing import dependencies, example_files
from ..publishing.publish import release
from ..store.folder import MANIFEST
from .app_ids import Matcher, open_matcher
from .layout import Member


@dataclass(frozen=True)
class Outcome:
    path: str
    state: Literal["published", "updated", "unchanged", "skipped", "failed"]
    reason: str | None = None
    id: str | None = None
    slug: str | None = None
    version: int | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Run:
    client: RegistryClient
    key: str
    creator_name: str | None
    license: str | None
    object_info: Json | None
    comfyui: ComfyUI | None
    matcher: Matcher


async def publish_all(
    client: RegistryClient,
    folder: Path,
    members: list[Member],
    chosen_ids: Mapping[str, str],
    creator_name: str | None,
    license: str | None,
    object_info: Json | None,
    comfyui: ComfyUI,
) -> AsyncIterator[Outcome]:
    """`comfyui` is asked for definitions and pins only if no `object_info` is given.

    `chosen_ids` has, by path, the app that the user says a file is, or "new".
    """
    key, asked = await asyncio.to_thread(identity.creator_key, client.url), None
    matcher = await open_matcher(client, key, folder, [member.path for member in members], chosen_ids)
    if object_info is None:
        with suppress(ComfyUIError):  # only a workflow without its prompt needs it, and that will say so
            object_info, asked = await comfyui.object_info(), comfyui
    run = _Run(client, key, creator_name, license, object_info, asked, matcher)
    for member in members:
        try:
            outcome = await _publish(run, member)
        except NoWorkflow as error:
            outcome = Outcome(member.path, "failed" if member.template else "skipped", str(error))
        except (AppError, OSError) as error:
            outcome = Outcome(member.path, "failed", str(error))
        yield outcome


async def _publish(run: _Run, member: Member) -> Outcome:
    if not member.sources:
        raise InvalidApp("the index names it, but its file is not there")
    draft, _ = await make_draft(member.sources, _told(run, member), run.object_info, None)
    found, draft = await run.matcher.match(member.path, draft)
    card, template = found and found.card, member.template
    if card and card.status not in (None, "live"):
        return Outcome(member.path, "skipped", f"{card.slug} is {card.status}, and stays so", card.id, card.slug)
    given: Json = {"license": run.license}
    given["tags"] = [*template.tags, *template.models][:MAX_TAGS] if template else None
    if card is None and "nsfw" not in draft.origin.manifest:
        given["nsfw"] = False  # which spares the client a list of all this creator's apps
    said = dependencies.Said(download_size=int(template.size) if template and template.size else None)
    result, _ = await release(run.client, run.key, found, draft, given, said, run.object_info, run.comfyui)
    warnings, has_new = list(result.warnings), False
    outcome = Outcome(member.path, "published", None, result.id, result.slug, result.version, warnings)
    try:
        has_new = await _show_examples(run, member, result.id, warnings)
    except AppError as error:
        return replace(outcome, state="failed", reason=f"it is published, but without its examples: {error}")
    return replace(outcome, state="updated" if result.changed or has_new else "unchanged") if card else outcome


async def _show_examples(run: _Run, member: Member, app_id: str, warnings: list[str]) -> bool:
    """The member's files take the place of its earlier ones, and examples that were added by hand stay."""
    wanted = await asyncio.to_thread(_examples, member, warnings)
    wanted_ids = [[one.id for one in group] for group in wanted]
    of_its_files = await asyncio.to_thread(run.matcher.note_examples, member.path, [*chain(*wanted_ids)])
    if not of_its_files:
        return False
    shown_ids = arrangement_of((await run.client.get(app_id)).examples)
    outdated = [ids for ids in shown_ids if ids not in wanted_ids and of_its_files.issuperset(ids)]
    if not outdated and all(ids in shown_ids for ids in wanted_ids):
        return False
    try:
        return await example_files.change(run.client, app_id, add=wanted, remove=outdated, first=wanted_ids)
    except RegistryError as error:
        if error.status != 403 or not outdated:
            raise
        warnings.append(f"Its earlier examples stay: {error}.")
    return await example_files.change(run.client, app_id, add=wanted, first=wanted_ids)


def _told(run: _Run, member: Member) -> Told:
    has_own_id = (member.sources[0] / MANIFEST).is_file()
    told = Told(app_id=None if has_own_id else str(uuid.uuid4()), creator_name=run.creator_name)
    if (template := member.template) is None:
        return told
    description = template.description and template.credited(template.description)
    return replace(told, name=template.title, description=description, translations=template.translations)


def _examples(member: Member, warnings: list[str]) -> example_files.Groups:
    groups: example_files.Groups = []
    for path in member.examples[:MAX_EXAMPLES]:
        try:
            groups += example_files.read([path])
        except InvalidApp as error:
            warnings.append(f"An example was left out: {error}.")
    warnings += [f"{path} was left out: an app has {MAX_EXAMPLES} examples." for path in member.examples[MAX_EXAMPLES:]]
    if member.template and member.template.is_pair and len(groups) > 1 and all(g[0].is_picture for g in groups[:2]):
        return [groups[1] + groups[0], *groups[2:]]  # the first preview is the result
    return groups
