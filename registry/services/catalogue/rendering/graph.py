"""This module lays a workflow out for drawing: the root graph, and under it each subgraph."""

import unicodedata
import zlib
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from ....bundle.fields import is_number, one_line
from ....bundle.graphs.workflow import links, subgraphs
from ....bundle.jsonio import Json, member, objects
from ....bundle.surrogates import to_utf8

_MAX_NODES = 400
_MAX_LINKS = 1_200
_MAX_GROUPS = 60
_MAX_PANELS = 6
_MAX_LINES = 12  # of a node's values
_MAX_COLUMNS = 100

# These are in pixels.
_TITLE_HEIGHT = 30
_SLOT_HEIGHT = 20
_HEADING_HEIGHT = 70
_MARGIN = 40

_MUTED_OR_BYPASSED = (2, 4)  # a node's modes
_NOTES = ("Note", "MarkdownNote")
_COLOURS = {
    "MODEL": "#b39ddb",
    "CLIP": "#ffd54f",
    "VAE": "#ff7a7a",
    "CONDITIONING": "#ffa931",
    "IMAGE": "#64b5f6",
    "LATENT": "#ff9cf9",
    "MASK": "#81c784",
}
_OTHER_COLOURS = ("#8fd3c7", "#a5b4cb", "#c5e1a5", "#e6b98f")


@dataclass
class Box:
    """A Box is a node or a group, as it is drawn."""

    x: int
    y: int
    width: int
    height: int
    title: str
    lines: list[str]
    faded: bool = False


class Wire(NamedTuple):
    x1: int
    y1: int
    x2: int
    y2: int
    colour: str


@dataclass
class Panel:
    """A Panel is one graph. `left` and `top` are in that graph's coordinates, and `x` and `y` in the picture's."""

    heading: str
    nodes: list[Box]
    groups: list[Box]
    wires: list[Wire]
    left: int
    top: int
    width: int
    height: int
    x: int = 0
    y: int = 0


@dataclass
class Layout:
    panels: list[Panel]
    width: int
    height: int


def lay_out(workflow: Json) -> Layout:
    names = {str(graph.get("id")): str(graph.get("name", "Subgraph"))[:200] for graph in subgraphs(workflow)}
    panels: list[Panel] = []
    room = _MAX_NODES
    for graph in (workflow, *subgraphs(workflow)[: _MAX_PANELS - 1]):
        nodes = [node for node in objects(graph.get("nodes")) if node.get("type") not in _NOTES][:room]
        if nodes:
            heading = "" if graph is workflow else f"Inside {names[str(graph.get('id'))]}"
            panels.append(_panel(graph, nodes, heading, names))
            room -= len(nodes)
    return _arrange(panels)


def _arrange(panels: list[Panel]) -> Layout:
    """Put the panels in rows, of whichever width lets the page's 8:5 frame show them largest."""

    def frame_needed(row_width: int) -> float:
        picture = _in_rows(panels, row_width)
        return max(picture.width / 8, picture.height / 5)

    row_widths = accumulate(panel.width for panel in panels)
    return _in_rows(panels, min(row_widths, key=frame_needed, default=0))


def _in_rows(panels: list[Panel], row_width: int) -> Layout:
    x = y = row_height = width = 0
    for panel in panels:
        if x and x + panel.width > row_width:
            x = 0
            y += row_height
            row_height = 0
        panel.x = x
        panel.y = y
        x += panel.width
        width = max(width, x)
        row_height = max(row_height, panel.height)
    return Layout(panels, max(640, width), max(200, y + row_height))


