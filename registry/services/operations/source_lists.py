"""Loads ComfyUI-Manager's `model-list.json` and `extension-node-map.json`, from which the registry then answers too."""

import re
from dataclasses import dataclass
from typing import Any

from ...bundle import fields, jsonio
from ...bundle.dependencies.deps import read_model
from ...bundle.errors import InvalidApp, NotFound
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_IDENTIFIER
from ...storage import claims, moderation
from ...storage.claims import Claim
from ...storage.database import locks
from ..context import Registry
from ..publishing import source_claims

_REPOSITORY = re.compile(r"https://github\.com/([^/]+/[^/]+?)(?:\.git)?/?")
# ComfyUI's folder for each type of model whose `save_path` is "default".
_FOLDERS = {
    "checkpoint": "checkpoints",
    "clip": "text_encoders",
    "controlnet": "controlnet",
    "diffusion_model": "diffusion_models",
    "lora": "loras",
    "upscale": "upscale_models",
    "vae": "vae",
}


@dataclass(frozen=True)
class SourceList:
    claims: list[Claim]
    skipped: int  # entries that name no one file, or no pack on GitHub


def read_list(raw: bytes, what: str) -> SourceList:
    document = jsonio.loads_object(raw, what)
    found = _models(document["models"]) if isinstance(document.get("models"), list) else _packs(document)
    if not found.claims:
        raise InvalidApp(f"{what} names no model or class as model-list.json and extension-node-map.json do")
    return found


async def load(registry: Registry, actor: str, name: str, found: SourceList) -> None:
    """In place of any list of that name."""
    name = _checked(name)
    async with registry.write() as transaction:
        await locks.take(transaction, locks.SOURCE_LIST, name)
        await claims.drop_list(transaction, name)
        await claims.add_list(transaction, name, found.claims)
        await moderation.audit(transaction, registry.now(), actor, "load-list", f"list:{name}")


async def drop(registry: Registry, actor: str, name: str) -> None:
    name = _checked(name)
    async with registry.write() as transaction:
        await locks.take(transaction, locks.SOURCE_LIST, name)
        if not await claims.drop_list(transaction, name):
            loaded = ", ".join(await claims.list_names(transaction)) or "none"
            raise NotFound(f'no list is called "{name}" (loaded: {loaded})')
        await moderation.audit(transaction, registry.now(), actor, "drop-list", f"list:{name}")


def _checked(name: str) -> str:
    if not (checked := fields.line(name, "the list's name", MAX_IDENTIFIER)):
        raise InvalidApp("the list needs a name")
    return checked


def _models(entries: list[Any]) -> SourceList:
    """Without sizes, which the list only gives rounded."""
    models = (
        read_model({"name": entry.get("filename"), "url": entry.get("url"), "directory": _folder(entry)})
        for entry in jsonio.objects(entries)
    )
    files = (model for model in models if model.path not in ("", "<huggingface>"))  # which is a whole repository
    found = [claim for model in files for claim in source_claims.model_claims(model)]
    return SourceList(found, len(entries) - len(found))


def _folder(entry: Json) -> str | None:
    """Without Manager's subfolders: an app's prompt says where inside the folder it looks."""
    folder = str(entry.get("save_path") or "default").partition("/")[0]
    if folder == "default":
        return _FOLDERS.get(str(entry.get("type")).lower())
    return folder if re.fullmatch(r"\w[\w.-]*", folder) and folder != "custom_nodes" else None


def _packs(document: Json) -> SourceList:
    """Each entry is a URL with `[classes, facts]`. A pack's `preemptions` are classes that others copied from it."""
    first, others, core, skipped = list[Claim](), list[Claim](), set[str](), 0
    for url, entry in document.items():
        repository = _REPOSITORY.fullmatch(url)
        if not (repository and source_claims.is_pack_name(repository[1]) and isinstance(entry, list) and entry):
            skipped += 1
        elif source_claims.is_core(repository[1]):
            core |= set(_class_names(entry[0]))
        else:
            own = [name for facts in jsonio.objects(entry) for name in _class_names(facts.get("preemptions"))]
            first += [source_claims.pack_claim(name, repository[1]) for name in own]
            others += [source_claims.pack_claim(name, repository[1]) for name in _class_names(entry[0])]
    return SourceList([claim for claim in dict.fromkeys(first + others) if claim.subject not in core], skipped)


def _class_names(value: Any) -> list[str]:
    names = (name for name in value if isinstance(name, str)) if isinstance(value, list) else ()
    return [line for name in names if (line := fields.one_line(name[:MAX_IDENTIFIER]))]
