"""An app's form, as `show` and `run --inputs` print it."""

from ..bundle.fields import excerpt
from ..bundle.graphs.masks import MaskInput
from ..bundle.model import CheckedApp, FormInput
from ..local.runs import masks
from . import output


def show(app: CheckedApp) -> None:
    inputs = app.form.inputs
    if not inputs:
        output.say("The app's form has no inputs.")
        return
    help_heading = "Help" if any(item.help for item in inputs) else ""
    takers = masks.inputs_of(app.prompt, {})
    rows = [_row(app, item, takers.get(item.key)) for item in inputs]
    output.table(("Input", "Key", "Kind", "Default", "", help_heading), rows)


def _row(app: CheckedApp, item: FormInput, taker: MaskInput | None) -> tuple[str, ...]:
    default = "" if item.required else excerpt(app.value_of(item))
    marks = []
    if item.required:
        marks.append("required")
    if taker:
        marks.append("needs a mask" if taker.is_needed else "takes a mask")
    if item.advanced:
        marks.append("advanced")
    return item.label, item.key, item.takes, default, ", ".join(marks), item.help or ""
