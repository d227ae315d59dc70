"""The types of an app. `validate.check_app` makes one, and `as_json` gives each part as it is stored and sent."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from .credit import Credit
from .dependencies.deps import Deps
from .dependencies.from_graphs import read_needs
from .dependencies.requirements import Needs
from .jsonio import Json
from .media_kinds import Medium, as_medium, file_taken, medium_made
from .reach.finder import find_reach
from .reach.findings import Reach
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
        """The key of its node in the prompt."""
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
        """The name of this input among a run's values, whatever its label."""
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
    based_on: Credit | None = None


@dataclass(frozen=True)
class CheckedApp:
    """A checked app has passed the validator. Its graphs stay JSON, since they are ComfyUI's."""

    manifest: Manifest
    prompt: Json
    workflow: Json | None  # None for a hidden app
    warnings: list[str] = field(default_factory=list, compare=False)

    @property
    def deps(self) -> Deps:
        return Deps(self.manifest.deps)

    @cached_property
    def needs(self) -> Needs:
        return read_needs(self.deps, self.prompt)

    @cached_property
    def reach(self) -> list[Reach]:
        """Where it reaches beyond ComfyUI's own folders."""
        return find_reach(self.prompt)

    @property
    def marks(self) -> set[str]:
        """The marks of what its author set by hand, which `local.packing.edits` explains."""
        return set(self.manifest.edited or ())

    @cached_property
    def form(self) -> Form:
        """The manifest's form, with the media that only the nodes tell in an older app or one of the panel's."""
        stored = self.manifest.form
        inputs = []
        for item in stored.inputs:
            medium = item.medium or as_medium(file_taken(self.class_of(item), item.widget))
            inputs.append(item.model_copy(update={"medium": medium}))
        outputs = []
        for output in stored.outputs:
            if output.kind != "text" and not output.medium:
                output = output.model_copy(update={"medium": medium_made(self.class_of(output))})
            outputs.append(output)
        return stored.model_copy(update={"inputs": inputs, "outputs": outputs})

    @cached_property
    def fields(self) -> dict[str, FormInput]:
        """The form's inputs, by key."""
        return {item.key: item for item in reversed(self.form.inputs)}

    def class_of(self, item: FormInput | FormOutput) -> str:
        return str(self.prompt[item.node]["class_type"])

    def value_of(self, item: FormInput) -> Any:
        return self.prompt[item.node]["inputs"][item.widget]

    def has_content_of(self, other: "CheckedApp") -> bool:
        """Return whether the two differ in nothing that is a reason for a new version."""
        return self._essence() == other._essence()

    def _essence(self) -> Self:
        return self.with_deps(self.deps.with_comfyui_version(None)).with_manifest(edited=None)

    def with_manifest(self, **changes: object) -> Self:
        """Return a copy with these fields of the manifest changed. They are not checked."""
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    def with_inputs(self, inputs: list[FormInput]) -> Self:
        return self.with_manifest(form=self.manifest.form.model_copy(update={"inputs": inputs}))

    def with_deps(self, deps: Deps) -> Self:
        return self.with_manifest(deps=deps.stored)

    def with_marks(self, marks: set[str]) -> Self:
        return self.with_manifest(edited=sorted(marks))

    def without_workflow(self) -> Self:
        """Return the app as a hidden one. Its `deps` keep what the workflow knew of its models and packs."""
        return replace(self.with_manifest(hide_workflow=True), workflow=None)
