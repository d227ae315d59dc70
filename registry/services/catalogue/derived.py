"""What is worked out from a bundle when it is stored."""

import json

from ...bundle import jsonio
from ...bundle.limits import MIB
from ...bundle.model import CheckedApp
from ...bundle.needs.items import Needs
from ...storage.versions import Derived

# Raise it when `derive` would give a stored bundle another result, also through a change to the validator.
# `operations.rederiving` then brings the stored versions up to date.
RULES_REVISION = 1

_FORM_BYTES = MIB // 4


def derive(app: CheckedApp) -> Derived:
    form = app.manifest.form.as_json()
    inputs = form["inputs"]
    if len(jsonio.dumps(inputs)) > _FORM_BYTES:  # such as an image in base64 as a default
        inputs = [
            {name: value for name, value in item.items() if name not in ("default", "choices")} for item in inputs
        ]
    detail = {"inputs": inputs, "outputs": form["outputs"], "requirements": app.needs.as_json()}
    return Derived(jsonio.dumps(detail).decode(), RULES_REVISION)


def outputs_and_needs(detail: str) -> tuple[list[str], Needs]:
    """The kinds of output and the needs in a stored detail."""
    stored = json.loads(detail)
    return [output["kind"] for output in stored["outputs"]], Needs.from_json(stored["requirements"])
