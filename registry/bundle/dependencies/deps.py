"""A manifest's `deps`, with types.

The registry keeps whatever a creator sent under that key, junk included. So these classes wrap the stored JSON:
they read it leniently, and a change leaves everything that it does not name as it was.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from .. import fields
from ..jsonio import Json, objects
from ..limits import MAX_DEPENDENCIES, MAX_IDENTIFIER, MAX_MODEL_BYTES, MAX_SAMPLE_BYTES, MAX_SAMPLES, MAX_VRAM_GB
from .requirements import Model, file_link

_WEB_URL = re.compile(r"https?://[^\s\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,2000}", re.IGNORECASE)
_SHA256 = re.compile("[0-9a-fA-F]{64}")
_MAX_LICENSE = 200


@dataclass(frozen=True)
class Sample:
    """A sample is an input file that a form starts with. The bundle names it by digest, and does not hold it."""

    value: str  # its name in the prompt
    sha256: str
    size: int

    def as_json(self) -> Json:
        return {"value": self.value, "sha256": self.sha256, "size": self.size}


@dataclass(frozen=True)
class SiteFacts:
    """SiteFacts are what a model's site says of the file behind a link."""

    sha256: str | None = None
    size: int | None = None
    license: str | None = None
    gated: bool = False

    @classmethod
    def read(cls, stated: Json) -> Self:
        license = identifier(stated.get("license"))[:_MAX_LICENSE] or None
        return cls(
            _read_digest(stated.get("sha256")), _read_size(stated.get("size")), license, stated.get("gated") is True
        )

    def as_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if value}

    def contradict(self, model: Model) -> bool:
        """Say whether the link has another file than the model."""
        if self.sha256 and model.sha256:
            return self.sha256 != model.sha256
        return None not in (self.size, model.size) and self.size != model.size

    def complete(self, model: Model) -> Model:
        """Return the model with what it lacks. Its own digest and size count for more than the site's."""
        model = replace(model, license=self.license or model.license, gated=self.gated or model.gated)
        if self.contradict(model):
            return model
        size = self.size if model.size is None else model.size
        return replace(model, sha256=model.sha256 or self.sha256, size=size)


@dataclass(frozen=True)
class ModelEntry:
    """An entry of `deps.models` is an object, a bare file name, or junk."""

    stored: Any

    @property
    def model(self) -> Model:
        if not self.is_object or "site" not in self.stored:
            return self.own_model
        return self.site_facts.complete(self.own_model)

    @property
    def own_model(self) -> Model:
        """The model as its creator has described it, without what its site says."""
        return read_model(self.stored)

    @property
    def site_facts(self) -> SiteFacts:
        """What its site has said. That names the link it is about, and does not hold for a later one."""
        stated = self.stored.get("site") if self.is_object else None
        if not isinstance(stated, dict) or stated.get("url") != self.stored.get("url"):
            return SiteFacts()
        return SiteFacts.read(stated)

    @property
    def is_object(self) -> bool:
        return isinstance(self.stored, dict)

    def with_link(self, url: str) -> "ModelEntry":
        return self._with({"url": url})

    def with_place(self, path: str, folder: str | None) -> "ModelEntry":
        return self._with({"name": path, "directory": folder})

    def with_digest(self, sha256: str, size: int | None) -> "ModelEntry":
        return self._with({"sha256": sha256, "size": size})

    def with_site_facts(self, facts: SiteFacts) -> "ModelEntry":
        if facts.as_json():
            return self._with({"site": {"url": self.stored.get("url"), **facts.as_json()}})
        if not self.is_object or not isinstance(self.stored.get("site"), dict):
            return self
        return ModelEntry({key: value for key, value in self.stored.items() if key != "site"})

    def completed_by(self, model: Model) -> "ModelEntry":
        """Return the entry with the folder and the link of `model`, where it has none of its own."""
        if not self.is_object:
            return self
        known = {"directory": model.folder, "url": model.link}
        return self._with({key: value for key, value in known.items() if value and not self.stored.get(key)})

    def overlaid_with(self, other: "ModelEntry") -> "ModelEntry":
        """Return both entries as one, in which `other` wins. A bare name adds nothing."""
        if not other.is_object:
            return self
        if not self.is_object:
            return other
        return self._with(other.stored)

    def _with(self, changes: Json) -> "ModelEntry":
        entry = self.stored if self.is_object else {"name": self.stored}
        return ModelEntry(entry | changes)


@dataclass(frozen=True)
class PackEntry:
    """An entry of `deps.customNodes` or `deps.nodePacks` names a node pack or, from the panel, just a node class."""

    stored: Any

    @classmethod
    def of(cls, name: str, version: str | None = None, repository: str | None = None, is_guess: bool = False) -> Self:
        stated = {"version": version, "repository": repository, "guess": is_guess}
        return cls({"pack": name} | {key: value for key, value in stated.items() if value})

    @property
    def is_object(self) -> bool:
        return isinstance(self.stored, dict)

    @property
    def name(self) -> str:
        """The pack's id in Comfy's registry, or its `owner/name` repository. It is empty if the entry names none."""
        return identifier(self._get("pack"))

    @property
    def version(self) -> str | None:
        return identifier(self._get("version")) or None

    @property
    def classes(self) -> list[str]:
        """The app's node classes that the pack is known to have."""
        listed = self._get("classes")
        if not isinstance(listed, list):
            return []
        names = map(identifier, listed[:MAX_DEPENDENCIES])
        return [name for name in names if name]

    @property
    def is_pinned(self) -> bool:
        """Whether a publish has recorded which classes the pack has."""
        return self.is_object and "classes" in self.stored

    @property
    def is_guess(self) -> bool:
        """Whether its name is only that of the pack's folder."""
        return self._get("guess") is True

    def with_classes(self, classes: Iterable[str]) -> "PackEntry":
        return PackEntry(self.stored | {"classes": sorted(classes)})

    def overlaid_with(self, other: "PackEntry") -> "PackEntry":
        return PackEntry(self.stored | other.stored)

    def with_release_of(self, other: "PackEntry") -> "PackEntry":
        """Return the entry with all that `other` says, but under its own spelling of the name."""
        return PackEntry(self.stored | other.stored | {"pack": self.stored["pack"]})

    def _get(self, key: str) -> Any:
        return self.stored.get(key) if self.is_object else None


