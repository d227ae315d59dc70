"""What an app needs: models, node packs and node classes."""

from dataclasses import dataclass
from typing import Self

from typing_extensions import TypedDict


class RequiredModel(TypedDict):
    name: str
    directory: str | None
    url: str | None


class RequiredPack(TypedDict):
    name: str
    version: str | None


class Requirements(TypedDict):
    """`Needs` as the API and the public `.requirements` give them."""

    models: list[RequiredModel]
    node_packs: list[RequiredPack]
    node_classes: list[str]


@dataclass(frozen=True)
class Use:
    """An input of the prompt that names a model."""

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
    uses: tuple[Use, ...] = ()  # none if the creator only listed it, or the prompt is not at hand

    @property
    def link(self) -> str | None:
        return self.links[0] if self.links else None


@dataclass(frozen=True)
class NodePack:
    """It has an id in Comfy's registry, or else an `owner/name` repository."""

    registry_id: str | None = None
    repository: str | None = None
    version: str | None = None

    @classmethod
    def named(cls, name: str, version: str | None = None) -> Self:
        return cls(None, name, version) if "/" in name else cls(name, None, version)

    @property
    def name(self) -> str:
        return self.registry_id or self.repository or ""


@dataclass(frozen=True)
class Needs:
    models: list[Model]
    node_packs: list[NodePack]
    node_classes: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.models or self.node_packs or self.node_classes)

    @classmethod
    def from_json(cls, listed: Requirements) -> Self:
        return cls(
            [
                Model(item["name"], item["directory"], (item["url"],) if item["url"] else ())
                for item in listed["models"]
            ],
            [NodePack.named(item["name"], item["version"]) for item in listed["node_packs"]],
            list(listed["node_classes"]),
        )

    def as_json(self) -> Requirements:
        return Requirements(
            models=[RequiredModel(name=model.path, directory=model.folder, url=model.link) for model in self.models],
            node_packs=[RequiredPack(name=pack.name, version=pack.version) for pack in self.node_packs],
            node_classes=list(self.node_classes),
        )


def file_name(path: str) -> str:
    return with_slashes(path).rpartition("/")[2]


def with_slashes(path: str) -> str:
    return path.replace("\\", "/")
