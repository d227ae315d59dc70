"""Examples as replies and pages name them."""

from ...protocol.examples import example_path
from ...protocol.replies import Example, Preview
from ...storage.examples import Rendition, Stored


def shown(app_id: str, stored: list[Stored]) -> list[Example]:
    return [_example(app_id, example) for example in stored]


def cover(stored: list[Stored]) -> Stored | None:
    """The one that stands for its app."""
    return next((example for example in stored if "still" in example.files and example.pair != "before"), None)


def preview(app_id: str, example: Stored) -> Preview:
    return Preview(still=example_path(app_id, example.id, "still"), clip=_path(app_id, example, "clip"))


def media_type(example: Stored, rendition: Rendition) -> str:
    return example.media_type if rendition == "whole" else "video/webm" if rendition == "clip" else "image/webp"


def _example(app_id: str, example: Stored) -> Example:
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


def _path(app_id: str, example: Stored, rendition: Rendition) -> str | None:
    return example_path(app_id, example.id, rendition) if rendition in example.files else None
