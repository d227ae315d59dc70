"""Keeps credentials out of the history: those among a run's values, and their echoes in what ComfyUI reports."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...bundle.secrets import names
from ...bundle.secrets import suspects as wiring
from ...bundle.secrets.credentials import credential_in, is_credential
from ...comfyui.jobs import History
from .records import Source, Used

MASK = "••••••••"
SHORTEST_ECHO = 6  # anything shorter is in other texts by chance


def used_values(app: CheckedApp, prompt: Json, sources: dict[str, Source]) -> list[Used]:
    """The form's inputs, and then the others in `sources`, as the patched `prompt` has them."""
    secret, found = _credentials(prompt, app.form.as_json()), []
    for key in dict.fromkeys([*(item.key for item in app.form.inputs), *sources]):
        node_id, _, widget = key.partition(".")
        value, label = prompt[node_id]["inputs"].get(widget), app.fields[key].label if key in app.fields else key
        masked = key in secret or (isinstance(value, dict) and bool(credential_in(json.dumps(value), widget)))
        found.append(Used(key, label, MASK if masked else value, sources.get(key, "default"), masked))
    return found


def secrets_of(history: History, used: list[Used]) -> set[str]:
    """Returns the texts in a job's prompt that are credentials, or that hold one."""
    secrets = set(_credentials(history.prompt, {}).values())
    for item in used:
        if item.masked:
            node_id, _, widget = item.key.partition(".")
            value = member(member(history.prompt, node_id), "inputs").get(widget)
            secrets.update(_secret_texts(value, widget))
    # The workflow can have the same credential in another text, such as one whose choices are not made yet.
    words = {word for secret in secrets for word in secret.split() if credential_in(word, "")}
    return secrets | words


def _secret_texts(value: Any, name: str) -> Iterator[str]:
    """Yields a masked text itself, or the credentials inside a masked structure."""
    if isinstance(value, str) and value:
        yield value
    if not isinstance(value, dict | list):
        return
    members = value.items() if isinstance(value, dict) else [(name, item) for item in value]
    for key, item in members:
        if credential_in(json.dumps({key: item}), key):
            yield from _secret_texts(item, key)


def without_credentials(history: History, used: list[Used]) -> History:
    """A crash repeats its node's inputs, and a node can print what it was given."""
    secrets = secrets_of(history, used)
    outputs = _hidden(history.outputs, "", secrets, search=False) if secrets else history.outputs
    status = _hidden(history.status, "", secrets, search=True) if history.failure else history.status
    return replace(history, outputs=outputs, status=status)


def _credentials(prompt: Json, form: Json) -> dict[str, str]:
    """By key. Stricter than publishing: under a name that says so plainly, any text counts."""
    labels = {f"{item['nodeId']}.{item['widget']}": item["label"] for item in form.get("inputs", ())}
    found = {
        key: text
        for key, widget, text in _texts(prompt)
        if names.kind_of(widget) == "password"
        or any(names.kind_of_title(name) for name in (widget, labels.get(key, "")))
        or credential_in(text, widget)
    }
    suspects = wiring.in_prompt(prompt, form)
    return found | {f"{one.node_id}.{one.field}": one.value for one in suspects if is_credential(one.value, one.kind)}


def _texts(prompt: Json) -> Iterator[tuple[str, str, str]]:
    for node_id in prompt:
        for widget, value in member(member(prompt, node_id), "inputs").items():
            if value and isinstance(value, str):
                yield f"{node_id}.{widget}", widget, value


def _hidden(value: Any, name: str, secrets: Collection[str], search: bool) -> Any:
    """With `search`, also what only looks like a credential, such as one that a node read from a file."""
    if isinstance(value, dict):
        return {key: _hidden(item, key, secrets, search) for key, item in value.items()}
    if isinstance(value, list):
        return [_hidden(item, name, secrets, search) for item in value]
    if not isinstance(value, str) or name in ("node_id", "nodes", "executed", "type"):
        return value
    if value in secrets:
        return MASK
    for secret in sorted(secrets, key=len, reverse=True):
        value = value.replace(secret, MASK) if len(secret) >= SHORTEST_ECHO else value
    if search and credential_in(value, name):
        value = re.sub(r"\S+", lambda word: MASK if credential_in(word[0], name) else word[0], value)
        return MASK if credential_in(value, name) else value
    return value
