"""An app's file inputs start with its creator's samples, or else with files that ComfyUI may have."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from ...bundle.dependencies.deps import Sample
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client.client import other_registry
from ...client.dependencies import fetch_sample
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.definitions import needed_nodes, node_specs, upload_kind
from ...disk import safe_name


@dataclass(frozen=True)
class InputFile:
    """An InputFile is an input of the prompt that names a file."""

    node_id: str
    widget: str
    value: str
    label: str | None  # if it is on the form
    sample: Sample | None

    @property
    def key(self) -> str:
        return f"{self.node_id}.{self.widget}"

    @property
    def name_in_comfyui(self) -> str:
        """A sample's name has its digest in it, since many ComfyUIs have some other `image.png`."""
        if not self.sample:
            return self.value
        name = PurePosixPath(safe_name(files.as_input(self.value).filename))
        return f"{name.stem[:100]}-{self.sample.sha256[:12]}{name.suffix}"


def of_app(app: CheckedApp, object_info: Json) -> list[InputFile]:
    """Return the inputs that name a file, of the nodes that an output depends on."""
    samples = {sample.value: sample for sample in app.deps.samples}
    input_files = []
    for node_id in needed_nodes(app.prompt, object_info):
        node = app.prompt[node_id]
        specs = node_specs(object_info, node)
        for widget, value in node["inputs"].items():
            takes_file = upload_kind(node["class_type"], widget, specs.get(widget))
            names_file = isinstance(value, str) and value not in ("", "none")
            if takes_file and names_file:
                field = app.fields.get(f"{node_id}.{widget}")
                label = field.label if field else None
                input_files.append(InputFile(node_id, widget, value, label, samples.get(value)))
    return input_files


async def is_in_comfyui(comfyui: ComfyUI, file: InputFile) -> bool:
    return not await files.is_gone(comfyui, files.as_input(file.name_in_comfyui))


async def upload_sample(comfyui: ComfyUI, registry: str | None, app: CheckedApp, file: InputFile) -> None:
    """Fetch an input's sample from the registry, and put it among ComfyUI's inputs."""
    assert file.sample
    async with other_registry(registry) as client:
        raw = await fetch_sample(client, app.manifest.id, file.sample)
    await files.upload(comfyui, file.name_in_comfyui, raw)
