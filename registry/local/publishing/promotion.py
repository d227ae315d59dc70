"""Takes one version from a registry to another, as it is."""

import asyncio
import base64
import os
from dataclasses import dataclass

from ...bundle import fields, jsonio
from ...bundle.errors import AppError, Conflict, InvalidApp
from ...bundle.fields import split_version
from ...bundle.model import CheckedApp
from ...client import App, RegistryClient, RegistryError, Version, examples, identity
from ...client.dependencies import fetch_sample, has_sample, upload_sample
from ...client.download import check_bundle, fetch_bundle, fetch_unchecked_thumbnail
from ...client.transport import transport_of
from ...protocol.replies import Promoted

KEY_VARIABLE = "COMFY_APPS_TO_KEY"
TOKEN_VARIABLE = "COMFY_APPS_TO_TOKEN"
_UPLOAD_SECONDS = 300


@dataclass(frozen=True)
class Promotion:
    """`changed` is False if the other registry had it all already."""

    id: str
    slug: str
    version: int
    sha256: str | None
    changed: bool
    warnings: list[str]


async def promote(source: RegistryClient, target: RegistryClient, ref: str, shared_key: bool = False) -> Promotion:
    """Each step can be repeated, so one that was cut short is finished by promoting again."""
    if identity.registry_label(source.url) == identity.registry_label(target.url):
        raise InvalidApp(f"{target.url} is the registry that it comes from: give another with --to")
    warnings: list[str] = []
    card = await source.get(ref)
    _, wanted_version = split_version(ref)
    version = await _find_version(source, card, wanted_version or card.version)
    raw = await fetch_bundle(transport_of(source), card.id, version.version, version.sha256)
    app = await asyncio.to_thread(check_bundle, raw, card.id)
    key = await _key_for(target, card, shared_key, warnings)
    picture = await fetch_unchecked_thumbnail(transport_of(source), card.id) if card.has_thumbnail else None
    reply = await _send(target, key, card, version, raw, picture)
    try:
        changed = await _copy_samples(source, target, app, key, warnings)
        there = await target.get(card.id)
        if there.version <= version.version:  # a later version's examples are not ours to change
            changed |= await _copy_examples(source, target, card, there, key)
    except AppError as error:
        missing = f"{reply.slug}@{reply.version} is there, but not all its samples and examples"
        raise RegistryError(f"{missing} ({error}): promote it again") from error
    return Promotion(
        reply.id, reply.slug, reply.version, reply.sha256, reply.changed or changed, reply.warnings + warnings
    )


async def _find_version(source: RegistryClient, card: App, number: int) -> Version:
    if card.sha256 is None:
        raise InvalidApp(f"{source.url} keeps no versions: install the app, and publish its folder")
    version = next((one for one in await source.versions(card.id) if one.version == number), None)
    if version is None:
        raise RegistryError(f"{card.slug} has no version {number}: its latest is {card.version}", 404)
    if version.withdrawn:
        raise Conflict(f"{card.slug}@{number} is withdrawn")
    if version.yanked:
        raise Conflict(f"{card.slug}@{number} is yanked")
    return version


async def _key_for(target: RegistryClient, card: App, shared_key: bool, warnings: list[str]) -> str:
    """A registry could act with a key on any other that knows it, so a shared one goes only where the user says."""
    given = os.environ.get(KEY_VARIABLE)
    if given:
        return identity.checked_key(given, KEY_VARIABLE)
    if shared_key:
        return identity.creator_key(target.url)
    own_key = identity.own_key(target.url)
    if own_key:
        return own_key
    if identity.existing_key(target.url):
        # A key of its own would take the shared one's place there, and with it the user's apps.
        under_this_handle = await target.search(handle=card.handle, nsfw=True, limit=1)
        if under_this_handle.apps:
            raise Conflict(
                f"you have no key for {target.url} alone, and {card.handle} has apps there: give --shared-key if "
                f"they are under the key that you use everywhere, or else set {KEY_VARIABLE}"
            )
        warnings.append(
            f"Your shared key was not sent. {target.url} has got one of its own: see `comfy-apps key show`."
        )
    return identity.make_own_key(target.url)


async def _send(
    target: RegistryClient, key: str, card: App, version: Version, raw: bytes, picture: bytes | None
) -> Promoted:
    body = {
        "creator_name": card.creator,
        "nsfw": card.nsfw,
        "tags": card.tags,
        "license": card.license or "",
        "changelog": version.changelog,
        "bundle_b64": base64.b64encode(raw).decode(),
    }
    if version.version == card.version:  # the card has only the latest version's tasks
        body["tasks"] = card.tasks
    if picture:
        body["thumbnail_b64"] = base64.b64encode(picture).decode()
    transport = transport_of(target)
    path = f"/v1/apps/{fields.app_id(card.id)}/versions/{version.version}"
    try:
        reply = await transport.fetch("POST", path, jsonio.dumps(body), key=key, seconds=_UPLOAD_SECONDS)
    except RegistryError as error:
        if error.status == 404:  # as on the Worker
            raise RegistryError(f"{target.url} is an older registry, which cannot take a version as it is") from None
        raise
    return transport.read(Promoted, transport.parse(reply))


async def _copy_samples(
    source: RegistryClient, target: RegistryClient, app: CheckedApp, key: str, warnings: list[str]
) -> bool:
    app_id = app.manifest.id
    changed = False
    for sample in app.deps.samples:
        if await has_sample(target, app_id, sample):
            continue
        if await has_sample(source, app_id, sample):
            await upload_sample(target, app_id, await fetch_sample(source, app_id, sample), key)
            changed = True
        else:
            warnings.append(f'The sample "{fields.excerpt(sample.value)}" is not on {source.url} either.')
    return changed


async def _copy_examples(source: RegistryClient, target: RegistryClient, card: App, there: App, key: str) -> bool:
    """An app without any leaves those of the other registry alone."""
    if not card.examples:
        return False
    already_there = {example.id for example in there.examples}

    async def with_content(example: examples.PreparedExample) -> examples.PreparedExample:
        if example.id in already_there:
            return example
        raw = await examples.fetch_example(transport_of(source), card.id, example.id)
        return await asyncio.to_thread(examples.prepare_example, raw, "an example")

    groups = []
    for group in examples.existing_groups(card.examples):
        groups.append([await with_content(example) for example in group])
    return await examples.replace_examples(transport_of(target), card.id, groups, key)
