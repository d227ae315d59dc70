"""This module says where models and node packs can be had, from what listed apps and the operator's lists claim."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from pydantic import ValidationError

from ...bundle import fields, jsonio
from ...bundle.dependencies.requirements import file_name
from ...bundle.errors import InvalidApp
from ...bundle.limits import MAX_DEPENDENCIES, MAX_IDENTIFIER, MIB
from ...protocol.sources import ModelSource, PackSource, Sources, SourcesBody
from ...storage import claims, pages
from ...storage.database.connections import Connection
from ..context import Registry
from .rendering import outline
from .rendering.outline import OutlineModel

_MAX_JSON_VALUES = 10 * MAX_DEPENDENCIES
_ANSWERS_BYTES = MIB  # of all the answers in a reply


def name_subject(path: str) -> str:
    """Return the subject of claims about a model's name. Creators' folders differ, and Windows ignores case."""
    return fields.caseless(file_name(path))[:MAX_IDENTIFIER]


def read_question(raw: bytes) -> SourcesBody:
    try:
        return SourcesBody.model_validate(jsonio.loads_object(raw, "the request body", _MAX_JSON_VALUES))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidApp(f"{'.'.join(map(str, fault['loc']))} is wrong: {fault['msg']}") from None


async def answer(registry: Registry, question: SourcesBody) -> Sources:
    """Answer a question about a whole app, in at most four statements."""
    return await registry.read(_answer, question)


async def _answer(connection: Connection, question: SourcesBody) -> Sources:
    models = [(name_subject(model.name), model.sha256) for model in question.models]
    reader = _ClaimReader(connection, question.nsfw)
    by_digest = await reader.read("digest", {digest for _, digest in models if digest})
    # A link that claims another digest than the one asked for is known to be another file.
    unpinned = await reader.read("name without digest", {name for name, digest in models if digest})
    by_name = await reader.read("name", {name for name, digest in models if not digest})
    by_class = await reader.read("class", set(question.classes))
    links = []
    for name, digest in models:
        if digest:
            links.append(_links(by_digest[digest], unpinned[name]))
        else:
            links.append(_links([], by_name[name]))
    packs = []
    for name in question.classes:
        packs.append([_pack(claim) for claim in by_class[name]])
    is_cut = _cut_to_fit([*links, *packs])
    return Sources(models=links, classes=packs, abridged=is_cut or reader.is_cut)


async def models_behind(registry: Registry, links: list[ModelSource]) -> dict[str, OutlineModel]:
    """Return, by link, the model as the app that named the link lists it, with its licence."""
    return await registry.read(_models_behind, links)


async def _models_behind(connection: Connection, links: list[ModelSource]) -> dict[str, OutlineModel]:
    models = {}
    for link in links:
        if link.origin != "app":
            continue
        stored = await pages.outline(connection, link.origin_name)
        if stored is None:
            continue
        for model in outline.read(stored)[0].models:
            if model.link == link.url:
                models[link.url] = model
    return models


class _ClaimReader:
    """A _ClaimReader reads answers by subject, and notes whether any were too large to be read."""

    def __init__(self, connection: Connection, nsfw: bool) -> None:
        self._connection = connection
        self._nsfw = nsfw
        self.is_cut = False

    async def read(self, question: claims.Question, subjects: set[str]) -> dict[str, list[claims.ClaimAnswer]]:
        by_subject = defaultdict(list)
        for claim in await claims.answers(self._connection, question, subjects, self._nsfw, _ANSWERS_BYTES):
            if claim.overflows:
                self.is_cut = True
            else:
                by_subject[claim.subject].append(claim)
        return by_subject


def _cut_to_fit(answer_lists: Sequence[list[ModelSource] | list[PackSource]]) -> bool:
    """Drop answers until the rest fit, the last and longest first. Return whether any were dropped.

    One name can be asked about many times, so a reply can be far larger than what was read for it.
    """
    room = _ANSWERS_BYTES
    is_cut = False
    for place in range(claims.ANSWERS):
        reaching = [answers for answers in answer_lists if len(answers) > place]
        sizes = [len(answers[place].model_dump_json().encode()) for answers in reaching]
        for size, answers in sorted(zip(sizes, reaching, strict=True), key=lambda pair: pair[0]):
            if size <= room:
                room -= size
            else:
                del answers[place:]
                is_cut = True
    return is_cut


def _pack(claim: claims.ClaimAnswer) -> PackSource:
    return PackSource(pack=claim.answer, origin=claim.origin, origin_name=claim.origin_name)


def _links(by_digest: list[claims.ClaimAnswer], by_name: list[claims.ClaimAnswer]) -> list[ModelSource]:
    certain = {claim.answer for claim in by_digest}
    guesses = [_link(claim, "name") for claim in by_name if claim.answer not in certain]
    matches = [_link(claim, "digest") for claim in by_digest]
    return (matches + guesses)[: claims.ANSWERS]


def _link(claim: claims.ClaimAnswer, match: Literal["digest", "name"]) -> ModelSource:
    return ModelSource(
        url=claim.answer,
        match=match,
        sha256=claim.sha256,
        size=claim.size,
        directory=claim.directory,
        origin=claim.origin,
        origin_name=claim.origin_name,
    )
