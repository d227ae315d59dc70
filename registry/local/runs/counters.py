"""How often each app's counting seeds have moved, kept in the config folder."""

from contextlib import suppress

import filelock

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...client.identity import config_file
from ...disk import write_file
from ..store.folder import read_json


def count(app_id: str, keys: set[str], advance: bool) -> dict[str, int]:
    """The earlier runs under each key. A key names its starting value, so a new one starts again."""
    (file := config_file("counters") / f"{app_id}.json").parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(file.with_name(".lock")):
        saved: Json = {}
        with suppress(InvalidApp):
            saved = read_json(file)
        counts = {key: number if isinstance(number := saved.get(key), int) else 0 for key in keys}
        if advance:
            write_file(file, jsonio.dumps(saved | {key: number + 1 for key, number in counts.items()}))
    return counts
