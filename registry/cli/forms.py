"""An app's form, as `show` and `run --inputs` print it."""

from ..bundle.fields import excerpt
from ..bundle.model import CheckedApp, FormInput
from . import output


def show(app: CheckedApp) -> None:
    inputs = app.form.inputs
    if not inputs:
        output.say("The app's form has no inputs.")
        return
    help_heading = "Help" if any(item.help for item in inputs) else ""
    output.table(("Input", "Key", "Kind", "Default", "", help_heading), [_row(app, item) for item in inputs])


def _row(app: CheckedApp, item: FormInput) -> tuple[str, ...]:
    default = "" if item.required else excerpt(app.value_of(item))
    marks = []
    if item.required:
        marks.append("required")
    if item.advanced:
        marks.append("advanced")
    return item.label, item.key, item.takes, default, ", ".join(marks), item.help or ""
