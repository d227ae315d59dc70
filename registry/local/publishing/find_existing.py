"""Finds the published app that a draft updates, if there is one."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass

from ...bundle.errors import Conflict
from ...bundle.fields import UUID, caseless
from ...bundle.jsonio import member
from ...bundle.model import CheckedApp
from ...bundle.public import checked
from ...client import App, RegistryClient, RegistryError, identity
from ...client.download import fetch_own_latest
from ...protocol.publish_request import ANONYMOUS
from ..packing.draft import Draft
from ..packing.ids import are_related, derived_id
from . import receipts
from .receipts import Receipt


@dataclass(frozen=True)
class PublishedApp:
    """This is one of the creator's apps as the registry has it, with this machine's receipt for it."""

    card: App
    app: CheckedApp | None  # its latest version, unless the registry does not give that out
    thumbnail: bytes | None
    receipt: Receipt | None

    @property
    def is_listed(self) -> bool:
        return self.card.status in (None, "live")  # the Worker sends no status

    @property
    def is_held(self) -> bool:
        return self.card.status == "held"

    @property
    def is_on_offer(self) -> bool:
        """Say whether it is listed, or will be once a moderator approves it."""
        return self.is_listed or self.is_held

    def has_prompt_of(self, draft: Draft) -> bool:
        return self.app is not None and self.app.prompt == draft.app.prompt

    def is_related_to(self, draft: Draft) -> bool:
        return self.app is not None and are_related(self.app.prompt, draft.app.prompt)

    def came_from_source_of(self, draft: Draft) -> bool:
        return self.receipt is not None and receipts.source_of(draft.origin) in self.receipt.sources


async def find(client: RegistryClient, key: str, draft: Draft) -> tuple[PublishedApp | None, Draft]:
    """Return the app that `draft` updates; or None, and the draft with an id that none of this creator's apps has."""
    manifest = draft.app.manifest
    known = receipts.load(client.url)
    source = receipts.source_of(draft.origin)
    linked_ids = _recorded_ids(draft)
    from_this_source = [app_id for app_id, receipt in known.items() if source in receipt.sources]
    is_named = bool(draft.options.app_id)
    likely_ids = [manifest.id] if is_named else [*linked_ids, manifest.id, *from_this_source]
    own = await own_apps(client, key, likely_ids)

    if is_named or not _id_follows_from_name(draft, key, own):
        for app_id in likely_ids:
            if app_id in own:
                return await load(client, key, own[app_id], known), draft
        return None, draft
    for card in _candidates(draft, key, own, linked_ids + from_this_source):
        published = await load(client, key, card, known)
        if _is_the_same(published, draft):
            return published, draft

    if manifest.id in own:  # that app has been renamed, and its old name is free for this one
        draft = draft.with_manifest(id=str(uuid.uuid4()))
    for card in named(own.values(), manifest.name):
        draft = draft.with_warnings(
            f"This is a new app beside your {card.slug}. To update that one instead, give its --id."
        )
    return None, draft


async def load(client: RegistryClient, key: str, card: App, known: dict[str, Receipt]) -> PublishedApp:
    """Download the latest version of one of the creator's apps."""
    download = await fetch_own_latest(client, card, key)
    if download is None:
        return PublishedApp(card, None, None, known.get(card.id))
    return PublishedApp(card, checked(download.bundle), download.thumbnail, known.get(card.id))


async def own_apps(client: RegistryClient, key: str, likely_ids: Iterable[str] = ()) -> dict[str, App]:
    """Return the creator's apps by id. The Worker lists none, so there only the `likely_ids` are asked for."""
    try:
        return {card.id: card for card in await client.own_apps(key)}
    except RegistryError as error:
        if error.status == 403:  # a new key
            return {}
        if error.status != 404:
            raise
    cards = {}
    for app_id in dict.fromkeys(likely_ids):
        try:
            cards[app_id] = await client.get(app_id)
        except RegistryError as error:
            if error.status != 404:
                raise
    return cards


async def own_app(client: RegistryClient, key: str, app_id: str) -> App | None:
    cards = await own_apps(client, key, [app_id])
    return cards.get(app_id)


def named(cards: Iterable[App], name: str) -> list[App]:
    return [card for card in cards if caseless(card.name) == caseless(name)]


def _recorded_ids(draft: Draft) -> list[str]:
    """Return the id under which the source's manifest says that it is published, if it says so."""
    app_id = member(draft.origin.manifest, "published").get("registryId")
    if isinstance(app_id, str) and UUID.fullmatch(app_id):
        return [app_id.lower()]
    return []


def _id_follows_from_name(draft: Draft, key: str, own: dict[str, App]) -> bool:
    """Such an id says no more than the name does, and differs with the key and creator name of whoever packed it."""
    if "id" not in draft.origin.manifest:
        return True
    keys = {key, identity.existing_key() or key, *identity.registry_keys().values()}
    creators = {ANONYMOUS, identity.creator_name(), draft.options.creator_name or ""}
    creators.update(card.creator for card in own.values())
    for possible_key in keys:
        for creator in creators:
            if derived_id(possible_key, creator, draft.origin.name) == draft.app.manifest.id:
                return True
    return False


def _candidates(draft: Draft, key: str, own: dict[str, App], ids_from_source: list[str]) -> list[App]:
    """Return the apps that were published from this source, then those of its name, then those that had its name."""
    manifest = draft.app.manifest
    options = draft.options
    with_its_id = [own[manifest.id]] if manifest.id in own else []
    if draft.origin.folder and with_its_id:
        return with_its_id

    of_this_creator = list(own.values())
    if options.creator_name:
        of_this_creator = [card for card in of_this_creator if caseless(card.creator) == caseless(options.creator_name)]
    namesakes = named(of_this_creator, manifest.name)
    # A folder is its app under any name. Of a file, another name or creator name makes another app.
    if draft.origin.folder:
        eligible = list(own.values())
    elif options.name:
        eligible = namesakes
    else:
        eligible = of_this_creator
    eligible_ids = {card.id for card in eligible}
    for app_id in ids_from_source:
        if app_id in eligible_ids:
            return [own[app_id], *(card for card in namesakes if card.id != app_id)]

    if len(namesakes) > 1:
        choices = ", ".join(f"{card.slug} ({card.id})" for card in namesakes[:10])
        raise Conflict(
            f'several of your apps are called "{manifest.name}": choose one with --creator or --id, of {choices}'
        )
    renamed = [card for card in of_this_creator if card.id == derived_id(key, card.creator, manifest.name)]
    return namesakes or with_its_id or renamed


def _is_the_same(published: PublishedApp, draft: Draft) -> bool:
    """This raises `Conflict` where only a file's name joins the two, since many files are called `api.json`."""
    origin = draft.origin
    card = published.card
    if origin.folder and (card.id in _recorded_ids(draft) or published.came_from_source_of(draft)):
        return True
    is_related = published.is_related_to(draft)
    if caseless(card.name) != caseless(draft.app.manifest.name):
        return is_related
    if not origin.named_after_file or published.has_prompt_of(draft):
        return True
    earlier_files = published.receipt.files if published.receipt else []
    is_from_another_path = bool(earlier_files and origin.files) and origin.files not in earlier_files
    if is_from_another_path or not is_related:
        raise Conflict(
            f'this is named "{card.name}" after its file, like your {card.slug}, which was made of another: '
            f"give a --name for a new app, or --id {card.id} to update that one"
        )
    return True
