"""The types for what an app needs: models, node packs and node classes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NotRequired, Self
from urllib.parse import quote

from typing_extensions import TypedDict

_PAGES = (
    (re.compile(r"^https://www\.(civitai\.\w+|huggingface\.co)/"), r"https://\1/"),
    (
        re.compile(r"^(https://(?:huggingface\.co|hf\.co|hf-mirror\.com)/(?:datasets/|spaces/)?[^/]+/[^/]+)/blob/"),
        r"\1/resolve/",
    ),
    (re.compile(r"^(https://github\.com/[^/]+/[^/]+)/blob/"), r"\1/raw/"),
    (re.compile(r"^(https://(?:www\.)?modelscope\.(?:cn|ai)/models/[^/]+/[^/]+)/file/view/"), r"\1/resolve/"),
    (re.compile(r"^(https://civitai\.\w+)/models/[^?]*\?(?:.*&)?modelVersionId=(\d+).*"), r"\1/api/download/models/\2"),
    (re.compile(r"^(https://civitai\.\w+)/(?:api/v1/)?model-versions/(\d+).*"), r"\1/api/download/models/\2"),
)


class RequiredModel(TypedDict):
    name: str
    directory: str | None
    url: str | None
    sha256: NotRequired[str | None]  # release 0.1 stored neither
    size: NotRequired[int | None]
    license: NotRequired[str | None]  # as its site stated it to the publisher's client
    gated: NotRequired[bool]  # only if it is


class RequiredPack(TypedDict):
    name: str
    version: str | None
    classes: NotRequired[list[str]]  # those of the app that it is known to have


class Requirements(TypedDict):
    """Requirements are `Needs` in the shape that the API and the public `.requirements` have."""

    models: list[RequiredModel]
    node_packs: list[RequiredPack]
    node_classes: list[str]


@dataclass(frozen=True)
class ModelUse:
    """A use is an input of the prompt that names a model."""

    node: str
    class_type: str
    widget: str
    value: str


@dataclass(frozen=True)
class Model:
    path: str  # inside its folder, as the creator's ComfyUI spelt it
    folder: str | None = None
    links: tuple[str, ...] = ()
    sha256: str | None = None
    size: int | None = None
    uses: tuple[ModelUse, ...] = ()  # none if the creator only listed it, or the prompt is not at hand
    license: str | None = None
    gated: bool = False  # whether its site gives it only to those who have accepted its terms

    @property
    def link(self) -> str | None:
        return self.links[0] if self.links else None


@dataclass(frozen=True)
class NodePack:
    """A node pack has an id in Comfy's registry, or else an `owner/name` repository."""

    registry_id: str | None = None
    repository: str | None = None
    version: str | None = None
    classes: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def named(cls, name: str, version: str | None = None, classes: Iterable[str] = ()) -> Self:
        if "/" in name:
            return cls(repository=name, version=version, classes=tuple(classes))
        return cls(registry_id=name, version=version, classes=tuple(classes))

    @property
    def page(self) -> str:
        if self.repository:
            return f"https://github.com/{quote(self.repository)}"
        return f"https://registry.comfy.org/nodes/{quote(self.name, safe='')}"

    @property
    def name(self) -> str:
        return self.registry_id or self.repository or ""


@dataclass(frozen=True)
class Needs:
    models: list[Model]
    node_packs: list[NodePack]
    node_classes: list[str]
    credits: bool = False  # whether a run spends those of the user's Comfy account

    @property
    def download_size(self) -> int | None:
        """The size of all its models in bytes, or None if that of any is unknown."""
        sizes = [model.size for model in self.models if model.size is not None]
        return sum(sizes) if len(sizes) == len(self.models) else None

    @property
    def is_empty(self) -> bool:
        return not (self.models or self.node_packs or self.node_classes)

    @classmethod
    def from_json(cls, listed: Requirements, credits: bool = False) -> Self:
        models = []
        for item in listed["models"]:
            links = (file_link(item["url"]),) if item["url"] else ()
            model = Model(item["name"], item["directory"], links, item.get("sha256"), item.get("size"))
            models.append(replace(model, license=item.get("license"), gated=item.get("gated", False)))
        packs = [
            NodePack.named(item["name"], item["version"], item.get("classes", ())) for item in listed["node_packs"]
        ]
        return cls(models, packs, list(listed["node_classes"]), credits)

    def as_json(self) -> Requirements:
        return Requirements(
            models=[_required_model(model) for model in self.models],
            node_packs=[_required_pack(pack) for pack in self.node_packs],
            node_classes=list(self.node_classes),
        )


def _required_model(model: Model) -> RequiredModel:
    required = RequiredModel(
        name=model.path,
        directory=model.folder,
        url=model.link,
        sha256=model.sha256,
        size=model.size,
        license=model.license,
    )
    if model.gated:
        required["gated"] = True
    return required


def _required_pack(pack: NodePack) -> RequiredPack:
    required = RequiredPack(name=pack.name, version=pack.version)
    if pack.classes:
        required["classes"] = list(pack.classes)
    return required


def file_link(url: str) -> str:
    """Return the link to a file itself. One that was copied from the address bar leads to a page about it."""
    for page, file in _PAGES:
        url = page.sub(file, url)
    return url


def file_name(path: str) -> str:
    return with_slashes(path).rpartition("/")[2]


def with_slashes(path: str) -> str:
    return path.replace("\\", "/")
