"""Every fact that a registry tells about an app is declared here, once. AppInfo has them all.

Where a new fact goes depends on where it comes from:

- Its creator states it in `deps`: add it to StatedFacts. It is then stored with the version, sent in the detail, and
  given to the templates of the app's page as `stated`.
- It is worked out from the bundle: add it to VersionDetail.
- Lists must show it: add it to Card, and to the SQL in `storage.cards`.

`services.catalogue.derived` fills in the first two.
"""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, SerializerFunctionWrapHandler, ValidationError, model_serializer

from ..bundle.dependencies.requirements import Needs, Requirements
from ..bundle.model import Form, FormInput, FormOutput
from ..bundle.reach.findings import ReachKind
from .reply_types import SOMETIMES, Digest, DocumentedAs, Reply, Text

Status = Literal["live", "held", "unpublished", "removed", "banned"]
_FormItem = TypeVar("_FormItem", bound=BaseModel)


class Preview(Reply):
    """A Preview is the picture on an app's card. Its addresses are paths from the registry's base."""

    still: Text
    clip: Text | None = None


class Example(Reply):
    """An Example shows what an app makes. Its addresses are paths from the base. Audio has no size and no picture."""

    id: Annotated[Digest, Field(description="The SHA-256 of what was uploaded.")]
    url: Text
    kind: Annotated[Text, DocumentedAs(Literal["image", "video", "audio"])]
    width: int | None = None
    height: int | None = None
    poster: Annotated[Text | None, Field(description="A WebP of at most 768 pixels.")] = None
    still: Annotated[Text | None, Field(description="A WebP of at most 400 pixels.")] = None
    clip: Annotated[Text | None, Field(description="A small silent WebM of its start, if it moves.")] = None
    pair: Annotated[Text | None, DocumentedAs(Literal["before", "after"] | None)] = None


class ReachFinding(Reply):
    """A ReachFinding is one input through which an app reaches beyond ComfyUI's own folders."""

    kind: Annotated[Text, DocumentedAs(ReachKind)]
    node: Text
    input: Text
    value: Annotated[Text | None, Field(description="Null if it is put together at run time.")] = None


class BasedOn(Reply):
    """A BasedOn is the version of another app that an app was made from."""

    id: Text
    slug: Text
    version: int


# `reach` has the kinds on a card, and the findings in a detail. None means that it is not known.
_Reach = list[Text | ReachFinding] | None
_CardReach = Annotated[
    _Reach, DocumentedAs(list[ReachKind] | None), Field(description="Null until the registry has looked.")
]


class Card(Reply):
    """A Card is what a list says about an app."""

    id: Text
    slug: Text
    name: Text
    description: Text = ""
    creator: Text = "anonymous"
    version: int = 1
    hide_workflow: bool = False
    nsfw: bool = False
    hosted_only: bool = False
    pricing: Any = None
    stars: int = 0
    runs: int = 0
    score: int = 0
    created_at: Annotated[int | None, DocumentedAs(int)] = None
    updated_at: Annotated[int | None, DocumentedAs(int)] = None
    sha256: Annotated[Digest | None, DocumentedAs(Digest)] = None
    has_thumbnail: Annotated[bool | None, DocumentedAs(bool)] = None
    handle: Annotated[Text | None, DocumentedAs(str)] = None
    tags: list[Text] = Field(default=[])
    download_size: Annotated[int | None, Field(description="Of its models in bytes, if all are known.")] = None
    tasks: list[Text] = Field(default=[])
    preview: Preview | None = None
    reach: _CardReach = None
    verified: Annotated[bool, Field(description="Moderators vouch that `creator` is who the name says.")] = False
    featured: Annotated[bool, Field(description="Moderators recommend the app.")] = False

    @property
    def reach_kinds(self) -> list[str] | None:
        """Return each kind of reach once, from a card or a detail, or None if the registry does not say."""
        if self.reach is None:
            return None
        kinds = [item if isinstance(item, str) else item.kind for item in self.reach]
        return list(dict.fromkeys(kinds))


class StatedFacts(Reply):
    """StatedFacts are what a creator says of a version, and nobody checks. Each is None unless it was stated."""

    vram_gb: Annotated[float | None, DocumentedAs(float), SOMETIMES] = Field(
        default=None, description="If its creator states it."
    )


class VersionDetail(StatedFacts):
    """A VersionDetail is derived from a bundle when it is published, and is stored with the version."""

    inputs: Annotated[list[dict[str, Any]] | None, DocumentedAs(list[FormInput])] = None
    outputs: Annotated[list[dict[str, Any]] | None, DocumentedAs(list[FormOutput])] = None
    requirements: Annotated[Requirements | None, DocumentedAs(Requirements)] = None
    spends_credits: Annotated[bool, SOMETIMES, Field(description="It uses partner nodes.")] = False
    translations: Annotated[dict[Text, dict[Text, Text]], SOMETIMES] = Field(
        default={}, description="`name` and `description`, by language."
    )
    abridged: Annotated[bool, SOMETIMES, Field(description="Its lists are cut short. The bundle has all.")] = False
    reach: Annotated[_Reach, DocumentedAs(list[ReachFinding]), SOMETIMES] = Field(
        default=None, description="Absent until the registry has looked."
    )
    reach_abridged: Annotated[bool, SOMETIMES] = Field(
        default=False, description="`reach` lacks some findings or the ends of long values, but no kind."
    )

    @property
    def form(self) -> Form:
        """Return `inputs` and `outputs` as a Form, without any that this program cannot read."""
        return Form(inputs=_readable_items(FormInput, self.inputs), outputs=_readable_items(FormOutput, self.outputs))

    @property
    def needs(self) -> Needs | None:
        """Return `requirements` as Needs, or None if the registry sent none."""
        if not self.requirements:
            return None
        return Needs.from_json(self.requirements, self.spends_credits)


class AppInfo(VersionDetail, Card):
    """An AppInfo has every fact about an app. One that a reply does not carry has its default."""

    license: Text | None = None
    examples: list[Example] = Field(default=[])
    based_on: BasedOn | None = Field(
        default=None, description="Null also if that app is not listed, or is NSFW while this one is not."
    )

    # Only its owner and moderators are told these.
    status: Annotated[Text | None, DocumentedAs(Status)] = None
    reason: Text | None = None
    marked_nsfw: Annotated[bool | None, DocumentedAs(bool), Field(description="A moderator has marked it.")] = None
    thumbnail_chosen: Annotated[bool, SOMETIMES, Field(description="Its creator set or removed it by hand.")] = False


class App(AppInfo):
    """An App has its card. `get` adds its form and needs, and `own_apps` its licence and what only owners are told."""


class _PartOfAppInfo(AppInfo):
    @model_serializer(mode="wrap")
    def _without_omitted_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if name not in self.omitted_fields}


class Detail(_PartOfAppInfo):
    """A Detail is all that anyone may know of an app."""

    omitted_fields = frozenset({"status", "reason", "marked_nsfw", "thumbnail_chosen"})


class OwnedApp(_PartOfAppInfo):
    """An OwnedApp is an app in any state, as lists show it to its owner and to moderators."""

    omitted_fields = frozenset({"examples", "based_on", *VersionDetail.model_fields}) - {"reach"}

    reach: _CardReach = None
    creator_id: str | None


def _readable_items(model: type[_FormItem], items: list[dict[str, Any]] | None) -> list[_FormItem]:
    readable = []
    for item in items or []:
        try:
            readable.append(model.model_validate(item))
        except ValidationError:
            continue
    return readable
