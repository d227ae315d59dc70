"""This tool reads the set of apps as a lock file. Only the user can sync a machine to one."""

from ..bundle.jsonio import Json
from ..local.locks.resolve import make_lock
from .calls import Arguments, Call, Tools

tools = Tools()


@tools.register(Arguments, read_only=True)
async def get_lock(call: Call, arguments: Arguments) -> Json:
    """The installed apps as a lock file: each one's version, digest, models and packs. The user can sync to it."""
    enabled_ids = {app.id for app in await call.apps()}
    locked = await make_lock(call.store, call.comfyui, only=enabled_ids, progress=call.progress)
    return locked.as_json()
