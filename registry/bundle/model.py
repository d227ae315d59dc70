"""The typed app. `validate.check_app` makes one; `as_json` gives each part as it is stored and sent."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from .dependencies.deps import read_needs
from .dependencies.requirements import Needs
from .dependencies.samples import Sample, read_samples
from .fields import is_number
from .jsonio import Json
from .limits import MAX_MODEL_BYTES, MAX_VRAM_GB
from .media_kinds import Medium, as_medium, file_taken, medium_made
from .translations import Translations

InputKind = Literal["text", "number", "combo", "toggle", "image", "video", "model", "seed", "color"]
OutputKind = Literal["images", "video", "text"]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)

    def as_json(self) -> Json:
        return self.model_dump(by_alias=True, exclude_none=True)


class _OnNode(_Part):
    node_id: Annotated[int, Field(alias="nodeId")]

    @property
    def node(self) -> str:
        """Its node's key in the prompt."""
        return str(self.node_id)


class FormInput(_OnNode):
    widget: str
    label: str
    kind: InputKind
    choices: list[Any] | None = None
    default: Any = None
    min: int | float | None = None
    max: int | float | None = None
    step: int | float | None = None
    seed_behavior: Annotated[str | None, Field(alias="seedBehavior")] = None
    control_after_generate: str | None = None
    node_type: Annotated[str | None, Field(alias="nodeType")] = None
    medium: Annotated[Medium | None, Field(description="Of a file for which `kind` has no word.")] = None
    advanced: Annotated[bool | None, Field(description="It is rarely changed.")] = None
    help: Annotated[str | None, Field(description="Plain text that explains it.")] = None
    required: Annotated[bool | None, Field(description="Each run must give it a value.")] = None

    @property
    def takes(self) -> str:
        return self.medium or self.kind

    @property
    def key(self) -> str:
        """What a run's values call it, whatever its label."""
        return f"{self.node_id}.{self.widget}"


class FormOutput(_OnNode):
    kind: OutputKind
    medium: Annotated[Medium | None, Field(description="What it makes, if `kind` has no word for that.")] = None

    @property
    def makes(self) -> str:
        return self.medium or self.kind


class Form(_Part):
    inputs: list[FormInput] = []
    outputs: list[FormOutput] = []
    from_app_mode: Annotated[bool | None, Field(alias="importedFromFrontend")] = None


class Manifest(_Part):
    id: str
    name: str
    description: str
    hide_workflow: Annotated[bool, Field(alias="hideWorkflow")]
    form: Annotated[Form, Field(alias="appMode")]
    deps: Annotated[Json, Field(description="As its creator sent it, with the models and packs of the graphs added.")]
    pricing_json: str | None = None
    hosted_only: bool | None = None
    translations: Annotated[Translations | None, Field(description="`name` and `description`, by language.")] = None
    edited: Annotated[list[str] | None, Field(description="What its author set by hand, which updates keep.")] = None


@dataclass(frozen=True)
class CheckedApp:
    """The graphs stay JSON, since they are ComfyUI's. A hidden app has no workflow."""

    manifest: Manifest
    prompt: Json
    workflow: Json | None
    warnings: list[str] = field(default_factory=list, compare=False)

    @cached_property
    def needs(self) -> Needs:
        return read_needs(self.manifest.deps, self.prompt)

    @property
    def vram_gb(self) -> float | None:
        """As its creator states it. It is never guessed."""
        stated = self.manifest.deps.get("vram_gb")
        return stated if is_number(stated) and 0 < stated <= MAX_VRAM_GB else None  # type: ignore[operator]

    @property
    def stated_size(self) -> int | None:
        """Of all its models together, for when their own sizes are unknown."""
        stated = self.manifest.deps.get("download_size")
        return stated if type(stated) is int and 0 < stated <= MAX_MODEL_BYTES else None

    @cached_property
    def samples(self) -> list[Sample]:
        return read_samples(self.manifest.deps)

    @cached_property
    def form(self) -> Form:
        """The manifest's, with the media that only the nodes tell in an older app or one of the panel's."""
        stored = self.manifest.form

        def class_of(item: _OnNode) -> str:
            return str(self.prompt[item.node]["class_type"])

        inputs = [
            item.model_copy(update={"medium": item.medium or as_medium(file_taken(class_of(item), item.widget))})
            for item in stored.inputs
        ]
        outputs = [
            item.model_copy(update={"medium": item.medium or medium_made(class_of(item))})
            if item.kind != "text"
            else item
            for item in stored.outputs
        ]
        return stored.model_copy(update={"inputs": inputs, "outputs": outputs})

    @cached_property
    def fields(self) -> dict[str, FormInput]:
        """The form's inputs, by key."""
        return {item.key: item for item in reversed(self.form.inputs)}

    def value_of(self, item: FormInput) -> Any:
        return self.prompt[item.node]["inputs"][item.widget]
