import asyncio
from collections.abc import Sequence
from typing import Any, Self
from urllib.parse import quote

from ..bundle import fields, jsonio
from ..bundle.public import Bundle
from ..bundle.secrets.scan import check_secrets
from ..media.thumbnail import make_thumbnail
from ..protocol.access import KeyScope
from ..protocol.publish_request import creator_key as checked_key
from ..protocol.replies import Account, App, Counted, KeyAdded, OwnSamples, Page, Published, StarState, Version
from ..protocol.requests import key_name
from . import tokens
from .allowlist import base_url, own_registry, require_allowed, split_token
from .download import Download, fetch_app, fetch_card, fetch_versions
from .errors import RegistryError
from .examples import Given, prepare, send
from .refs import named_id
from .transport import Connected, Progress
from .upload import checked_body, fetch_own_apps, keep_unsaid

_UPLOAD_SECONDS = 300


class RegistryClient(Connected):
    """One registry: `url`, or else COMFY_APPS_REGISTRY. Use it with `async with`.

    `token` is for a private one. Without it, that of the address, the settings or `comfy-apps login` is used.
    A `ref` is an app's id or slug. Every failure is an `AppError` whose text is one sentence.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None) -> None:
        self.url = base_url(url or own_registry())
        found = tokens.token_for(url or self.url, is_own=True) if token is None else token and tokens.checked(token)
        super().__init__(self.url, found or None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.http.aclose()

    def at(self, url: str) -> "RegistryClient":
        """A new client for a URL that came from someone else. Raises `NotAllowed` unless it is allowlisted."""
        is_same = require_allowed(url, own=self.url) == self.url and not split_token(url)[1]
        return RegistryClient(url, token=self._transport.token or "") if is_same else other_registry(url)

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
        task: str | None = None,
        max_gb: float | None = None,
        credits: bool = True,
    ) -> Page:
        """One page of apps. For the next, repeat the call with its `next_cursor`.

        Without `credits`, apps that have partner nodes are left out.
        """
        filters = {"creator": creator, "handle": handle, "tag": tag, "model": model, "node": node, "output": output}
        given = {"q": q, "sort": sort, **filters, "nsfw": int(nsfw), "limit": limit, "cursor": cursor}
        given |= {"task": task, "max_gb": None if max_gb is None else f"{max_gb:.9f}", "credits": "0" * (not credits)}
        params = {name: fields.printable(str(value)) for name, value in given.items() if value}
        return self._transport.read(Page, await self._transport.json("GET", "/v1/apps", params=params))

    async def get(self, ref: str) -> App:
        return await fetch_card(self._transport, ref)

    async def versions(self, ref: str) -> list[Version]:
        """Newest first. The Worker keeps none, and answers 404."""
        return await fetch_versions(self._transport, await self._id(ref))

    async def download(self, ref: str, *, progress: Progress | None = None) -> Download:
        """Fetch and check an app, at `ref@version` if so written: at most 16 MiB, in at most 30 s."""
        return await fetch_app(self._transport, ref, progress)

    async def publish(
        self,
        bundle: Bundle,
        *,
        creator_key: str,
        creator_name: str | None = None,
        thumbnail: bytes | None = None,
        tags: Sequence[str] | None = None,
        license: str | None = None,
        changelog: str | None = None,
        nsfw: bool | None = None,
        version: int | None = None,
        progress: Progress | None = None,
        tasks: Sequence[str] | None = None,
        examples: Sequence[Given | tuple[Given, Given]] | None = None,
        after_version: int | None = None,
    ) -> Published:
        """Publish an app or update yours.

        An update keeps the creator name, thumbnail, examples, tags, tasks, licence and NSFW flag unless they are given.
        With `after_version`, it is refused (409) unless that is the app's latest version, or 0 for a new app.
        """
        extras: dict[str, Any] = {"license": license, "changelog": changelog, "nsfw": nsfw, "version": version}
        extras |= {"tasks": None if tasks is None else list(tasks), "after_version": after_version}
        listed = None if tags is None else list(tags)
        body = await asyncio.to_thread(
            checked_body, bundle, creator_key, creator_name, thumbnail, tags=listed, **extras
        )
        wanted = None if examples is None else await prepare(examples)
        await keep_unsaid(self._transport, body)
        sent = await asyncio.to_thread(jsonio.dumps, body)
        raw = await self._transport.fetch("POST", "/v1/apps", sent, seconds=_UPLOAD_SECONDS, progress=progress)
        published = self._transport.read(Published, self._transport.parse(raw))
        published.warnings = list(dict.fromkeys(bundle.warnings + published.warnings))
        if wanted is not None:
            await send(self._transport, published.id, wanted, creator_key)
        return published

    async def set_examples(self, ref: str, examples: Sequence[Given | tuple[Given, Given]], creator_key: str) -> None:
        """Replace your app's examples, without a new version.

        Each is a file's bytes, the id of one that it has, or a pair of those: a before and an after.
        """
        await send(self._transport, ref, await prepare(examples), creator_key)

    async def edit(
        self, ref: str, creator_key: str, *, name: str | None = None, description: str | None = None
    ) -> Published:
        """Change your app's name or description, in a version that is otherwise like the latest."""
        body = {"name": name, "description": description}
        check_secrets({"manifest": body}, creator_key)
        return self._transport.read(Published, await self._on_own_app("POST", ref, "/edit", creator_key, body))

    async def set_thumbnail(self, ref: str, picture: bytes | None, creator_key: str) -> None:
        """Replace your app's thumbnail, or with None remove it. This makes no version."""
        if picture is None:
            await self._on_own_app("DELETE", ref, "/thumbnail", creator_key)
            return
        small = await asyncio.to_thread(make_thumbnail, picture)  # so an embedded workflow is not uploaded
        path = f"/v1/apps/{await self._own_id(ref, creator_key)}/thumbnail"
        await self._transport.fetch("POST", path, small, key=checked_key(creator_key), seconds=_UPLOAD_SECONDS)

    async def public_samples(self, ref: str, creator_key: str) -> list[str]:
        """The digests of the samples that any version of your app gives out. The Worker has none."""
        path = f"/v1/me/apps/{await self._own_id(ref, creator_key)}/samples"
        try:
            reply = await self._transport.json("GET", path, key=checked_key(creator_key))
        except RegistryError as error:
            if error.status != 404:
                raise
            return []
        return self._transport.read(OwnSamples, reply).samples

    async def withdraw_samples(self, ref: str, creator_key: str) -> int:
        """Withdraw your app's samples from every version, and return how many there were. This makes no version."""
        return self._transport.read(Counted, await self._on_own_app("DELETE", ref, "/samples", creator_key)).count

    async def star(self, ref: str, star_key: str) -> None:
        await self._on_app("POST", ref, "/star", {"star_key": star_key})

    async def unstar(self, ref: str, star_key: str) -> None:
        await self._on_app("POST", ref, "/unstar", {"star_key": star_key})

    async def starred(self, ref: str, star_key: str) -> bool:
        return self._transport.read(
            StarState, await self._on_app("GET", ref, "/starred", params={"key": star_key})
        ).starred

    async def ran(self, ref: str, star_key: str | None = None) -> None:
        """Count a run towards trending."""
        await self._on_app("POST", ref, "/ran", {"star_key": star_key} if star_key else {})

    async def report(self, ref: str, reason: str = "") -> None:
        await self._on_app("POST", ref, "/report", {"reason": reason})

    async def account(self, creator_key: str) -> Account:
        return self._transport.read(Account, await self._transport.json("GET", "/v1/me", key=checked_key(creator_key)))

    async def own_apps(self, creator_key: str) -> list[App]:
        """Your apps in any state, each with its `status`."""
        return await fetch_own_apps(self._transport, creator_key)

    async def unpublish(self, ref: str, creator_key: str) -> None:
        await self._on_app("DELETE", ref, "", key=checked_key(creator_key))

    async def restore(self, ref: str, creator_key: str) -> None:
        await self._on_own_app("POST", ref, "/restore", creator_key)

    async def yank(self, ref: str, version: int, creator_key: str, *, undo: bool = False) -> None:
        action = f"/versions/{version:d}/{'unyank' if undo else 'yank'}"
        await self._on_app("POST", ref, action, key=checked_key(creator_key))

    async def add_key(
        self,
        new_key: str,
        creator_key: str,
        *,
        scope: KeyScope = "full",
        apps: Sequence[str] | None = None,
        name: str = "",
    ) -> str:
        """Returns the new key's id. `apps` are the only ones that a `publish` key may publish."""
        body: dict[str, Any] = {"key": new_key}
        if name:
            body["name"] = key_name(name)
        if scope != "full" or apps is not None:
            if not all(key.scope for key in (await self.account(creator_key)).keys):  # it would add a full key
                raise RegistryError(f"{self.url} is an older registry, where every key can do everything")
            body |= {"scope": scope, "apps": None if apps is None else [await self._id(ref) for ref in apps]}
        reply = await self._transport.json("POST", "/v1/me/keys", body, key=checked_key(creator_key))
        return self._transport.read(KeyAdded, reply).id

    async def revoke_key(self, key_id: str, creator_key: str) -> None:
        await self._transport.json("DELETE", f"/v1/me/keys/{quote(key_id, safe='')}", key=checked_key(creator_key))

    async def _on_app(self, method: str, ref: str, action: str, body: Any = None, **options: Any) -> dict[str, Any]:
        return await self._transport.json(method, f"/v1/apps/{await self._id(ref)}{action}", body, **options)

    async def _on_own_app(self, method: str, ref: str, action: str, key: str, body: Any = None) -> dict[str, Any]:
        return await self._on_app(method, await self._own_id(ref, key), action, body, key=checked_key(key))

    async def _own_id(self, ref: str, creator_key: str) -> str:
        """The slug of an app that is not listed answers only in its owner's list."""
        if app_id := named_id(ref):
            return app_id
        own = {app.slug: app.id for app in await self.own_apps(creator_key)}
        return await self._id(own.get(ref, ref))

    async def _id(self, ref: str) -> str:
        return named_id(ref) or fields.app_id((await self.get(ref)).id)


def other_registry(url: str | None) -> RegistryClient:
    """For an address from an app's files or a link. It gets COMFY_APPS_TOKEN only if the settings name it."""
    return RegistryClient(url, token=tokens.token_for(url or own_registry()) or "")
