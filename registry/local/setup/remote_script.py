"""For a ComfyUI on another machine, this module writes the shell script that downloads models there."""

import inspect
import re
from pathlib import PurePosixPath

from ...client import addresses
from . import model_formats, remote_download, sites
from .plan import PlanItem, links_of
from .remote_download import Wanted

_START = """#!/bin/sh
exec "$(command -v python3 || command -v python)" - <<'END_OF_PROGRAM'
"""
_RELATIVE_IMPORT = re.compile(r"^from \..*\n", re.MULTILINE)


def write(models: list[PlanItem]) -> str:
    """Return the script, which exits non-zero unless each model has come whole."""
    lines = [_START]
    for module in (addresses, model_formats, remote_download):
        lines.append(_RELATIVE_IMPORT.sub("", inspect.getsource(module)))
    lines.append("MODELS = [")
    for model in models:
        link = links_of(model)[0]
        path = str(PurePosixPath(model.path or ""))
        token_variable = link.site.token_variable if link.site else None
        # `ascii` keeps a stranger's words on one line and inside their quotes.
        lines.append(f"    {Wanted(link.url, path, model.sha256, model.size, token_variable)!a},")
    lines.append("]")
    lines.append(f"sys.exit(download_all(MODELS, {sorted(sites.configured_origins())!a}))")
    lines.append("END_OF_PROGRAM")
    return "\n".join(lines) + "\n"
