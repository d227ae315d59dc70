"""Publishes a request. If that updates an app, the app keeps whatever the request omits."""

from dataclasses import replace
from functools import partial

from ...protocol.replies import PublishReply
from ...storage import apps
from ...storage.blobs.store import MissingBlob
from ..accounts import own_apps, owners
from ..context import Registry
from . import uploads
from .submissions import Submission


async def publish(registry: Registry, submission: Submission, sender: str) -> PublishReply:
    """Fill in what a submission omits from the app's latest version, and publish it."""
    while True:
        completed = await _with_omitted_parts(registry, submission, sender)
        try:
            async with registry.publishing:
                return await uploads.publish(registry, completed)
        except uploads.Overtaken:
            if submission.listing.after_version is not None:
                raise
            # The sender named no version to follow, so the omitted parts are taken from the one that came between.


async def _with_omitted_parts(registry: Registry, submission: Submission, sender: str) -> Submission:
    if not submission.omitted:
        return submission
    app_id = submission.release.app_id
    async with registry.db.autocommit() as connection:
        app = await apps.find(connection, app_id)
    if app is None or app.version == 0:  # an imported app may have no version yet
        return submission
    from . import browser_files  # it brings ComfyUI's side along, which a server that needs none of it is spared

    await owners.require_own_or_new(registry, submission.key_hash, app_id)
    latest = await own_apps.latest_bundle(registry, submission.key_hash, app_id)
    if submission.listing.after_version is None:
        submission = submission.following(app.version)
    try:
        latest_bundle = await registry.blobs.get(latest.digest)
    except MissingBlob:
        latest_bundle = b""

    # Both bundles go to the worker as bytes, which are cheap to hand over, so the submission goes without its own.
    sent_bundle = submission.release.blob.data
    empty_blob = replace(submission.release.blob, data=b"")
    without_bundle = replace(submission, release=replace(submission.release, blob=empty_blob))
    work = partial(browser_files.keep_omitted, without_bundle, len(sent_bundle))
    return await registry.offload(work, sent_bundle + latest_bundle, sender)
