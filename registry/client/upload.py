"""The request that publishes an app is made and checked here."""

import base64
from typing import Any

from ..bundle import fields, jsonio
from ..bundle.jsonio import Json
from ..bundle.public import Bundle
from ..bundle.validate import encode_bundle
from ..media.thumbnail import make_thumbnail
from ..protocol.app_info import App
from ..protocol.publish_request import check_creator_key, parse_request, request_parts
from ..protocol.replies import Page
from .download import fetch_card
from .errors import RegistryError
from .transport import Transport

_MAX_PAGES = 1_000


def checked_body(bundle: Bundle, key: str, creator_name: str | None, thumbnail: bytes | None, **extras: Any) -> Json:
    """Return the request after every check that the server will make, so that a secret never leaves the machine."""
    body = {"creator_key": key, **request_parts(bundle, creator_name, **extras)}
    if thumbnail is not None:  # shrunk here, which also keeps an embedded workflow from being uploaded
        body["thumbnail_b64"] = base64.b64encode(make_thumbnail(thumbnail)).decode()
    request = parse_request(jsonio.dumps(body))
    encode_bundle(request.app)
    return body


async def fill_in_current_values(transport: Transport, body: Json) -> None:
    """Fill in the creator name and NSFW flag that the app has now, since a registry may reset what is not sent."""
    app = body["app"]
    if body["creator_name"] is not None and "nsfw" in app:
        return
    card = await _current_card(transport, fields.app_id(app["id"]), body["creator_key"])
    if body["creator_name"] is None:
        body["creator_name"] = card.creator if card else "anonymous"
    # A registry that reports the moderators' mark keeps the creator's own flag, which that mark may be hiding.
    if card is None:
        app.setdefault("nsfw", False)
    elif card.marked_nsfw is None:  # the Worker
        app.setdefault("nsfw", bool(card.nsfw))


async def fetch_own_apps(transport: Transport, key: str) -> list[App]:
    """Return the apps that this key's account owns, in any state and from all pages."""
    by_id: dict[str, App] = {}
    params: dict[str, str] = {}
    for _ in range(_MAX_PAGES):
        page = await transport.request(Page, "GET", "/v1/me/apps", key=check_creator_key(key), params=params)
        for card in page.apps:
            by_id[card.id] = card
        if page.next_cursor is None:
            return list(by_id.values())
        params = {"cursor": page.next_cursor}
    raise RegistryError(f"{transport.base} does not answer as a registry: its list of your apps has no end")


async def _current_card(transport: Transport, app_id: str, key: str) -> App | None:
    try:
        cards = await fetch_own_apps(transport, key)
    except RegistryError as error:
        if error.status == 403:  # the key owns nothing yet
            return None
        if error.status == 404:  # the Worker has no list of one's own apps
            return await _public_card(transport, app_id)
        raise
    return next((card for card in cards if card.id == app_id), None)


async def _public_card(transport: Transport, app_id: str) -> App | None:
    try:
        return await fetch_card(transport, app_id)
    except RegistryError as error:
        if error.status == 404:
            return None
        raise
