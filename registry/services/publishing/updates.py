"""A publish request that updates an app keeps what it omits."""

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
    while True:
        whole = await _with_omitted(registry, submission, sender)
        try:
            async with registry.publishing:
                return await uploads.publish(registry, whole)
        except uploads.Overtaken:
            if submission.extras.after_version is not None:
                raise
            # Otherwise what it omits is taken anew, from the version that came between.


async def _with_omitted(registry: Registry, submission: Submission, sender: str) -> Submission:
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
    if submission.extras.after_version is None:
        submission = replace(submission, extras=replace(submission.extras, after_version=app.version))
    try:
        earlier = await registry.blobs.get(latest.digest)
    except MissingBlob:
        earlier = b""
    sent = submission.release.blob.data
    # The bundles go as bytes, which are cheap to hand over.
    bare = replace(submission, release=replace(submission.release, blob=replace(submission.release.blob, data=b"")))
    work = partial(browser_files.keep_omitted, bare, len(sent))
    return await registry.offload(work, sent + earlier, sender)
