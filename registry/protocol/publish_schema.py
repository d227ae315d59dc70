"""These types describe a publish and a bundle in the OpenAPI document. `publish_request` is what checks them."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from ..bundle import fields, limits
from ..bundle.credit import Credit
from ..bundle.jsonio import Json
from ..bundle.model import Manifest
from ..bundle.translations import Translations


class PromptNode(TypedDict):
    class_type: Annotated[str, Field(min_length=1, max_length=limits.MAX_IDENTIFIER)]
    inputs: Json


class Workflow(TypedDict):
    nodes: list[Any]


class AppFields(TypedDict):
    """An update keeps what is omitted, but for its changelog. A key that is sent empty takes its value away."""

    id: Annotated[str, Field(json_schema_extra={"format": "uuid"})]
    name: Annotated[str, Field(min_length=1, description=f"Cut at {limits.MAX_NAME} characters.")]
    description: NotRequired[Annotated[str, Field(description=f"Markdown, cut at {limits.MAX_DESCRIPTION}.")]]
    version: NotRequired[Annotated[int, Field(le=limits.MAX_VERSION, description="The least that it may become.")]]
    after_version: NotRequired[
        Annotated[int, Field(le=limits.MAX_VERSION, description="409 unless it is the latest, or 0 for a new app.")]
    ]
    hide_workflow: NotRequired[bool]
    nsfw: NotRequired[Annotated[bool, Field(description="Kept if omitted.")]]
    app_mode: NotRequired[Annotated[Json, Field(description="The run form: inputs and outputs.")]]
    deps: NotRequired[Json]
    pricing_json: NotRequired[Annotated[str, Field(max_length=limits.MAX_PRICING, description="JSON text.")] | None]
    hosted_only: NotRequired[bool]
    translations: NotRequired[Annotated[Translations, Field(description="`name` and `description`, by language.")]]
    edited: NotRequired[Annotated[list[str], Field(description="What its author set by hand, as packing notes it.")]]
    based_on: NotRequired[Credit]
    tags: NotRequired[Annotated[list[str], Field(max_length=limits.MAX_TAGS, description="Kept if omitted.")]]
    tasks: NotRequired[
        Annotated[list[str], Field(max_length=limits.MAX_TASKS, description="Kept if omitted, and derived if empty.")]
    ]
    license: NotRequired[Annotated[str, Field(description="Kept if omitted.")]]
    changelog: NotRequired[str]


class PublishBody(TypedDict):
    creator_key: Annotated[str, Field(pattern=f"^{fields.CREATOR_KEY.pattern}$")]
    creator_name: NotRequired[Annotated[str, Field(description="Kept if omitted, and anonymous if empty.")]]
    app: AppFields
    prompt: Annotated[dict[str, PromptNode], Field(min_length=1, max_length=limits.MAX_NODES)]
    workflow: NotRequired[Annotated[Workflow | None, Field(description="Required unless hidden; refused if hidden.")]]
    thumbnail_b64: NotRequired[Annotated[str, Field(description="A PNG, JPEG or WebP of at most 5 MiB.")]]


class Bundle(TypedDict):
    format: Literal[1]
    manifest: Manifest
    prompt: dict[str, PromptNode]
    workflow: NotRequired[Workflow]


class ExactBody(TypedDict):
    """An ExactBody holds a bundle to store byte for byte. What is omitted is kept, as in a publish."""

    bundle_b64: Annotated[str, Field(description="The bundle's bytes.")]
    creator_name: NotRequired[str]
    thumbnail_b64: NotRequired[str]
    nsfw: NotRequired[bool]
    tags: NotRequired[Annotated[list[str], Field(max_length=limits.MAX_TAGS)]]
    tasks: NotRequired[Annotated[list[str], Field(max_length=limits.MAX_TASKS)]]
    license: NotRequired[str]
    changelog: NotRequired[str]
