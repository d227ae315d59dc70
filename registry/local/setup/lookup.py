"""A model's site is asked here for its file's digest, size and licence. Nothing depends on an answer."""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import httpx

from ...bundle import jsonio
from ...bundle.dependencies.deps import SiteFacts
from ...bundle.dependencies.requirements import file_name
from ...bundle.errors import AppError
from ...bundle.jsonio import Json, member, objects
from ...bundle.limits import MIB
from ...client.transport import read_bounded
from . import sites
from .sites import ModelLink

_APP_SECONDS = 10.0
_TOTAL_SECONDS = 300.0  # for all the apps of a collection
_MAX_SILENCES = 2  # apps in a row that a site leaves without an answer, after which it is not asked again
_QUESTIONS_AT_ONCE = 6
_MAX_REPLY_BYTES = 4 * MIB
_MAX_JSON_VALUES = 500_000
_FAILURES = (AppError, httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError)


@dataclass(frozen=True)
class Question:
    """A Question is about one link. The name and the digest choose among several files behind it."""

    link: ModelLink
    name: str
    sha256: str | None


@dataclass(frozen=True)
class Answer:
    link: ModelLink  # to the file itself, if the site has said which that is
    facts: SiteFacts


def is_on() -> bool:
    return os.environ.get("COMFY_APPS_MODEL_LOOKUP", "").lower() not in ("off", "0", "false", "no")


class ModelLookup:
    """A ModelLookup serves one plan or one publish, of however many apps. It asks each question once."""

    def __init__(self) -> None:
        self._answers: dict[Question, Answer] = {}
        self._silences: Counter[str] = Counter()
        self._seconds_left = _TOTAL_SECONDS

    async def ask(self, questions: Sequence[Question]) -> dict[Question, Answer]:
        """Return the answers that come in time to the questions about one app's models."""
        if is_on() and self._seconds_left > 0:
            unanswered = [question for question in dict.fromkeys(questions) if question not in self._answers]
            await self._ask_all([question for question in unanswered if self._is_worth_asking(question.link)])
        return {question: self._answers[question] for question in questions if question in self._answers}

    def _is_worth_asking(self, link: ModelLink) -> bool:
        return self._silences[link.origin] < _MAX_SILENCES

    async def _ask_all(self, questions: list[Question]) -> None:
        slots = asyncio.Semaphore(_QUESTIONS_AT_ONCE)

        async def ask_one(question: Question) -> None:
            with suppress(*_FAILURES):
                async with slots:
                    self._answers[question] = await _ask_site(question)

        started = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(_APP_SECONDS, self._seconds_left)):
                await asyncio.gather(*map(ask_one, questions))
        self._seconds_left -= time.monotonic() - started

        self._silences.update({question.link.origin for question in questions})
        for question in questions:
            if question in self._answers:
                self._silences[question.link.origin] = 0


async def _ask_site(question: Question) -> Answer:
    link = question.link
    if link.site == sites.CIVITAI:
        return await _ask_civitai(question)
    facts = await _facts_in_headers(link)
    if link.site == sites.HUGGING_FACE:
        with suppress(*_FAILURES):  # a mirror may have only the files
            facts = await _with_repository_facts(link, facts)
    return Answer(link, facts)


async def _facts_in_headers(link: ModelLink) -> SiteFacts:
    """Hugging Face states the digest and the size on its redirect. Other sites give only the file's length."""
    async with sites.open_link(link, {}, "HEAD", is_answer=lambda reply: "x-linked-etag" in reply.headers) as reply:
        _require_answer(reply, link)
    headers = reply.headers
    if reply.is_error:
        return SiteFacts(gated=headers.get("x-error-code") == "GatedRepo")
    is_a_text = re.match("text/|application/json", headers.get("content-type", ""))
    size = headers.get("x-linked-size", "")
    if not size and reply.status_code == 200 and not is_a_text and not sites.is_encoded(reply):
        size = headers.get("content-length", "")
    digest = headers.get("x-linked-etag", "").removeprefix("W/").strip('"')
    return SiteFacts.read({"sha256": digest, "size": sites.whole_number(size) or None})


async def _with_repository_facts(link: ModelLink, facts: SiteFacts) -> SiteFacts:
    path = link.url.removeprefix(sites.HUGGING_FACE.endpoint)
    repository = re.match(r"/(?:(datasets|spaces)/)?([^/]+(?:/[^/]+)?)/resolve/", path)
    if not repository:
        return facts
    kind = repository[1] or "models"
    address = f"{sites.HUGGING_FACE.endpoint}/api/{kind}/{repository[2]}?expand=cardData&expand=gated"
    about = await _get_json(replace(link, url=address))
    card = member(about, "cardData")
    license = card.get("license")
    if license == "other":
        license = card.get("license_name") or license
    stated = SiteFacts.read({"license": _in_words(license)})
    return replace(facts, license=stated.license, gated=facts.gated or bool(about.get("gated")))


