import asyncio
import hashlib
from collections.abc import Sequence
from typing import Any, Self, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from ..bundle import fields
from ..bundle.errors import AppError
from ..bundle.public import Bundle, as_bundle
from ..bundle.request import creator_key as checked_key
from . import transport
from .allowlist import base_url, own_registry, require_allowed
from .download import check_bundle, fetch_bundle, fetch_thumbnail
from .errors import RegistryError
from .models import Account, App, Download, Page, Published, Version
from .refs import app_path, split_version
from .transport import Progress, Transport
from .upload import publish_body

_Model = TypeVar("_Model", bound=BaseModel)
_UPLOAD_SECONDS = 300


class RegistryClient:
    """One registry: `url`, or else COMFY_APPS_REGISTRY. Use it with `async with`.

    A `ref` is an app's id or slug. Every failure is an `AppError` whose text is one sentence.
    """

    def __init__(self, url: str | None = None) -> None:
        self.url = base_url(url or own_registry())
        self._transport = Transport(self.url)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.http.aclose()

    def at(self, url: str) -> "RegistryClient":
        """A new client for a URL that came from someone else. Raises `NotAllowed` unless it is allowlisted."""
        return RegistryClient(require_allowed(url, own=self.url))

    async def search(
        self,
        q: str = "",
        *,
        sort: str | None = None,
        creator: str | None = None,
        handle: str | None = None,
        tag: str | None = None,
        model: str | None = None,
        node: str | None = None,
        output: str | None = None,
        nsfw: bool = False,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Page:
        """One page of apps. For the next, repeat the call with its `next_cursor`."""
        filters = {"creator": creator, "handle": handle, "tag": tag, "model": model, "node": node, "output": output}
        given = {"q": q, "sort": sort, **filters, "nsfw": int(nsfw), "limit": limit, "cursor": cursor}
        params = {name: fields.printable(str(value)) for name, value in given.items() if value}
        return self._read(Page, await self._transport.json("GET", "/v1/apps", params=params))

    async def get(self, ref: str) -> App:
        return self._read(App, (await self._transport.json("GET", app_path(ref))).get("app"))

    async def versions(self, ref: str) -> list[Version]:
        """Newest first. The Worker keeps none, and answers 404."""
        return self._read_all(Version, await self._on_app("GET", ref, "/versions"), "versions")

    async def download(self, ref: str, *, progress: Progress | None = None) -> Download:
        """Fetch and check an app, at `ref@version` if so written: at most 16 MiB, in at most 30 s."""
        seconds, clock = transport.SECONDS, asyncio.get_running_loop().time
        deadline = clock() + seconds
        try:
            async with asyncio.timeout_at(deadline):
                app = await self.get(ref)
                version, sha256 = await self._choose_version(app, split_version(ref)[1])
                raw = await fetch_bundle(self._transport, await self._id(ref, app), version, sha256, progress)
        except TimeoutError:
            raise RegistryError(f"{self.url} took more than {seconds:g} s to send the app") from None
        bundle = as_bundle(await asyncio.to_thread(check_bundle, raw, await self._id(ref, app)))
        thumbnail = None
        if app.has_thumbnail is not False:
            try:
                thumbnail = await fetch_thumbnail(self._transport, app.id, max(deadline - clock(), 0.1))
            except AppError as error:
                if getattr(error, "status", None) != 404:
                    bundle.warnings.append(f"The thumbnail was left out: {error}.")
        return Download(self.url, app, version, hashlib.sha256(raw).hexdigest(), bundle, thumbnail)

    async def publish(
        self,
        bundle: Bundle,
        *,
        creator_key: str,
        creator_name: str = "anonymous",
        thumbnail: bytes | None = None,
        tags: Sequence[str] | None = None,
        license: str | None = None,
        changelog: str | None = None,
        nsfw: bool = False,
        version: int | None = None,
        progress: Progress | None = None,
    ) -> Published:
        """Publish an app or update yours. An update keeps the thumbnail, tags and licence unless given."""
        extras = {"license": license, "changelog": changelog, "nsfw": nsfw, "version": version}
        listed = None if tags is None else list(tags)
        body = await asyncio.to_thread(
            publish_body, bundle, creator_key, creator_name, thumbnail, tags=listed, **extras
        )
        raw = await self._transport.fetch("POST", "/v1/apps", body, seconds=_UPLOAD_SECONDS, progress=progress)
        published = self._read(Published, self._transport.parse(raw))
        published.warnings = list(dict.fromkeys(bundle.warnings + published.warnings))
        return published

    async def star(self, ref: str, star_key: str) -> None:
        await self._on_app("POST", ref, "/star", {"star_key": star_key})

    async def unstar(self, ref: str, star_key: str) -> None:
        await self._on_app("POST", ref, "/unstar", {"star_key": star_key})

    async def starred(self, ref: str, star_key: str) -> bool:
        return bool((await self._on_app("GET", ref, "/starred", params={"key": star_key})).get("starred"))

    async def ran(self, ref: str, star_key: str | None = None) -> None:
        """Count a run towards trending."""
        await self._on_app("POST", ref, "/ran", {"star_key": star_key} if star_key else {})

    async def report(self, ref: str, reason: str = "") -> None:
        await self._on_app("POST", ref, "/report", {"reason": reason})

    async def account(self, creator_key: str) -> Account:
        return self._read(Account, await self._transport.json("GET", "/v1/me", key=checked_key(creator_key)))

    async def own_apps(self, creator_key: str) -> list[App]:
        """Your apps in any state, each with its `status`."""
        reply = await self._transport.json("GET", "/v1/me/apps", key=checked_key(creator_key))
        return self._read_all(App, reply, "apps")

    async def unpublish(self, ref: str, creator_key: str) -> None:
        await self._on_app("DELETE", ref, "", key=checked_key(creator_key))

    async def restore(self, ref: str, creator_key: str) -> None:
        # The slug of an app that is not listed answers only in its owner's list.
        own = {app.slug: app.id for app in await self.own_apps(creator_key)}
        await self._on_app("POST", own.get(ref, ref), "/restore", key=creator_key)

    async def yank(self, ref: str, version: int, creator_key: str, *, undo: bool = False) -> None:
        action = f"/versions/{version:d}/{'unyank' if undo else 'yank'}"
        await self._on_app("POST", ref, action, key=checked_key(creator_key))

    async def add_key(self, new_key: str, creator_key: str) -> str:
        """Returns the new key's id."""
        reply = await self._transport.json("POST", "/v1/me/keys", {"key": new_key}, key=checked_key(creator_key))
        return str(reply.get("id"))

    async def revoke_key(self, key_id: str, creator_key: str) -> None:
        await self._transport.json("DELETE", f"/v1/me/keys/{quote(key_id, safe='')}", key=checked_key(creator_key))

    async def _choose_version(self, app: App, wanted: int | None) -> tuple[int, str | None]:
        if wanted is None or wanted == app.version:
            return app.version, app.sha256
        if app.sha256 is None:  # the Worker, which would ignore ?version and send the latest
            raise RegistryError(f"this registry keeps only the latest version of an app, which is {app.version}", 404)
        for version in await self.versions(app.id):
            if version.version == wanted:
                return wanted, version.sha256
        raise RegistryError(f"{app.slug} has no version {wanted}: its latest is {app.version}", 404)

    async def _on_app(self, method: str, ref: str, action: str, body: Any = None, **options: Any) -> dict[str, Any]:
        return await self._transport.json(method, f"/v1/apps/{await self._id(ref)}{action}", body, **options)

    async def _id(self, ref: str, app: App | None = None) -> str:
        name = split_version(ref)[0]
        return fields.app_id(name if fields.UUID.fullmatch(name) else (app or await self.get(ref)).id)

    def _read(self, model: type[_Model], value: Any) -> _Model:
        try:
            return model.model_validate(value)
        except ValidationError as error:
            field = fields.excerpt(".".join(map(str, error.errors()[0]["loc"])) or model.__name__.lower())
            raise RegistryError(f'{self.url} does not answer as a registry: "{field}" is missing or wrong') from None

    def _read_all(self, model: type[_Model], reply: dict[str, Any], name: str) -> list[_Model]:
        return [self._read(model, item) for item in (reply[name] if isinstance(reply.get(name), list) else [None])]