def _panel(graph: Json, nodes: list[Json], heading: str, subgraph_names: dict[str, str]) -> Panel:
    boxes = [_node_box(node, index, subgraph_names) for index, node in enumerate(nodes)]
    boxes_by_id = {str(node.get("id")): box for node, box in zip(nodes, boxes, strict=True)}
    groups = _group_boxes(graph, boxes)
    everything = boxes + groups
    left = min(box.x for box in everything) - _MARGIN
    top = min(box.y for box in everything) - _MARGIN
    if heading:
        top -= _HEADING_HEIGHT
    width = max(box.x + box.width for box in everything) + _MARGIN - left
    height = max(box.y + box.height for box in everything) + _MARGIN - top
    return Panel(_fit(heading, width // 20), boxes, groups, _wires(graph, boxes_by_id), left, top, width, height)


def _group_boxes(graph: Json, nodes: list[Box]) -> list[Box]:
    """Return the groups that hold any of the drawn nodes."""
    boxes = []
    for group in objects(graph.get("groups"))[:_MAX_GROUPS]:
        bounds = _numbers(group.get("bounding"), 4)
        if not bounds:
            continue
        x, y, width, height = bounds
        if any(x <= node.x <= x + width and y <= node.y + _TITLE_HEIGHT <= y + height for node in nodes):
            boxes.append(Box(x, y, width, height, _fit(group.get("title", ""), width // 13), []))
    return boxes


def _wires(graph: Json, boxes_by_id: dict[str, Box]) -> list[Wire]:
    wires = []
    for link in links(graph)[:_MAX_LINKS]:
        source = boxes_by_id.get(str(link.get("origin_id")))
        target = boxes_by_id.get(str(link.get("target_id")))
        if source and target:
            source_y = _slot_y(source, link.get("origin_slot"))
            target_y = _slot_y(target, link.get("target_slot"))
            wires.append(Wire(source.x + source.width, source_y, target.x, target_y, _colour(str(link.get("type")))))
    return wires


def _node_box(node: Json, index: int, subgraph_names: dict[str, str]) -> Box:
    place_in_grid = (index % 5 * 300, index // 5 * 170)
    x, y = _numbers(node.get("pos"), 2) or place_in_grid
    size = _numbers(node.get("size"), 2) or (240, 100)
    width, height = (min(max(length, 20), 2_000) for length in size)
    if member(node, "flags").get("collapsed"):
        width = min(width, 220)
        height = 0
    node_type = str(node.get("type", ""))
    title = _fit(node.get("title") or subgraph_names.get(node_type, node_type), (width - 20) // 9)
    lines = _value_lines(node, width, height)
    is_off = node.get("mode") in _MUTED_OR_BYPASSED
    return Box(x, y - _TITLE_HEIGHT, width, height + _TITLE_HEIGHT, title, lines, faded=is_off)


def _value_lines(node: Json, width: int, height: int) -> list[str]:
    """Return as much of a node's widget values as fits in a body of this size."""
    saved = node.get("widgets_values")
    if not isinstance(saved, list):
        return []
    values = [value for value in saved if isinstance(value, str) or is_number(value)]
    rows = min(max(0, (height - 12) // 22), _MAX_LINES)
    lines = [_fit(value, (width - 32) // 8) for value in values[:rows]]
    return [line for line in lines if line]


def _numbers(value: Any, count: int) -> list[int]:
    """Return so many coordinates, or none if the value does not hold them."""
    if isinstance(value, dict):  # old workflows save a pair as {"0": x, "1": y}
        value = list(value.values())
    if not isinstance(value, list) or len(value) < count:
        return []
    items = value[:count]
    if not all(is_number(item) and abs(item) < 1e6 for item in items):
        return []
    return [int(item) for item in items]


def _slot_y(box: Box, slot: Any) -> int:
    place = slot if isinstance(slot, int) and 0 <= slot < 100 else 0
    return box.y + min(_TITLE_HEIGHT + 14 + place * _SLOT_HEIGHT, box.height - _TITLE_HEIGHT // 2)


def _colour(data_type: str) -> str:
    if data_type in _COLOURS:
        return _COLOURS[data_type]
    return _OTHER_COLOURS[zlib.crc32(to_utf8(data_type)) % len(_OTHER_COLOURS)]


def _fit(value: Any, columns: int) -> str:
    """Return a value as one line of at most so many columns, of which a wide character takes two."""
    text = one_line(str(value)[: _MAX_COLUMNS + 1])
    columns = min(columns, _MAX_COLUMNS)
    if text.isascii():
        if len(text) <= max(columns, 0):
            return text
        return text[: max(columns - 1, 0)] + "…"
    used = 0
    for index, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > columns:
            return text[: max(index - 1, 0)] + "…"
    return text
