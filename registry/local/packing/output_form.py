"""A run embeds its app's form in the outputs, since the graphs do not tell what the author changed about it.

It stands beside the workflow and not in it, or it would outlive later changes on the canvas.
"""

from dataclasses import replace

from ...bundle import fields, jsonio
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.private_files import without_file_lists

KEY = "comfy_apps_form"


def to_embed(app: CheckedApp) -> Json:
    """As part of a manifest. The defaults are left out, since the output's own values take their place."""
    marks = app.manifest.edited
    return {
        "appMode": without_file_lists(app.manifest.form, app.prompt).model_dump(
            by_alias=True, exclude_none=True, exclude={"inputs": {"__all__": {"default"}}}
        ),
        "edited": marks and [mark for mark in marks if not mark.endswith(":default")],
    }


def read(embedded: Json | str | None) -> Json:
    what = "the form in the output"
    value = jsonio.loads(embedded.encode(errors="replace"), what) if isinstance(embedded, str) else embedded
    return fields.mapping(value, what)


def with_defaults(app: CheckedApp) -> CheckedApp:
    form = app.manifest.form
    inputs = [item.model_copy(update={"default": app.value_of(item)}) for item in form.inputs]
    return replace(app, manifest=app.manifest.model_copy(update={"form": form.model_copy(update={"inputs": inputs})}))