@dataclass(frozen=True)
class Deps:
    """Deps are all that an app's creator has stated about its models, packs, samples and hardware."""

    stored: Json

    @property
    def models(self) -> list[ModelEntry]:
        return [ModelEntry(entry) for entry in self._list("models")]

    @property
    def custom_nodes(self) -> list[PackEntry]:
        return [PackEntry(entry) for entry in self._list("customNodes")]

    @property
    def node_packs(self) -> list[PackEntry]:
        """The packs of an app from the panel, which shows `customNodes` as text and so needs class names there."""
        return [PackEntry(entry) for entry in self._list("nodePacks")]

    @property
    def packs(self) -> list[PackEntry]:
        """The packs from both lists."""
        return [entry for entry in self.node_packs + self.custom_nodes if entry.is_object]

    @property
    def class_names(self) -> list[str]:
        return [identifier(entry) for entry in self._list("customNodes") if isinstance(entry, str)]

    @property
    def samples(self) -> list[Sample]:
        samples = map(_read_sample, objects(self.stored.get("samples"))[:MAX_SAMPLES])
        return [sample for sample in samples if sample]

    @property
    def vram_gb(self) -> float | None:
        """The VRAM that the creator states. It is never guessed."""
        stated: float = self.stored.get("vram_gb", 0)
        if fields.is_number(stated) and 0 < stated <= MAX_VRAM_GB:
            return stated
        return None

    @property
    def download_size(self) -> int | None:
        """The size of all the models together, for when their own sizes are unknown."""
        stated = self.stored.get("download_size")
        if type(stated) is int and 0 < stated <= MAX_MODEL_BYTES:
            return stated
        return None

    @property
    def comfyui_version(self) -> str | None:
        """The version of the ComfyUI that the app was published from."""
        stated = self.stored.get("comfyui")
        return stated if isinstance(stated, str) else None

    def with_models(self, entries: Iterable[ModelEntry]) -> "Deps":
        return Deps(self.stored | {"models": [entry.stored for entry in entries]})

    def with_packs(self, custom_nodes: Iterable[PackEntry], node_packs: Iterable[PackEntry]) -> "Deps":
        deps = Deps(self.stored | {"customNodes": [entry.stored for entry in custom_nodes]})
        apart = [entry.stored for entry in node_packs]
        if not apart and not self.node_packs:
            return deps
        return deps._with("nodePacks", apart)

    def with_samples(self, samples: Iterable[Sample]) -> "Deps":
        return self._with("samples", [sample.as_json() for sample in samples])

    def with_vram_gb(self, vram_gb: float | None) -> "Deps":
        return self._with("vram_gb", vram_gb)

    def with_download_size(self, size: int | None) -> "Deps":
        return self._with("download_size", size)

    def with_comfyui_version(self, version: str | None) -> "Deps":
        return self._with("comfyui", version)

    def _with(self, key: str, value: Any) -> "Deps":
        """An empty value removes the key."""
        if value:
            return Deps(self.stored | {key: value})
        return Deps({name: kept for name, kept in self.stored.items() if name != key})

    def _list(self, key: str) -> list[Any]:
        listed = self.stored.get(key)
        return listed if isinstance(listed, list) else []


def read_model(entry: Any) -> Model:
    """Read an entry of `deps.models` or of a workflow's `models`, which may be a bare name. Junk has an empty path."""
    facts = entry if isinstance(entry, dict) else {"name": entry}
    url = facts.get("url")
    is_link = isinstance(url, str) and _WEB_URL.fullmatch(url)
    return Model(
        path=identifier(facts.get("name") or facts.get("fileName")),
        folder=identifier(facts.get("directory")) or None,
        links=(file_link(str(url)),) if is_link else (),
        sha256=_read_digest(facts.get("sha256") or facts.get("hash")),
        size=_read_size(facts.get("size")),
    )


def _read_digest(stated: Any) -> str | None:
    digest = identifier(stated)
    return digest.lower() if _SHA256.fullmatch(digest) else None


def _read_size(stated: Any) -> int | None:
    is_size = type(stated) is int and 0 <= stated <= MAX_MODEL_BYTES
    return stated if is_size else None


def identifier(value: Any) -> str:
    """Return a name as one line of bounded length, or an empty one for what is not text."""
    if not isinstance(value, str):
        return ""
    return fields.one_line(value[:MAX_IDENTIFIER])


def _read_sample(entry: Json) -> Sample | None:
    value = entry.get("value")
    digest = entry.get("sha256")
    size = entry.get("size")
    if not isinstance(value, str):
        return None
    if not isinstance(digest, str) or not fields.DIGEST.fullmatch(digest):
        return None
    if type(size) is not int or not 0 < size <= MAX_SAMPLE_BYTES:
        return None
    return Sample(value, digest, size)
