"""A collection's `index.json`, in the format of ComfyUI's official templates, and its translations."""

from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.translations import LANGUAGE, Translations
from ..store.folder import read_file

INDEX = "index.json"
_HOUSE_NAME = "ComfyUI"  # which says no more than the creator's name does


class Template(BaseModel):
    name: str
    title: str | None = None
    description: str | None = None
    tags: list[str] = []
    models: list[str] = []
    size: float | None = Field(default=None, allow_inf_nan=False)
    usage: float = 0
    username: str | None = None
    tutorial: str | None = Field(default=None, alias="tutorialUrl")
    variant: str | None = Field(default=None, alias="thumbnailVariant")
    translations: Translations = {}

    @property
    def is_pair(self) -> bool:
        return self.variant in ("compareSlider", "hoverDissolve")

    def credited(self, description: str) -> str:
        author = f"— {self.username}" if self.username not in (None, "", _HOUSE_NAME) else None
        return "\n\n".join(filter(None, [description, self.tutorial, author]))


class _Category(BaseModel):
    templates: list[Template]


def read_index(folder: Path) -> dict[str, Template] | None:
    """By name. None if the folder has no index."""
    if not (folder / INDEX).is_file():
        return None
    templates = _read(folder / INDEX)
    for path in sorted(folder.glob("index.*.json")):
        language = path.name.split(".", 1)[1].removesuffix(".json")
        if LANGUAGE.fullmatch(language) and language != "mcp":  # which is the official index for agents
            for name, other in _read(path).items():
                if name in templates and (texts := _differing(templates[name], other)):
                    templates[name].translations[language] = texts
    return templates


def _differing(original: Template, other: Template) -> dict[str, str]:
    texts = {"name": other.title} if other.title and other.title != original.title else {}
    if other.description and other.description != original.description:
        texts["description"] = original.credited(other.description)
    return texts


def _read(path: Path) -> dict[str, Template]:
    try:
        categories = TypeAdapter(list[_Category]).validate_python(jsonio.loads(read_file(path), str(path)))
    except ValidationError as error:
        first = error.errors()[0]
        where = excerpt(".".join(map(str, first["loc"])) or "its top")
        raise InvalidApp(
            f"{path} is not a list of categories with templates: at {where}, {first['msg'].lower()}"
        ) from None
    return {template.name: template for category in categories for template in category.templates}
