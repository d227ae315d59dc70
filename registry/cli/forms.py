"""An app's form, as `show` and `run --inputs` print it."""

from ..bundle.fields import excerpt
from ..bundle.model import CheckedApp, FormInput
from . import output


def show(app: CheckedApp) -> None:
    if not (inputs := app.form.inputs):
        return output.say("The app's form has no inputs.")

    def row(item: FormInput) -> tuple[str, ...]:
        default = "" if item.required else excerpt(app.value_of(item))
        marks = ", ".join(filter(None, ("required" * bool(item.required), "advanced" * bool(item.advanced))))
        return item.label, item.key, item.takes, default, marks, item.help or ""

    has_help = any(item.help for item in inputs)
    return output.table(("Input", "Key", "Kind", "Default", "", "Help" * has_help), map(row, inputs))
