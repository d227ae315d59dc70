"""Answers where an app's models and node packs can be had, from what listed apps and the operator's lists claim."""

from typing import Literal

from pydantic import ValidationError

from ...bundle import fields, jsonio
from ...bundle.errors import InvalidApp
from ...bundle.limits import MAX_DEPENDENCIES, MAX_IDENTIFIER
from ...bundle.needs.items import file_name
from ...protocol.sources import ModelSource, PackSource, Sources, SourcesBody
from ...storage import claims
from ..context import Registry

_MOST_VALUES = 10 * MAX_DEPENDENCIES


def name_subject(path: str) -> str:
    """Creators sort one file into different folders, and Windows ignores case."""
    return fields.caseless(file_name(path))[:MAX_IDENTIFIER]


def read_question(raw: bytes) -> SourcesBody:
    try:
        return SourcesBody.model_validate(jsonio.loads_object(raw, "the request body", _MOST_VALUES))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidApp(f"{'.'.join(map(str, fault['loc']))} is wrong: {fault['msg']}") from None


async def answer(registry: Registry, asked: SourcesBody) -> Sources:
    """In at most four statements."""
    models = [(name_subject(model.name), model.sha256) for model in asked.models]
    async with registry.db.autocommit() as connection:
        by_digest = await claims.answers(connection, "digest", {digest for _, digest in models if digest})
        # A link that claims another digest than the one asked for is known to be another file.
        unpinned = await claims.answers(connection, "name without digest", {name for name, digest in models if digest})
        by_name = await claims.answers(connection, "name", {name for name, digest in models if not digest})
        packs = await claims.answers(connection, "class", set(asked.classes))
    return Sources(
        models=[
            _links(by_digest[digest], unpinned[name]) if digest else _links([], by_name[name])
            for name, digest in models
        ],
        classes=[
            [PackSource(pack=found.answer, origin=found.origin, origin_name=found.origin_name) for found in packs[name]]
            for name in asked.classes
        ],
    )


def _links(by_digest: list[claims.Answer], by_name: list[claims.Answer]) -> list[ModelSource]:
    certain = {found.answer for found in by_digest}
    guesses = [_link(found, "name") for found in by_name if found.answer not in certain]
    return [*(_link(found, "digest") for found in by_digest), *guesses][: claims.ANSWERS]


def _link(found: claims.Answer, match: Literal["digest", "name"]) -> ModelSource:
    return ModelSource(
        url=found.answer,
        match=match,
        sha256=found.sha256,
        size=found.size,
        directory=found.directory,
        origin=found.origin,
        origin_name=found.origin_name,
    )
