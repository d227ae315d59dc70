from ..attachments import editors, pipeline, samples
from ..context import Registry


async def upload(registry: Registry, key_hash: str, app_id: str, file: pipeline.Attachment) -> None:
    await pipeline.attach(registry, editors.OwnerEditor(key_hash), app_id, file)


check = samples.check  # SHIM
require_wanted = samples.require_wanted  # SHIM
withdraw = samples.withdraw  # SHIM
held = samples.held  # SHIM
