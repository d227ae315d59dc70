"""RegistryClient is what programs use to search, download and publish."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any, Self
from urllib.parse import quote

from ..bundle import fields, jsonio
from ..bundle.jsonio import Json
from ..bundle.public import Bundle
from ..bundle.secrets.scan import check_secrets
from ..media.thumbnail import make_thumbnail
from ..protocol.access import KeyScope, split_token
from ..protocol.advisories import Advisory
from ..protocol.app_info import App
from ..protocol.publish_request import check_creator_key
from ..protocol.replies import Account, Counted, KeyAdded, OwnSamples, Page, Published, StarState, Version
from ..protocol.requests import key_name
from . import tokens
from .advisories import fetch_advisories
from .allowlist import base_url, own_registry, require_allowed
from .download import Download, fetch_app, fetch_card, fetch_versions
from .errors import RegistryError
from .examples import ExampleEntry, prepare_entries, replace_examples
from .refs import id_in_ref
from .transport import Connected, Progress
from .upload import checked_body, fetch_own_apps, fill_in_current_values

_UPLOAD_SECONDS = 300


class RegistryClient(Connected):
    """A RegistryClient talks to one registry: `url`, or else COMFY_APPS_REGISTRY. Use it with `async with`.

    `token` is for a private one. Without it, that of the address, the settings or `comfy-apps login` is used.
    A `ref` is an app's id or slug. Every failure is an `AppError` whose text is one sentence.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None) -> None:
        self.url = base_url(url or own_registry())
        if token is None:
            token = tokens.token_for(url or self.url, is_own=True)
        elif token:
            token = tokens.checked_token(token)
        super().__init__(self.url, token or None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.http.aclose()

    def at(self, url: str) -> "RegistryClient":
        """Return a new client for a URL that came from someone else. Raise `NotAllowed` unless it is allowlisted."""
        registry = require_allowed(url, own=self.url)
        _, token_in_url = split_token(url)
        if registry == self.url and not token_in_url:
            return RegistryClient(url, token=self._transport.token or "")
        return other_registry(url)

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
        reach: bool = True,
        featured: bool = False,
    ) -> Page:
        """Return one page of apps. For the next, repeat the call with its `next_cursor`.

        Without `credits`, apps that have partner nodes are left out. Without `reach`, only apps in which the
        registry found no reach are kept. With `featured`, only featured apps are. The Worker ignores all three.
        """
        query = {
            "q": q,
            "sort": sort,
            "creator": creator,
            "handle": handle,
            "tag": tag,
            "model": model,
            "node": node,
            "output": output,
            "nsfw": int(nsfw),
            "limit": limit,
            "cursor": cursor,
            "task": task,
            "featured": int(featured),
        }
        if max_gb is not None:
            query["max_gb"] = f"{max_gb:.9f}"
        if not credits:
            query["credits"] = "0"
        if not reach:
            query["reach"] = "0"
        params = {name: fields.printable(str(value)) for name, value in query.items() if value}
        return await self._transport.request(Page, "GET", "/v1/apps", params=params)

    async def get(self, ref: str) -> App:
        return await fetch_card(self._transport, ref)

    async def versions(self, ref: str) -> list[Version]:
        """Return an app's versions, newest first. The Worker keeps none, and answers 404."""
        return await fetch_versions(self._transport, await self._resolve_id(ref))

    async def advisories(self, pairs: Iterable[tuple[str, int]]) -> list[Advisory] | None:
        """Return an advisory for each `(id, version)` that has one, or None from the Worker, which gives none."""
        return await fetch_advisories(self._transport, pairs)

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
        examples: Sequence[ExampleEntry] | None = None,
        after_version: int | None = None,
    ) -> Published:
        """Publish an app or update yours.

        An update keeps the creator name, thumbnail, examples, tags, tasks, licence and NSFW flag unless they are given.
        With `after_version`, it is refused (409) unless that is the app's latest version, or 0 for a new app.
        """
        body = await asyncio.to_thread(
            checked_body,
            bundle,
            creator_key,
            creator_name,
            thumbnail,
            tags=None if tags is None else list(tags),
            license=license,
            changelog=changelog,
            nsfw=nsfw,
            version=version,
            tasks=None if tasks is None else list(tasks),
            after_version=after_version,
        )
        example_groups = None
        if examples is not None:
            example_groups = await prepare_entries(examples)
        await fill_in_current_values(self._transport, body)

        encoded = await asyncio.to_thread(jsonio.dumps, body)
        reply = await self._transport.fetch("POST", "/v1/apps", encoded, seconds=_UPLOAD_SECONDS, progress=progress)
        published = self._transport.read(Published, self._transport.parse(reply))
        published.warnings = list(dict.fromkeys(bundle.warnings + published.warnings))
        if example_groups is not None:
            await replace_examples(self._transport, published.id, example_groups, creator_key)
        return published

    async def set_examples(self, ref: str, examples: Sequence[ExampleEntry], creator_key: str) -> None:
        """Replace your app's examples, without a new version.

        Each is a file's bytes, the id of one that it has, or a pair of those: a before and an after.
        """
        groups = await prepare_entries(examples)
        await replace_examples(self._transport, ref, groups, creator_key)

    async def edit(
        self, ref: str, creator_key: str, *, name: str | None = None, description: str | None = None
    ) -> Published:
        """Change your app's name or description, in a version that is otherwise like the latest."""
        body = {"name": name, "description": description}
        check_secrets({"manifest": body}, creator_key)
        reply = await self._request_own_app("POST", ref, "/edit", creator_key, body)
        return self._transport.read(Published, reply)

    async def set_thumbnail(self, ref: str, picture: bytes | None, creator_key: str) -> None:
        """Replace your app's thumbnail, or with None remove it. This makes no version."""
        if picture is None:
            await self._request_own_app("DELETE", ref, "/thumbnail", creator_key)
            return
        small = await asyncio.to_thread(make_thumbnail, picture)  # so an embedded workflow is not uploaded
        app_id = await self._resolve_own_id(ref, creator_key)
        path = f"/v1/apps/{app_id}/thumbnail"
        await self._transport.fetch("POST", path, small, key=check_creator_key(creator_key), seconds=_UPLOAD_SECONDS)

    async def public_samples(self, ref: str, creator_key: str) -> list[str]:
        """Return the digests of the samples that any version of your app gives out. The Worker has none."""
        app_id = await self._resolve_own_id(ref, creator_key)
        path = f"/v1/me/apps/{app_id}/samples"
        try:
            reply = await self._transport.request(OwnSamples, "GET", path, key=check_creator_key(creator_key))
        except RegistryError as error:
            if error.status == 404:
                return []
            raise
        return reply.samples

    async def withdraw_samples(self, ref: str, creator_key: str) -> int:
        """Withdraw your app's samples from every version, and return how many there were. This makes no version."""
        reply = await self._request_own_app("DELETE", ref, "/samples", creator_key)
        return self._transport.read(Counted, reply).count

    async def star(self, ref: str, star_key: str) -> None:
        await self._request_app("POST", ref, "/star", {"star_key": star_key})

    async def unstar(self, ref: str, star_key: str) -> None:
        await self._request_app("POST", ref, "/unstar", {"star_key": star_key})

    async def starred(self, ref: str, star_key: str) -> bool:
        reply = await self._request_app("GET", ref, "/starred", params={"key": star_key})
        return self._transport.read(StarState, reply).starred

    async def ran(self, ref: str, star_key: str | None = None) -> None:
        """Count a run towards trending."""
        body = {"star_key": star_key} if star_key else {}
        await self._request_app("POST", ref, "/ran", body)

    async def report(self, ref: str, reason: str = "") -> None:
        await self._request_app("POST", ref, "/report", {"reason": reason})

    async def account(self, creator_key: str) -> Account:
        return await self._transport.request(Account, "GET", "/v1/me", key=check_creator_key(creator_key))

    async def own_apps(self, creator_key: str) -> list[App]:
        """Return your apps in any state, each with its `status`."""
        return await fetch_own_apps(self._transport, creator_key)

    async def unpublish(self, ref: str, creator_key: str) -> None:
        await self._request_app("DELETE", ref, "", key=check_creator_key(creator_key))

    async def restore(self, ref: str, creator_key: str) -> None:
        await self._request_own_app("POST", ref, "/restore", creator_key)

    async def yank(self, ref: str, version: int, creator_key: str, *, undo: bool = False) -> None:
        action = "unyank" if undo else "yank"
        await self._request_app("POST", ref, f"/versions/{version:d}/{action}", key=check_creator_key(creator_key))

    async def add_key(
        self,
        new_key: str,
        creator_key: str,
        *,
        scope: KeyScope = "full",
        apps: Sequence[str] | None = None,
        name: str = "",
    ) -> str:
        """Add a key to your account, and return its id. `apps` are the only ones that a `publish` key may publish."""
        body: dict[str, Any] = {"key": new_key}
        if name:
            body["name"] = key_name(name)
        if scope != "full" or apps is not None:
            body["scope"] = scope
            body["apps"] = None
        if apps is not None:
            body["apps"] = [await self._resolve_id(ref) for ref in apps]
        added = await self._transport.request(KeyAdded, "POST", "/v1/me/keys", body, key=check_creator_key(creator_key))
        return added.id

    async def revoke_key(self, key_id: str, creator_key: str) -> None:
        await self._transport.json(
            "DELETE", f"/v1/me/keys/{quote(key_id, safe='')}", key=check_creator_key(creator_key)
        )

    async def _request_app(self, method: str, ref: str, action: str, body: Any = None, **options: Any) -> Json:
        app_id = await self._resolve_id(ref)
        return await self._transport.json(method, f"/v1/apps/{app_id}{action}", body, **options)

    async def _request_own_app(self, method: str, ref: str, action: str, key: str, body: Any = None) -> Json:
        app_id = await self._resolve_own_id(ref, key)
        return await self._request_app(method, app_id, action, body, key=check_creator_key(key))

    async def _resolve_own_id(self, ref: str, creator_key: str) -> str:
        """Return the id of one of your apps. The slug of an app that is not listed is only in its owner's list."""
        app_id = id_in_ref(ref)
        if app_id:
            return app_id
        ids_by_slug = {app.slug: app.id for app in await self.own_apps(creator_key)}
        return await self._resolve_id(ids_by_slug.get(ref, ref))

    async def _resolve_id(self, ref: str) -> str:
        app_id = id_in_ref(ref)
        if app_id:
            return app_id
        card = await self.get(ref)
        return fields.app_id(card.id)


def other_registry(url: str | None) -> RegistryClient:
    """Return a client for an address from an app's files or a link.

    It gets COMFY_APPS_TOKEN only if the settings name that registry.
    """
    token = tokens.token_for(url or own_registry())
    return RegistryClient(url, token=token or "")
