"""What a new publish must keep to, though an app that is stored or installed already need not."""

from typing import Any

from .dependencies.model_files import model_uses
from .dependencies.requirements import with_slashes
from .errors import InvalidApp
from .jsonio import Json, member
from .limits import MAX_DEPENDENCIES, MAX_PROMPT_NAME


def check_names(prompt: Any) -> None:
    """Before anything copies a name. That is also before the check for secrets, so only a short number is quoted."""
    too_long = f"of more than {MAX_PROMPT_NAME:,} characters"
    for node_id, node in prompt.items() if isinstance(prompt, dict) else ():
        if len(node_id) > MAX_PROMPT_NAME:
            raise InvalidApp(f"the prompt has a node id {too_long}")
        if max(map(len, member(node, "inputs")), default=0) > MAX_PROMPT_NAME:
            numbered = len(node_id) <= 15 and node_id.replace(":", "").isdecimal()
            raise InvalidApp(f"{f'prompt node {node_id}' if numbered else 'the prompt'} has an input name {too_long}")


def check_model_count(checked_prompt: Json) -> None:
    if len({with_slashes(use.value) for use in model_uses(checked_prompt)}) > MAX_DEPENDENCIES:
        raise InvalidApp(f"the app needs more than {MAX_DEPENDENCIES:,} models")
