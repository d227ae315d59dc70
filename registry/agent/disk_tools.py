"""This tool shows what the models on the disk are for. An agent cannot delete them."""

from pydantic import Field

from ..bundle.jsonio import Json
from ..local.disk_use import report
from .calls import Arguments, Call, Tools

tools = Tools()


class DiskArguments(Arguments):
    limit: int = Field(30, ge=1, le=500)


@tools.register(DiskArguments, read_only=True)
async def get_disk_use(call: Call, arguments: DiskArguments) -> Json:
    """The largest models with the apps that use them, and the bytes that removing each app would free."""
    facts = (await report.read(call.store, call.comfyui)).as_json()
    visible_ids = {app.id for app in await call.apps()}
    facts["file_count"] = len(facts["files"])
    facts["files"] = facts["files"][: arguments.limit]
    for holder in (facts, *facts["files"]):
        holder["apps"] = [app for app in holder["apps"] if app["id"] in visible_ids]
    facts["unreadable_count"] = len(facts.pop("doubts"))  # their sentences have local paths
    return facts
