"""This module describes stored examples for replies and pages."""

from ...protocol.app_info import Example, Preview
from ...protocol.examples import example_path
from ...storage.examples import Rendition, StoredExample


def shown(app_id: str, stored: list[StoredExample]) -> list[Example]:
    return [_example(app_id, example) for example in stored]


def cover(stored: list[StoredExample]) -> StoredExample | None:
    """Return the example that stands for its app: the first that has a picture, and is no before."""
    for example in stored:
        if "still" in example.files and example.pair != "before":
            return example
    return None


def preview(app_id: str, example: StoredExample) -> Preview:
    return Preview(still=example_path(app_id, example.id, "still"), clip=_path(app_id, example, "clip"))


def media_type(example: StoredExample, rendition: Rendition) -> str:
    if rendition == "whole":
        return example.media_type
    if rendition == "clip":
        return "video/webm"
    return "image/webp"


def _example(app_id: str, example: StoredExample) -> Example:
    return Example(
        id=example.id,
        url=example_path(app_id, example.id),
        kind=example.media_type.partition("/")[0],
        width=example.width,
        height=example.height,
        poster=_path(app_id, example, "poster"),
        still=_path(app_id, example, "still"),
        clip=_path(app_id, example, "clip"),
        pair=example.pair,
    )


def _path(app_id: str, example: StoredExample, rendition: Rendition) -> str | None:
    if rendition not in example.files:
        return None
    return example_path(app_id, example.id, rendition)
