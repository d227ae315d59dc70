"""Takes in an app that was published somewhere else, under its own id, slug and version numbers."""

from dataclasses import dataclass, field
from typing import Any

from ...bundle import fields, jsonio
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_BUNDLE_BYTES
from ...bundle.secrets.scan import check_secrets
from ...bundle.validate import check_app
from .. import slugs
from .releases import Release, release_of


@dataclass(frozen=True)
class LeftOut:
    id: str
    slug: str
    reason: str


@dataclass
class CopyOutcome:
    """A CopyOutcome counts what a mirror or an import did."""

    versions: int = 0
    removals: int = 0
    erasures: int = 0
    left_out: list[LeftOut] = field(default_factory=list)

    def leave_out(self, app_id: Any, slug: Any, reason: object) -> None:
        """Note an app that could not be copied. Its id and slug are a stranger's, and may be of any type."""
        self.left_out.append(LeftOut(fields.excerpt(app_id), fields.excerpt(slug, 200), str(reason)))


def worker_release(app_id: str, creator_name: str, manifest_keys: Json, raw: bytes) -> Release:
    """Check a Worker's bundle as a publish is checked. `manifest_keys` are those that the Worker keeps apart."""
    if len(raw) > MAX_BUNDLE_BYTES:
        raise InvalidApp("the bundle is larger than 16 MiB")
    document = jsonio.loads_object(raw, "the bundle")
    manifest = {**jsonio.member(document, "manifest"), **manifest_keys, "id": app_id}
    prompt = document.get("prompt")
    workflow = document.get("workflow")
    check_secrets({"prompt": prompt, "workflow": workflow, "manifest": manifest, "creator name": creator_name})
    return release_of(check_app(manifest, prompt, workflow))


def checked_slug(slug: Any) -> str:
    if not isinstance(slug, str) or not slugs.SLUG.fullmatch(slug):
        raise InvalidApp("its slug is not of the form creator/name")
    return slug
