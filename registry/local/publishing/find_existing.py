"""Finds the published app that a draft updates, if there is one."""

import uuid
from dataclasses import dataclass

from ...bundle.errors import Conflict
from ...bundle.fields import UUID, caseless
from ...bundle.jsonio import member
from ...bundle.model import CheckedApp
from ...bundle.public import checked
from ...client import App, RegistryClient, RegistryError, identity
from ...client.download import own_latest
from ..packing.draft import Draft
from ..packing.ids import are_related, derived_id
from . import receipts
from .receipts import Receipt


@dataclass(frozen=True)
class Earlier:
    card: App
    app: CheckedApp | None  # None if the registry does not give it out
    thumbnail: bytes | None
    receipt: Receipt | None


async def find(client: RegistryClient, key: str, draft: Draft) -> tuple[Earlier | None, Draft]:
    """The app that `draft` updates; or None, and the draft with an id that none of this creator's apps has."""
    known, origin, manifest = receipts.load(client.url), draft.origin, draft.app.manifest
    from_here = [app_id for app_id, receipt in known.items() if receipts.source_of(origin) in receipt.sources]
    named: list[str | None] = [manifest.id] if origin.told.app_id else [_recorded_id(draft), manifest.id]
    own = await own_apps(client, key, [*named, *from_here])

    if origin.told.app_id or not _id_follows_from_name(draft, key, own):
        ids = named if origin.told.app_id else [*named, *from_here]
        card = next((own[app_id] for app_id in ids if app_id in own), None)
        return (await of_card(client, key, card, known) if card else None), draft
    for card in _candidates(draft, key, own, [_recorded_id(draft), *from_here]):
        found = await of_card(client, key, card, known)
        if _is_the_same(found, draft):
            return found, draft
    if manifest.id in own:  # that app has been renamed, and its old name is free for this one
        draft = draft.with_manifest(id=str(uuid.uuid4()))
    namesakes = [card.slug for card in own.values() if caseless(card.name) == caseless(manifest.name)]
    notes = [f"This is a new app beside your {slug}. To update that one instead, give its --id." for slug in namesakes]
    return None, draft.with_warnings(*notes)


async def of_card(client: RegistryClient, key: str, card: App, known: dict[str, Receipt]) -> Earlier:
    download = await own_latest(client, card, key)
    app, thumbnail = (checked(download.bundle), download.thumbnail) if download else (None, None)
    return Earlier(card, app, thumbnail, known.get(card.id))


def _recorded_id(draft: Draft) -> str | None:
    app_id = member(draft.origin.manifest, "published").get("registryId")
    return app_id.lower() if isinstance(app_id, str) and UUID.fullmatch(app_id) else None


async def own_apps(client: RegistryClient, key: str, likely: list[str | None]) -> dict[str, App]:
    try:
        return {card.id: card for card in await client.own_apps(key)}
    except RegistryError as error:
        if error.status == 403:  # a new key
            return {}
        if error.status != 404:
            raise
    found = {}  # the Worker, which can only be asked by id
    for app_id in dict.fromkeys(filter(None, likely)):
        try:
            found[app_id] = await client.get(app_id)
        except RegistryError as error:
            if error.status != 404:
                raise
    return found


def _id_follows_from_name(draft: Draft, key: str, own: dict[str, App]) -> bool:
    """Then it says no more than the name does, and differs with the key and creator name that it was packed under."""
    origin = draft.origin
    if "id" not in origin.manifest:
        return True
    keys = {key, *identity.registry_keys().values(), identity.existing_key() or key}
    creators = {
        "anonymous",
        identity.creator_name(),
        origin.told.creator_name or "",
        *(a.creator for a in own.values()),
    }
    return any(derived_id(k, creator, origin.name) == draft.app.manifest.id for k in keys for creator in creators)


def _candidates(draft: Draft, key: str, own: dict[str, App], from_here: list[str | None]) -> list[App]:
    """Those published from this source, then those of its name, then those that had its name."""
    name, told = draft.app.manifest.name, draft.origin.told
    by_id = [own[draft.app.manifest.id]] if draft.app.manifest.id in own else []
    if draft.origin.folder and by_id:
        return by_id
    mine = [c for c in own.values() if not told.creator_name or caseless(c.creator) == caseless(told.creator_name)]
    of_name = [card for card in mine if caseless(card.name) == caseless(name)]
    eligible = own.values() if draft.origin.folder else of_name if told.name else mine
    if sourced := [card for app_id in from_here for card in eligible if card.id == app_id]:
        return [sourced[0], *(card for card in of_name if card is not sourced[0])]
    if len(of_name) > 1:
        choices = ", ".join(f"{card.slug} ({card.id})" for card in of_name[:10])
        raise Conflict(f'several of your apps are called "{name}": choose one with --creator or --id, of {choices}')
    return of_name or by_id or [card for card in mine if card.id == derived_id(key, card.creator, name)]


def _is_the_same(found: Earlier, draft: Draft) -> bool:
    """Raises `Conflict` where only a file's name joins them, since many files are called `api.json`."""
    origin, receipt, card = draft.origin, found.receipt, found.card
    if origin.folder and (
        card.id == _recorded_id(draft) or (receipt and receipts.source_of(origin) in receipt.sources)
    ):
        return True
    related = found.app is not None and are_related(found.app.prompt, draft.app.prompt)
    if caseless(card.name) != caseless(draft.app.manifest.name):
        return related
    elsewhere = bool(receipt and receipt.files and origin.files and origin.files not in receipt.files)
    identical = found.app is not None and found.app.prompt == draft.app.prompt
    if origin.named_after_file and not identical and (elsewhere or not related):
        raise Conflict(
            f'this is named "{card.name}" after its file, like your {card.slug}, which was made of another: '
            f"give a --name for a new app, or --id {card.id} to update that one"
        )
    return True
