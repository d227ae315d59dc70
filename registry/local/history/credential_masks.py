"""Credentials are kept out of the history: those among a run's values, and their echoes in what ComfyUI reports."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from ...bundle.jsonio import Json, member
from ...bundle.model import CheckedApp
from ...bundle.secrets import names, suspects
from ...bundle.secrets.credentials import credential_in, is_credential
from ...comfyui.jobs import JobHistory
from .records import UsedValue, ValueSource

MASK = "••••••••"
SHORTEST_ECHO = 6  # anything shorter is in other texts by chance

# ComfyUI's reports cannot be read without these.
_NEVER_MASKED = ("node_id", "nodes", "executed", "type")


def used_values(app: CheckedApp, prompt: Json, sources: dict[str, ValueSource]) -> list[UsedValue]:
    """Return the values that the patched `prompt` has for the form's inputs, and then for the others in `sources`."""
    credentials = _credentials_by_key(prompt, app.form.as_json())
    form_keys = [item.key for item in app.form.inputs]
    used = []
    for key in dict.fromkeys([*form_keys, *sources]):
        node_id, _, widget = key.partition(".")
        value = prompt[node_id]["inputs"].get(widget)
        label = key
        if key in app.fields:
            label = app.fields[key].label
        holds_credential = isinstance(value, dict) and bool(credential_in(json.dumps(value), widget))
        masked = key in credentials or holds_credential
        if masked:
            value = MASK
        used.append(UsedValue(key, label, value, sources.get(key, "default"), masked))
    return used


def secrets_of(history: JobHistory, used: list[UsedValue]) -> set[str]:
    """Return the texts in a job's prompt that are credentials, or that hold one."""
    secrets = set(_credentials_by_key(history.prompt, {}).values())
    for item in used:
        if item.masked:
            node_id, _, widget = item.key.partition(".")
            inputs = member(member(history.prompt, node_id), "inputs")
            secrets.update(_secret_texts(inputs.get(widget), widget))
    # The workflow can have the same credential in another text, such as one whose choices are not made yet.
    for secret in list(secrets):
        secrets.update(word for word in secret.split() if credential_in(word, ""))
    return secrets


def without_credentials(history: JobHistory, used: list[UsedValue]) -> JobHistory:
    """Return a history with its credentials masked. A crash repeats its node's inputs, and a node can print them."""
    secrets = secrets_of(history, used)
    if secrets:
        history = replace(history, outputs=_masked(history.outputs, "", secrets, lookalikes=False))
    if history.failure:
        history = replace(history, status=_masked(history.status, "", secrets, lookalikes=True))
    return history


def _credentials_by_key(prompt: Json, form: Json) -> dict[str, str]:
    """Return a prompt's credentials. Unlike in publishing, any text counts under a name that plainly asks for one."""
    labels = {f"{item['nodeId']}.{item['widget']}": item["label"] for item in form.get("inputs", ())}
    credentials = {}
    for key, widget, text in _text_inputs(prompt):
        if _asks_for_credential(widget, labels.get(key, "")) or credential_in(text, widget):
            credentials[key] = text
    for suspect in suspects.suspects_in_prompt(prompt, form):
        if is_credential(suspect.value, suspect.kind):
            credentials[f"{suspect.node_id}.{suspect.field}"] = suspect.value
    return credentials


def _asks_for_credential(widget: str, label: str) -> bool:
    if names.kind_of(widget) == "password":
        return True
    return bool(names.kind_of_title(widget) or names.kind_of_title(label))


def _text_inputs(prompt: Json) -> Iterator[tuple[str, str, str]]:
    """Yield the key, the widget and the text of each input that holds some text."""
    for node_id in prompt:
        inputs = member(member(prompt, node_id), "inputs")
        for widget, value in inputs.items():
            if value and isinstance(value, str):
                yield f"{node_id}.{widget}", widget, value


def _secret_texts(value: Any, name: str) -> Iterator[str]:
    """Yield a masked text itself, or the credentials inside a masked structure."""
    if isinstance(value, str) and value:
        yield value
        return
    if isinstance(value, dict):
        members = list(value.items())
    elif isinstance(value, list):
        members = [(name, item) for item in value]
    else:
        return
    for key, item in members:
        if credential_in(json.dumps({key: item}), key):
            yield from _secret_texts(item, key)


def _masked(value: Any, name: str, secrets: Collection[str], lookalikes: bool) -> Any:
    """Return a JSON value with the secrets in it masked.

    With `lookalikes`, so is whatever looks like a credential, such as one that a node read from a file.
    """
    if isinstance(value, dict):
        return {key: _masked(item, key, secrets, lookalikes) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, name, secrets, lookalikes) for item in value]
    if not isinstance(value, str) or name in _NEVER_MASKED:
        return value
    if value in secrets:
        return MASK
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_ECHO:
            value = value.replace(secret, MASK)
    if lookalikes and credential_in(value, name):
        return _with_lookalikes_masked(value, name)
    return value


def _with_lookalikes_masked(text: str, name: str) -> str:
    """Mask the words that look like credentials, or the whole text if that is not enough."""

    def masked_word(word: re.Match[str]) -> str:
        return MASK if credential_in(word[0], name) else word[0]

    text = re.sub(r"\S+", masked_word, text)
    if credential_in(text, name):
        return MASK
    return text
