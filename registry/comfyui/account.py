"""Partner nodes need the user's Comfy account. It goes to ComfyUI with a job, and nowhere else."""

import os
from dataclasses import asdict, dataclass, field
from typing import Self

from ..bundle.jsonio import Json, member
from ..client.permission import require_user
from .definitions import account_inputs

ADVICE = "sign in on ComfyUI's page to use the tab, or set COMFY_API_KEY; agents also need COMFY_APPS_MCP_CREDITS=on"


@dataclass(frozen=True)
class ComfyAccount:
    """A ComfyAccount holds an API key or a sign-in token, under the names that `extra_data` has for them."""

    api_key_comfy_org: str = field(default="", repr=False)
    auth_token_comfy_org: str = field(default="", repr=False)
    is_this_machines: bool = False  # if so, only this machine's user may spend it

    @classmethod
    def from_environment(cls) -> Self:
        return cls(os.environ.get("COMFY_API_KEY", "").strip(), is_this_machines=True)

    def for_prompt(self, prompt: Json, object_info: Json) -> dict[str, str]:
        """Return the credentials for a job's `extra_data`: only those that one of its nodes asks for."""
        asked_for: set[str] = set()
        for node in prompt.values():
            asked_for |= account_inputs(member(object_info, node["class_type"]))
        credentials = {name: value for name, value in asdict(self).items() if value and name in asked_for}
        if credentials and self.is_this_machines:
            require_user()
        return credentials