async def _ask_civitai(question: Question) -> Answer:
    link = question.link
    model, versions = await _civitai_versions(link)
    chosen = _choose_file(question, versions)
    if chosen is None:
        return Answer(link, SiteFacts())
    version, file = chosen
    file_link = sites.allowed_link(str(file.get("downloadUrl")))
    if not file_link or file_link.site != sites.CIVITAI:
        return Answer(link, SiteFacts())
    if not model and type(version.get("modelId")) is int:
        with suppress(*_FAILURES):
            model = await _get_json(_civitai_api(link, f"models/{version['modelId']}"))
    stated = {
        "sha256": member(file, "hashes").get("SHA256"),
        "size": _civitai_size(file),
        "license": _civitai_license(model),
        "gated": version.get("availability") in ("EarlyAccess", "Private"),
    }
    return Answer(file_link, SiteFacts.read(stated))


async def _civitai_versions(link: ModelLink) -> tuple[Json, list[Json]]:
    """Return the model, if that is what the link names, and the versions that it can mean."""
    path = httpx.URL(link.url).path
    version_id = re.search(r"/(?:api/download/models|model-versions)/([0-9]+|by-hash/\w+)", path)
    if version_id:
        return {}, [await _get_json(_civitai_api(link, f"model-versions/{version_id[1]}"))]
    model_id = re.search(r"/models/([0-9]+)", path)
    if not model_id:
        return {}, []
    model = await _get_json(_civitai_api(link, f"models/{model_id[1]}"))
    return model, objects(model.get("modelVersions"))


def _civitai_api(link: ModelLink, path: str) -> ModelLink:
    base = re.split("/api/|/models/|/model-versions/", link.url)[0]
    return replace(link, url=f"{base}/api/v1/{path}")


def _choose_file(question: Question, versions: list[Json]) -> tuple[Json, Json] | None:
    """Return the version and the file that are meant, or None if that is not certain."""
    files = [(version, file) for version in versions for file in objects(version.get("files"))]
    if question.sha256:
        same_digest = (
            pair for pair in files if str(member(pair[1], "hashes").get("SHA256")).lower() == question.sha256
        )
        return next(same_digest, None)

    files = [(version, file) for version, file in files if _suits_link(file, question.link)]
    name = file_name(question.name).lower()
    candidates = [(version, file) for version, file in files if str(file.get("name")).lower() == name]
    if not candidates and len(versions) == 1:  # the creator has renamed it
        ending = "." + name.rpartition(".")[2]
        candidates = [(version, file) for version, file in files if str(file.get("name")).lower().endswith(ending)]
    if len(candidates) > 1:
        candidates = [(version, file) for version, file in candidates if file.get("primary")]
    return candidates[0] if len(candidates) == 1 else None


def _suits_link(file: Json, link: ModelLink) -> bool:
    """A download link can choose among a version's files, as with `?type=Model&format=SafeTensor&fp=fp16`."""
    wanted = httpx.URL(link.url).params
    traits = member(file, "metadata") | {"type": file.get("type"), "fileId": file.get("id")}
    return all(
        str(traits.get(key)) == wanted[key] for key in ("type", "format", "size", "fp", "fileId") if key in wanted
    )


def _civitai_size(file: Json) -> int | None:
    """Civitai states KiB with a fraction. A whole number may have been rounded, and would fail the download."""
    kib = file.get("sizeKB")
    if not isinstance(kib, float) or kib.is_integer() or not 0 < kib < 2**40:
        return None
    size = round(kib * 1024)
    return size if abs(size - kib * 1024) < 0.01 else None


def _civitai_license(model: Json) -> str | None:
    """Civitai has no named licence for a model, but its creator's permissions."""
    if "allowCommercialUse" not in model:
        return None
    terms = [f"commercial use: {_in_words(model['allowCommercialUse']) or 'None'}"]
    if model.get("allowNoCredit") is False:
        terms.append("credit required")
    if model.get("allowDerivatives") is False:
        terms.append("no merges")
    if model.get("allowDifferentLicense") is False:
        terms.append("same permissions on merges")
    return "; ".join(terms)


def _in_words(stated: Any) -> str:
    """Return a text, or a list of texts, as one."""
    parts = stated if isinstance(stated, list) else [stated]
    return ", ".join(part for part in parts if isinstance(part, str))


async def _get_json(link: ModelLink) -> Json:
    """Return a reply of a site's API, which is empty if the site does not know or tell."""
    async with sites.open_link(link, {}) as reply:
        _require_answer(reply, link)
        if not reply.is_success:
            return {}
        raw = await read_bounded(reply, _MAX_REPLY_BYTES)
    return jsonio.loads_object(raw, "the site's reply", _MAX_JSON_VALUES)


def _require_answer(reply: httpx.Response, link: ModelLink) -> None:
    if sites.is_busy(reply):
        raise httpx.HTTPError(sites.describe_refusal(link, reply))
