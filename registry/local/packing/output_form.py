"""A run embeds its app's form in the outputs, since the graphs do not tell what the author changed about it.

It stands beside the workflow and not in it, or it would outlive later changes on the canvas.
"""

from ...bundle import fields, jsonio
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.private_files import without_file_lists
from ...bundle.surrogates import to_utf8

KEY = "comfy_apps_form"


def to_embed(app: CheckedApp) -> Json:
    """Return the form as part of a manifest. It has no defaults, since the output's own values take their place."""
    form = without_file_lists(app.manifest.form, app.prompt)
    marks = app.manifest.edited
    if marks:
        marks = [mark for mark in marks if not mark.endswith(":default")]
    return {
        "appMode": form.model_dump(by_alias=True, exclude_none=True, exclude={"inputs": {"__all__": {"default"}}}),
        "edited": marks,
    }


def read(embedded: Json | str | None) -> Json:
    what = "the form in the output"
    if isinstance(embedded, str):
        embedded = jsonio.loads(to_utf8(embedded), what)
    return fields.mapping(embedded, what)


def with_defaults(app: CheckedApp) -> CheckedApp:
    """Return the app with the prompt's values as its form's defaults."""
    inputs = [item.model_copy(update={"default": app.value_of(item)}) for item in app.manifest.form.inputs]
    return app.with_inputs(inputs)
