"""The user's Comfy account, which partner nodes need. It goes to ComfyUI with a job, and nowhere else."""

import os
from dataclasses import asdict, dataclass, field
from typing import Self

from ..bundle.jsonio import Json, member
from ..client.permission import require_user
from .definitions import account_inputs

ADVICE = "sign in on ComfyUI's page to use the tab, or set COMFY_API_KEY; agents also need COMFY_APPS_MCP_CREDITS=on"


@dataclass(frozen=True)
class Account:
    api_key_comfy_org: str = field(default="", repr=False)
    auth_token_comfy_org: str = field(default="", repr=False)
    is_this_machines: bool = False

    @classmethod
    def from_environment(cls) -> Self:
        return cls(os.environ.get("COMFY_API_KEY", "").strip(), is_this_machines=True)

    def for_prompt(self, prompt: Json, object_info: Json) -> dict[str, str]:
        """A job's `extra_data`: only what one of its nodes asks for."""
        asked = {name for node in prompt.values() for name in account_inputs(member(object_info, node["class_type"]))}
        extra = {name: value for name, value in asdict(self).items() if value and name in asked}
        if extra and self.is_this_machines:
            require_user()
        return extra
