"""An offer is the part of an app's form that one device may see and set."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.private_files import names_files
from ...bundle.reach.names import InputRoles
from ...bundle.reach.roles import Role
from ...comfyui.definitions import custom_choices
from ..history import credential_masks
from ..runs import dynamic_inputs
from ..runs import masks as run_masks
from ..runs.values import InputTarget, find_target, label_of
from ..setup import input_files
from .state import Device, Refused

_PLAIN_TEXT = (Role.HARMLESS, Role.PROSE, Role.UNKNOWN)
# What is wired into such an input chooses a file to read, an address or code.
_OPENED = (Role.READ_PATH, Role.READ_ANYWHERE, Role.INPUT_NAME, Role.ADDRESS, Role.CODE, Role.FORMULA)
_MODEL_IN_TEXT = re.compile(r"embedding:[^\s,()]+|<lora:[^:>]+", re.IGNORECASE)


@dataclass(frozen=True)
class Offer:
    content: CheckedApp
    object_info: Json
    device: Device
    targets: dict[str, InputTarget]  # by key, the inputs that the device may set
    private: set[str]  # the keys of those whose own value it may not see: credentials, and the host's files

    def needs_upload(self, key: str) -> bool:
        """Say whether an input needs the device's own file, since the app's is one of the host's."""
        return key in self.private and bool(self.targets[key].upload)

    def key_of(self, name: str) -> str:
        return self._target(name).key

    def check_file(self, key: str, value: object) -> None:
        """Refuse a file that is neither the device's own upload nor the one that the form shows."""
        target = self._target(key)
        if isinstance(value, str) and value in self.device.uploads:
            return
        samples = [file.name_in_comfyui for file in input_files.of_app(self.content, self.object_info) if file.sample]
        if target.upload and key not in self.private and value in (target.current, *samples):
            return
        raise Refused(f'"{self._label(key)}" takes a file that this device has uploaded')

    def checked_values(self, values: Mapping[str, Any], masks: Mapping[str, Any]) -> Json:
        """Return the values to run with, by key, or refuse one that the form does not offer."""
        checked = {}
        for name, value in values.items():
            target = self._target(name)
            is_left_blank = value == "" and (target.key in self.private or bool(target.upload))
            if is_left_blank:
                continue
            if target.key in checked:
                raise InvalidApp(f'"{excerpt(name)}" names an input that is already given under another name')
            if target.upload:
                self.check_file(target.key, value)
            else:
                self._check_choice(target, value)
                self._check_text(target, value)
            checked[target.key] = value

        masked_keys = set()
        for name, mask in masks.items():
            key = self._target(name).key
            if not isinstance(mask, str) or mask not in self.device.uploads:
                raise Refused(f'the mask for "{self._label(key)}" must be a file that this device has uploaded')
            masked_keys.add(key)
        takers = run_masks.inputs_of(self.content.prompt, self.object_info)
        for key in self.targets:
            has_whole_mask = key in masked_keys and key in takers and takers[key].is_mask_only
            if self.needs_upload(key) and key not in checked and not has_whole_mask:
                raise InvalidApp(f'"{self._label(key)}" is required: give it a file')
        return checked

    def withheld_values(self) -> Json:
        """Return the app's own values for the required inputs that the device cannot set."""
        withheld = [item for item in self.content.form.inputs if item.required and item.key not in self.targets]
        return {item.key: self.content.prompt[item.node]["inputs"][item.widget] for item in withheld}

    def _check_choice(self, target: InputTarget, value: Any) -> None:
        """Hold a value to its list here, since a run checks only the inputs that the form calls lists."""
        if target.choices and str(value) not in map(str, target.choices):
            raise InvalidApp(f'"{self._label(target.key)}" must be one of its choices, not "{excerpt(value)}"')

    def _check_text(self, target: InputTarget, value: Any) -> None:
        """Refuse a guest's prompt that names a model which the app's own does not."""
        own_text = dynamic_inputs.typed_text(self.content, target.node_id, target.widget) or str(target.current)
        added = set(_MODEL_IN_TEXT.findall(str(value))) - set(_MODEL_IN_TEXT.findall(own_text))
        if added and self.device.is_guest:
            raise Refused(f'a guest cannot name a model of this computer in "{self._label(target.key)}"')

    def _target(self, name: str) -> InputTarget:
        for key, target in self.targets.items():
            if name in (key, label_of(self.content, key)):
                return target
        raise Refused(f'the form has no input "{excerpt(name)}"')

    def _label(self, key: str) -> str:
        return excerpt(label_of(self.content, key))


def offer_for(device: Device, content: CheckedApp, object_info: Json) -> Offer:
    credentials = {used.key for used in credential_masks.used_values(content, content.prompt, {}) if used.masked}
    samples = {sample.value for sample in content.deps.samples}
    feeders = _feeders_of_opened_inputs(content.prompt)
    targets = {}
    private = set()
    for item in content.form.inputs:
        target = find_target(content, item.key, object_info)
        if device.is_guest and not target.upload and _names_things_of_host(content, target, feeders):
            continue
        targets[item.key] = target
        has_hosts_file = bool(target.upload) and target.current not in ("", "none", *samples)
        if item.key in credentials or (device.is_guest and has_hosts_file):
            private.add(item.key)
    return Offer(content, object_info, device, targets, private)


def _names_things_of_host(content: CheckedApp, target: InputTarget, feeders: set[str]) -> bool:
    """Say whether an input chooses a model, a file, a folder, an address or code."""
    node = content.prompt[target.node_id]
    if not isinstance(target.current, str | dict) or custom_choices(node, target.widget):
        return False
    choices = target.choices or (target.field.choices if target.field else None) or []
    if target.kind == "model" or names_files(choices):
        return True
    role = InputRoles(node["class_type"]).of_input(target.widget)
    if role not in _PLAIN_TEXT:
        return True
    if role is Role.UNKNOWN and names_files([target.current]):
        return True
    return target.node_id in feeders and not choices


def _feeders_of_opened_inputs(prompt: Json) -> set[str]:
    """Return the nodes from which a wire leads, however far, into an input that is opened or run."""
    waiting = []
    for node in prompt.values():
        roles = InputRoles(node["class_type"])
        for widget, value in node["inputs"].items():
            if is_link(value) and roles.of_input(widget) in _OPENED:
                waiting.append(str(value[0]))
    feeders = set()
    while waiting:
        node_id = waiting.pop()
        if node_id in prompt and node_id not in feeders:
            feeders.add(node_id)
            waiting += [str(value[0]) for value in prompt[node_id]["inputs"].values() if is_link(value)]
    return feeders
