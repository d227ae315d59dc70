"""The types of `comfy-apps.lock.json`. A stranger may have written one, so reading it checks every field."""

from collections import Counter
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from ...bundle import fields, jsonio
from ...bundle.dependencies.requirements import Model, NodePack
from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_DEPENDENCIES, MAX_IDENTIFIER, MAX_MODEL_BYTES, MIB
from ...bundle.sizes import in_mib
from ...client.allowlist import base_url
from ..setup.pins import Pins

FILE_NAME = "comfy-apps.lock.json"
FORMAT = 1
MAX_BYTES = 16 * MIB
MAX_APPS = 1_000
_MAX_VALUES = 1_000_000


def _plain_address(url: str) -> str:
    """Return a registry's address without any token, so that a lock file neither keeps one nor chooses one."""
    try:
        return base_url(url)
    except InvalidApp as error:
        raise ValueError(str(error)) from None


_Name = Annotated[str, Field(min_length=1, max_length=MAX_IDENTIFIER), AfterValidator(fields.one_line)]
_Digest = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]
_Link = Annotated[str, Field(pattern=r"^(?i:https?)://[^\s\x00-\x1f\x7f-\x9f]+$", max_length=2100)]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)


class LockedModel(_Entry):
    name: _Name
    folder: _Name | None = None
    url: _Link | None = None
    sha256: _Digest | None = None
    size: Annotated[int, Field(ge=0, le=MAX_MODEL_BYTES)] | None = None

    def as_model(self) -> Model:
        links = (self.url,) if self.url else ()
        return Model(self.name, self.folder, links, self.sha256, self.size)


class LockedPack(_Entry):
    name: _Name
    version: _Name | None = None


class LockedApp(_Entry):
    slug: _Name  # for people: the app is fetched by its id
    id: Annotated[str, Field(pattern=f"^(?i:{fields.UUID.pattern})$"), AfterValidator(str.lower)]
    registry: Annotated[str, Field(max_length=2100), AfterValidator(_plain_address)]
    version: Annotated[int, Field(ge=1, lt=2**31)]
    sha256: _Digest
    models: Annotated[list[LockedModel], Field(max_length=MAX_DEPENDENCIES)] = []
    node_packs: Annotated[list[LockedPack], Field(max_length=MAX_DEPENDENCIES)] = []

    @property
    def title(self) -> str:
        return f"{self.slug}@{self.version}"

    @property
    def pins(self) -> Pins:
        models = [model.as_model() for model in self.models]
        packs = [NodePack.named(pack.name, pack.version) for pack in self.node_packs]
        return Pins(models, packs)


class LockFile(_Entry):
    """A LockFile is a set of apps. `comfyui` is the version of the ComfyUI on which they were locked."""

    format: int = FORMAT
    comfyui: _Name | None = None
    apps: Annotated[list[LockedApp], Field(max_length=MAX_APPS)]

    @classmethod
    def from_bytes(cls, raw: bytes, what: str = "the lock file") -> Self:
        """Read a lock file in UTF-8 or UTF-16, or raise `InvalidApp`."""
        if len(raw) > MAX_BYTES:
            raise TooLarge(f"{what} is larger than {in_mib(MAX_BYTES)}")
        stated = jsonio.loads_object(raw, what, max_values=_MAX_VALUES)
        _require_known_format(stated.get("format"), what)
        try:
            lock = cls.model_validate(stated)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise InvalidApp(f"{what} is not valid at {place}: {fault['msg'].removeprefix('Value error, ')}") from None
        for app_id, count in Counter(app.id for app in lock.apps).items():
            if count > 1:
                raise InvalidApp(f"{what} lists the app {app_id} more than once")
        return lock

    def as_json(self) -> Json:
        return self.model_dump()

    def as_bytes(self) -> bytes:
        return jsonio.dumps(self.as_json(), "the lock file", indent=2) + b"\n"


def _require_known_format(number: object, what: str) -> None:
    if type(number) is not int or number < 1:
        raise InvalidApp(f"{what} has no format number, so `comfy-apps lock` did not write it")
    if number > FORMAT:
        raise InvalidApp(
            f"{what} has format {fields.excerpt(number)}, and this release reads {FORMAT}: update comfy-apps"
        )
