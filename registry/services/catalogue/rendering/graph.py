"""Lays a workflow out for drawing: the root graph, and under it each subgraph."""

import unicodedata
import zlib
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from ....bundle.fields import is_number, one_line
from ....bundle.graphs.workflow import links, subgraphs
from ....bundle.jsonio import Json, member, objects

_MOST_NODES, _MOST_LINKS, _MOST_GROUPS, _MOST_PANELS = 400, 1_200, 60, 6
_TITLE, _SLOT, _MARGIN, _HEADING = 30, 20, 40, 70
_MOST_LINES, _MOST_COLUMNS = 12, 100
_NOTES = ("Note", "MarkdownNote")
_COLOURS = {"MODEL": "#b39ddb", "CLIP": "#ffd54f", "VAE": "#ff7a7a", "CONDITIONING": "#ffa931", "IMAGE": "#64b5f6"}
_COLOURS |= {"LATENT": "#ff9cf9", "MASK": "#81c784"}
_OTHER_COLOURS = ("#8fd3c7", "#a5b4cb", "#c5e1a5", "#e6b98f")


@dataclass
class Box:
    x: int
    y: int
    width: int
    height: int
    title: str
    lines: list[str]
    faded: bool = False


@dataclass
class Panel:
    heading: str
    nodes: list[Box]
    groups: list[Box]
    wires: list[tuple[int, int, int, int, str]]
    left: int
    top: int
    width: int
    height: int
    x: int = 0
    y: int = 0


@dataclass
class Picture:
    panels: list[Panel]
    width: int
    height: int


def lay_out(workflow: Json) -> Picture:
    names = {str(graph.get("id")): str(graph.get("name", "Subgraph"))[:200] for graph in subgraphs(workflow)}
    panels: list[Panel] = []
    room = _MOST_NODES
    for graph in (workflow, *subgraphs(workflow)[: _MOST_PANELS - 1]):
        nodes = [node for node in objects(graph.get("nodes")) if node.get("type") not in _NOTES][:room]
        if nodes:
            heading = "" if graph is workflow else f"Inside {names[str(graph.get('id'))]}"
            panels.append(_panel(graph, nodes, heading, names))
            room -= len(nodes)
    return _arrange(panels)


def _arrange(panels: list[Panel]) -> Picture:
    """In rows, of whichever width lets the page's 8:5 frame show them largest."""

    def frame_needed(row_width: int) -> float:
        picture = _in_rows(panels, row_width)
        return max(picture.width / 8, picture.height / 5)

    return _in_rows(panels, min(accumulate(panel.width for panel in panels), key=frame_needed, default=0))


def _in_rows(panels: list[Panel], row_width: int) -> Picture:
    x = y = row_height = 0
    for panel in panels:
        if x and x + panel.width > row_width:
            x, y, row_height = 0, y + row_height, 0
        panel.x, panel.y = x, y
        x, row_height = x + panel.width, max(row_height, panel.height)
    return Picture(panels, max([640, *(panel.x + panel.width for panel in panels)]), max(200, y + row_height))


def _panel(graph: Json, nodes: list[Json], heading: str, names: dict[str, str]) -> Panel:
    boxes = [_box(node, index, names) for index, node in enumerate(nodes)]
    by_id = {str(node.get("id")): box for node, box in zip(nodes, boxes, strict=True)}
    groups = [
        Box(x, y, abs(width), abs(height), _fit(group.get("title", ""), abs(width) // 13), [])
        for group in objects(graph.get("groups"))[:_MOST_GROUPS]
        if len(bounds := _numbers(group.get("bounding"), 4)) == 4
        for x, y, width, height in [bounds]
        if any(x <= box.x <= x + width and y <= box.y + _TITLE <= y + height for box in boxes)
    ]
    wires = []
    for link in links(graph)[:_MOST_LINKS]:
        source, target = by_id.get(str(link.get("origin_id"))), by_id.get(str(link.get("target_id")))
        if source and target:
            start, end = _slot_y(source, link.get("origin_slot")), _slot_y(target, link.get("target_slot"))
            wires.append((source.x + source.width, start, target.x, end, _colour(str(link.get("type")))))
    everything = boxes + groups
    left = min(box.x for box in everything) - _MARGIN
    top = min(box.y for box in everything) - _MARGIN - (_HEADING if heading else 0)
    width = max(box.x + box.width for box in everything) + _MARGIN - left
    height = max(box.y + box.height for box in everything) + _MARGIN - top
    return Panel(_fit(heading, width // 20), boxes, groups, wires, left, top, width, height)


def _box(node: Json, index: int, names: dict[str, str]) -> Box:
    x, y = _numbers(node.get("pos"), 2) or (index % 5 * 300, index // 5 * 170)
    width, height = (min(max(length, 20), 2_000) for length in _numbers(node.get("size"), 2) or (240, 100))
    if member(node, "flags").get("collapsed"):
        width, height = min(width, 220), 0
    kind = str(node.get("type", ""))
    saved = node.get("widgets_values")
    values = [value for value in saved if isinstance(value, str) or is_number(value)] if isinstance(saved, list) else []
    rows = min(max(0, (height - 12) // 22), _MOST_LINES)
    lines = [text for value in values[:rows] if (text := _fit(value, (width - 32) // 8))]
    title = _fit(node.get("title") or names.get(kind, kind), (width - 20) // 9)
    return Box(x, y - _TITLE, width, height + _TITLE, title, lines, faded=node.get("mode") in (2, 4))


def _numbers(value: Any, count: int) -> list[int]:
    """Old workflows save a pair as {"0": x, "1": y}."""
    items = list(value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())[:count]
    return (
        [int(item) for item in items]
        if len(items) == count and all(is_number(n) and abs(n) < 1e6 for n in items)
        else []
    )


def _slot_y(box: Box, slot: Any) -> int:
    place = slot if isinstance(slot, int) and 0 <= slot < 100 else 0
    return box.y + min(_TITLE + 14 + place * _SLOT, box.height - _TITLE // 2)


def _colour(data_type: str) -> str:
    return (
        _COLOURS.get(data_type) or _OTHER_COLOURS[zlib.crc32(data_type.encode(errors="replace")) % len(_OTHER_COLOURS)]
    )


def _fit(value: Any, columns: int) -> str:
    text, columns, used = one_line(str(value)[: _MOST_COLUMNS + 1]), min(columns, _MOST_COLUMNS), 0
    if text.isascii():
        return text if len(text) <= max(columns, 0) else text[: max(columns - 1, 0)] + "…"
    for index, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > columns:
            return text[: max(index - 1, 0)] + "…"
    return text
