"""Tells bundles that hold the same thing under another id or name."""

import hashlib
import json

from .model import CheckedApp

_INCIDENTAL_TO_A_WORKFLOW = ("id", "revision", "extra")


def content_digest(app: CheckedApp) -> str:
    """Return a digest of what an app holds, apart from its id and its names.

    Every value and text counts, so two apps do not share it just because they were made from one template.
    Registries keep these digests of what they have erased, and cannot work them out again: keep the recipe as it is.
    """
    manifest = app.manifest
    translations = manifest.translations or {}
    workflow = app.workflow or {}
    content = {
        "description": manifest.description,
        "translated": sorted(texts["description"] for texts in translations.values() if "description" in texts),
        "form": manifest.form.as_json(),
        "deps": app.deps.with_comfyui_version(None).stored,
        "prompt": app.prompt,
        "workflow": {name: part for name, part in workflow.items() if name not in _INCIDENTAL_TO_A_WORKFLOW},
    }
    return hashlib.sha256(json.dumps(content, sort_keys=True, check_circular=False).encode()).hexdigest()
