from ..attachments import editors, examples, pipeline
from ..context import Registry


async def upload(registry: Registry, key_hash: str, app_id: str, file: pipeline.Attachment) -> None:
    await pipeline.attach(registry, editors.OwnerEditor(key_hash), app_id, file)


check = examples.check  # SHIM
add = examples.add  # SHIM
arrange = examples.arrange  # SHIM
Checked = examples.ExampleFile  # SHIM
