"""The files that an app's inputs start with: its creator's samples, or else files that ComfyUI may have."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from ...bundle.dependencies.samples import Sample
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client.client import other_registry
from ...client.dependencies import fetch_sample
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.definitions import needed_nodes, node_specs
from ...disk import safe_name
from ..packing.form import upload_kind


@dataclass(frozen=True)
class InputFile:
    node_id: str
    widget: str
    value: str
    label: str | None  # if it is on the form
    sample: Sample | None

    @property
    def key(self) -> str:
        return f"{self.node_id}.{self.widget}"

    @property
    def name_here(self) -> str:
        """A sample's digest is in its name, since many ComfyUIs have some other `image.png`."""
        if not self.sample:
            return self.value
        name = PurePosixPath(safe_name(files.as_input(self.value).filename))
        return f"{name.stem[:100]}-{self.sample.sha256[:12]}{name.suffix}"


def of_app(app: CheckedApp, object_info: Json) -> list[InputFile]:
    samples, found = {sample.value: sample for sample in app.deps.samples}, []
    for node_id in needed_nodes(app.prompt, object_info):
        specs = node_specs(object_info, node := app.prompt[node_id])
        for widget, value in node["inputs"].items():
            takes_file = upload_kind(node["class_type"], widget, specs.get(widget))
            if takes_file and isinstance(value, str) and value not in ("", "none"):
                field = app.fields.get(f"{node_id}.{widget}")
                found.append(InputFile(node_id, widget, value, field.label if field else None, samples.get(value)))
    return found


async def is_here(comfyui: ComfyUI, file: InputFile) -> bool:
    return not await files.is_gone(comfyui, files.as_input(file.name_here))


async def bring_sample(comfyui: ComfyUI, registry: str | None, app: CheckedApp, file: InputFile) -> None:
    assert file.sample
    async with other_registry(registry) as client:
        raw = await fetch_sample(client, app.manifest.id, file.sample)
    await files.upload(comfyui, file.name_here, raw)
