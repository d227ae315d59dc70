"""Reads a stored picture of a workflow back, so that a page can give it a size and list its nodes as text."""

from typing import NamedTuple
from xml.etree import ElementTree

_CORNER = {"width": 440, "height": 300}  # where a node's text is. The middle of a large node is blank.


class Node(NamedTuple):
    x: int  # of the middle of that corner, in the whole picture
    y: int
    title: str
    values: list[str]


class Drawing(NamedTuple):
    width: int
    height: int
    panels: list[list[Node]]  # the root graph, then its subgraphs; each from left to right


def read(picture: bytes) -> Drawing:
    """Of one that `svg.draw` made."""
    root = ElementTree.fromstring(picture)
    width, height = map(int, root.attrib["viewBox"].split()[2:])
    return Drawing(width, height, [sorted(_nodes(panel)) for panel in root.findall("{*}g")])


def _nodes(panel: ElementTree.Element) -> list[Node]:
    left, top = _place(panel)
    return [
        Node(left + x + _half(node[0], "width"), top + y + _half(node[0], "height"), title, values)
        for node in panel.findall("{*}g")
        if "opacity" not in node.attrib  # muted or bypassed
        for (x, y), (title, *values) in [(_place(node), [text.text or "" for text in node.findall("{*}text")])]
    ]


def _half(box: ElementTree.Element, side: str) -> int:
    return min(int(box.attrib[side]), _CORNER[side]) // 2


def _place(group: ElementTree.Element) -> tuple[int, int]:
    x, y = group.attrib["transform"].removeprefix("translate(").removesuffix(")").split()
    return int(x), int(y)
