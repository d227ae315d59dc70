"""These are the replies about verified names, and about the names that look like them."""

from typing import Annotated

from pydantic import Field

from .reply_types import Reply, Text


class CreatorName(Reply):
    """A CreatorName is one display name of one creator."""

    name: Text
    handle: Text
    creator_id: Annotated[Text | None, Field(description="Null for a creator of a mirror's source.")]


class Lookalike(CreatorName):
    """A Lookalike is a name in use that could pass for verified, and waits for a moderator's decision."""

    looks_like: Annotated[CreatorName | None, Field(description="Null if it only has a check mark in it.")]
    apps: Annotated[dict[Text, Text], Field(description="The slug of each app that has the name, by id.")]


class Names(Reply):
    verified: list[CreatorName]
    lookalikes: list[Lookalike]


class Vouched(CreatorName):
    ok: bool = True
