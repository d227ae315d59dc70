"""Copies an app's attached files from a mirror's source. Each is checked here as an upload is."""

from ...client import RegistryClient, RegistryError
from ...client.dependencies import fetch_unchecked_sample
from ...client.examples import fetch_example
from ...client.transport import transport_of
from ...protocol.app_info import Example
from ...protocol.examples import arrangement_of, check_arrangement
from ...storage import apps
from ...storage import examples as stored_examples
from ..attachments import examples, pipeline, samples, thumbnails
from ..attachments.editors import MirrorEditor
from ..catalogue.examples import shown
from ..context import Registry


class AttachmentCopier:
    """An AttachmentCopier makes the files of our copy of an app agree with those at its source."""

    def __init__(self, registry: Registry, client: RegistryClient) -> None:
        self.registry = registry
        self.client = client
        self.editor = MirrorEditor(client.url)

    async def remove_thumbnail(self, app_id: str) -> None:
        async with pipeline.editing(self.registry, self.editor, app_id) as edit:
            await thumbnails.show(edit, None)

    async def copy_sample(self, app_id: str, digest: str) -> None:
        try:
            raw = await fetch_unchecked_sample(self.client, app_id, digest)
        except RegistryError as error:
            if error.status in (404, 410):  # the source's feed will say when it has the sample
                return
            raise
        sample = await samples.check(self.registry, digest, raw)
        await pipeline.attach(self.registry, self.editor, app_id, sample)

    async def withdraw_samples(self, app_id: str) -> None:
        """Drop our copies of an app's samples. Any that the source gets again come with a change."""
        async with pipeline.editing(self.registry, self.editor, app_id) as edit:
            await samples.drop_all(edit)

    async def copy_examples(self, app_id: str, remote_examples: list[Example]) -> None:
        """Show the source's examples, each under the id that it has there."""
        arrangement = check_arrangement(arrangement_of(remote_examples))
        async with self.registry.db.autocommit() as connection:
            app = await apps.find(connection, app_id)
            if app is None:
                return
            self.editor.require_may_change(app)
            local_examples = shown(app_id, await stored_examples.of_app(connection, app.number))
            if arrangement == arrangement_of(local_examples):
                return
            copied_ids = set(await examples.uploaded(connection, app.number))

        for example in remote_examples:
            if example.id in copied_ids:
                continue
            raw = await fetch_example(transport_of(self.client), app_id, example.id)
            file = await examples.check(self.registry, raw)
            await pipeline.attach(self.registry, self.editor, app_id, file.with_id(example.id))
            copied_ids.add(example.id)

        async with pipeline.editing(self.registry, self.editor, app_id) as edit:
            await examples.show(edit, arrangement)
