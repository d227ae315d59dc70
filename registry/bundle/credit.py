"""An app that is made from another's workflow records which one.

The record travels in the workflow's `extra`, which ComfyUI keeps through edits, saves and outputs. The validator copies
it into the manifest, where it outlasts a hidden workflow. It has no name in it, since a bundle can never be changed.
"""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from . import fields
from .jsonio import Json, member
from .limits import MAX_VERSION

KEY = "comfy_apps_based_on"


class Credit(BaseModel):
    """A Credit names the version of another app that this one was made from. It is its creator's claim."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: Annotated[str, Field(pattern=f"^{fields.UUID.pattern}$")]
    version: Annotated[int, Field(ge=1, le=MAX_VERSION)]


def read_credit(app_id: str, stated: Any, workflow: Json | None) -> Credit | None:
    """Return the credit in the workflow, or else the one that is stated. One that makes no sense is passed over."""
    for candidate in (member(workflow, "extra").get(KEY), stated):
        try:
            credit = Credit.model_validate(candidate)
        except ValidationError:
            continue
        if credit.id.lower() != app_id:
            return Credit(id=credit.id.lower(), version=credit.version)
    return None


def with_credit(workflow: Json, app_id: str, version: int) -> Json:
    """Return a published app's workflow as it is handed out, so that whatever is made of it credits that app."""
    extra = {**member(workflow, "extra"), KEY: {"id": app_id, "version": version}}
    return {**workflow, "extra": extra}
