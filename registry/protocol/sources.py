"""A registry is asked where the models and node packs of a whole app can be had, and answers as far as it knows."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ..bundle.limits import MAX_DEPENDENCIES, MAX_IDENTIFIER
from .reply_types import Digest, Reply, Text

_Name = Annotated[Text, Field(max_length=MAX_IDENTIFIER)]


class WantedModel(BaseModel):
    name: _Name
    sha256: Digest | None = None


class SourcesBody(BaseModel):
    models: Annotated[list[WantedModel], Field(max_length=MAX_DEPENDENCIES)] = []
    classes: Annotated[list[_Name], Field(max_length=MAX_DEPENDENCIES)] = []
    nsfw: bool = Field(default=False, description="Whether NSFW apps may answer too.")


class _Source(Reply):
    origin: Literal["app", "list"] = Field(description="A listed app, or a list that the operator loaded.")
    origin_name: Text = Field(description="That app's slug, or that list's name.")


class ModelSource(_Source):
    url: Text
    match: Literal["digest", "name"] = Field(description="One that matches by name alone is a guess.")
    sha256: Digest | None = None
    size: Annotated[int | None, Field(ge=0)] = None
    directory: Text | None = None


class PackSource(_Source):
    """A PackSource names a pack that has a node class. It is always a guess."""

    pack: Text = Field(description="Its id in Comfy's registry, or else its repository as owner/name.")


class Sources(Reply):
    """Sources has up to three answers, the best first, for each model and class in the order of the question."""

    models: list[list[ModelSource]]
    classes: list[list[PackSource]]
    abridged: bool = Field(default=False, description="Answers were left out for their size: ask about fewer at once.")
