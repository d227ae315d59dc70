"""This module reads a workflow's stored picture back, so that a page can give it a size and list its nodes as text."""

from typing import NamedTuple
from xml.etree import ElementTree

_CORNER = {"width": 440, "height": 300}  # where a node's text is. The middle of a large node is blank.


class DrawnNode(NamedTuple):
    x: int  # of the middle of that corner, in the whole picture
    y: int
    title: str
    values: list[str]


class Drawing(NamedTuple):
    width: int
    height: int
    panels: list[list[DrawnNode]]  # the root graph, then its subgraphs; each from left to right


def read(picture: bytes) -> Drawing:
    """Read a picture that `svg.draw` made."""
    root = ElementTree.fromstring(picture)
    width, height = map(int, root.attrib["viewBox"].split()[2:])
    return Drawing(width, height, [sorted(_nodes(panel)) for panel in root.findall("{*}g")])


def _nodes(panel: ElementTree.Element) -> list[DrawnNode]:
    left, top = _offset(panel)
    nodes = []
    for group in panel.findall("{*}g"):
        if "opacity" in group.attrib:  # muted or bypassed
            continue
        x, y = _offset(group)
        box = group[0]
        title, *values = (text.text or "" for text in group.findall("{*}text"))
        nodes.append(DrawnNode(left + x + _half(box, "width"), top + y + _half(box, "height"), title, values))
    return nodes


def _half(box: ElementTree.Element, side: str) -> int:
    return min(int(box.attrib[side]), _CORNER[side]) // 2


def _offset(group: ElementTree.Element) -> tuple[int, int]:
    x, y = group.attrib["transform"].removeprefix("translate(").removesuffix(")").split()
    return int(x), int(y)
