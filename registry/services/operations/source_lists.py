"""Loads ComfyUI-Manager's `model-list.json` and `extension-node-map.json`, from which the registry then answers too."""

import re
from dataclasses import dataclass
from typing import Any

from ...bundle import fields, jsonio
from ...bundle.dependencies.deps import read_model
from ...bundle.dependencies.from_graphs import is_core_pack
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
    """Read a list of models or of node packs, whichever it is. Errors call it `what`."""
    document = jsonio.loads_object(raw, what)
    if isinstance(document.get("models"), list):
        source_list = _read_models(document["models"])
    else:
        source_list = _read_packs(document)
    if not source_list.claims:
        raise InvalidApp(f"{what} names no model or class as model-list.json and extension-node-map.json do")
    return source_list


async def load(registry: Registry, actor: str, name: str, source_list: SourceList) -> None:
    """Store a list's claims, in place of any list of that name."""
    name = _checked_name(name)
    async with registry.write() as transaction:
        await locks.take(transaction, locks.SOURCE_LIST, name)
        await claims.drop_list(transaction, name)
        await claims.add_list(transaction, name, source_list.claims)
        await moderation.audit(transaction, registry.now(), actor, "load-list", f"list:{name}")


async def drop(registry: Registry, actor: str, name: str) -> None:
    name = _checked_name(name)
    async with registry.write() as transaction:
        await locks.take(transaction, locks.SOURCE_LIST, name)
        if not await claims.drop_list(transaction, name):
            loaded = ", ".join(await claims.list_names(transaction)) or "none"
            raise NotFound(f'no list is called "{name}" (loaded: {loaded})')
        await moderation.audit(transaction, registry.now(), actor, "drop-list", f"list:{name}")


def _checked_name(name: str) -> str:
    name = fields.line(name, "the list's name", MAX_IDENTIFIER)
    if not name:
        raise InvalidApp("the list needs a name")
    return name


def _read_models(entries: list[Any]) -> SourceList:
    """Read the entries of `model-list.json`, without their sizes, which it only gives rounded."""
    model_claims = []
    for entry in jsonio.objects(entries):
        model = read_model({"name": entry.get("filename"), "url": entry.get("url"), "directory": _folder(entry)})
        if model.path not in ("", "<huggingface>"):  # the latter stands for a whole repository
            model_claims += source_claims.model_claims(model)
    return SourceList(model_claims, skipped=len(entries) - len(model_claims))


def _folder(entry: Json) -> str | None:
    """Return a model's folder without Manager's subfolders, since an app's prompt says where inside it looks."""
    folder = str(entry.get("save_path") or "default").partition("/")[0]
    if folder == "default":
        return _FOLDERS.get(str(entry.get("type")).lower())
    if folder == "custom_nodes" or not re.fullmatch(r"\w[\w.-]*", folder):
        return None
    return folder


def _read_packs(document: Json) -> SourceList:
    """Read `extension-node-map.json`, in which each URL has `[classes, facts]`."""
    original_claims = []  # for a pack's `preemptions`, which are classes that other packs have copied from it
    other_claims = []
    core_classes: set[str] = set()
    skipped = 0
    for url, entry in document.items():
        pack = _pack_name(url)
        if pack is None or not isinstance(entry, list) or not entry:
            skipped += 1
            continue
        class_names = _class_names(entry[0])
        if is_core_pack(pack):
            core_classes.update(class_names)
            continue
        for facts in jsonio.objects(entry):
            preemptions = _class_names(facts.get("preemptions"))
            original_claims += [source_claims.pack_claim(name, pack) for name in preemptions]
        other_claims += [source_claims.pack_claim(name, pack) for name in class_names]
    distinct_claims = dict.fromkeys(original_claims + other_claims)
    return SourceList([claim for claim in distinct_claims if claim.subject not in core_classes], skipped)


def _pack_name(url: str) -> str | None:
    """Return the `owner/name` of a repository on GitHub."""
    match = _REPOSITORY.fullmatch(url)
    if match and source_claims.is_pack_name(match[1]):
        return match[1]
    return None


def _class_names(value: Any) -> list[str]:
    if not isinstance(value, list):
        return []
    names = [fields.one_line(item[:MAX_IDENTIFIER]) for item in value if isinstance(item, str)]
    return [name for name in names if name]
