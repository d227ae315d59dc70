"""The typed app. `validate.check_app` makes one; `as_json` gives each part as it is stored and sent."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from .jsonio import Json
from .needs.deps import read_needs
from .needs.items import Needs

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

    @property
    def key(self) -> str:
        """What a run's values call it, whatever its label."""
        return f"{self.node_id}.{self.widget}"


class FormOutput(_OnNode):
    kind: OutputKind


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

    @cached_property
    def fields(self) -> dict[str, FormInput]:
        """The form's inputs, by key."""
        return {item.key: item for item in reversed(self.manifest.form.inputs)}

    def value_of(self, item: FormInput) -> Any:
        return self.prompt[item.node]["inputs"][item.widget]
