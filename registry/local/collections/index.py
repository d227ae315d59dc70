"""Reads a collection's `index.json`, in the format of ComfyUI's official templates, and its translations."""

from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.translations import LANGUAGE, Translations
from ..store.folder import read_file

INDEX = "index.json"
_HOUSE_NAME = "ComfyUI"  # which says no more than the creator's name does


class IndexEntry(BaseModel):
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
        """Return a description with the link to the tutorial and the author's name."""
        paragraphs = [description, self.tutorial]
        if self.username and self.username != _HOUSE_NAME:
            paragraphs.append(f"— {self.username}")
        return "\n\n".join(filter(None, paragraphs))


class _Category(BaseModel):
    templates: list[IndexEntry]


def read_index(folder: Path) -> dict[str, IndexEntry] | None:
    """Return the index's entries by name, or None if the folder has no index."""
    if not (folder / INDEX).is_file():
        return None
    templates = _read(folder / INDEX)
    for path in sorted(folder.glob("index.*.json")):
        language = path.name.split(".", 1)[1].removesuffix(".json")
        if not LANGUAGE.fullmatch(language) or language == "mcp":  # which is the official index for agents
            continue
        for name, translated in _read(path).items():
            texts = _translated_texts(templates[name], translated) if name in templates else {}
            if texts:
                templates[name].translations[language] = texts
    return templates


def _translated_texts(original: IndexEntry, other: IndexEntry) -> dict[str, str]:
    texts = {}
    if other.title and other.title != original.title:
        texts["name"] = other.title
    if other.description and other.description != original.description:
        texts["description"] = original.credited(other.description)
    return texts


def _read(path: Path) -> dict[str, IndexEntry]:
    try:
        categories = TypeAdapter(list[_Category]).validate_python(jsonio.loads(read_file(path), str(path)))
    except ValidationError as error:
        first = error.errors()[0]
        where = excerpt(".".join(map(str, first["loc"])) or "its top")
        raise InvalidApp(
            f"{path} is not a list of categories with templates: at {where}, {first['msg'].lower()}"
        ) from None
    templates = {}
    for category in categories:
        templates.update({template.name: template for template in category.templates})
    return templates
