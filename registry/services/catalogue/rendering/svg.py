"""This module draws a workflow as SVG. It uses no template engine, which would take a fifth of a publish's time."""

from collections.abc import Iterator
from html import escape

from ....bundle.jsonio import Json
from .graph import Box, Layout, Panel, lay_out

_MAX_BYTES = 256 * 1024  # past it, the nodes' values are left out


def draw(workflow: Json) -> bytes:
    layout = lay_out(workflow)
    if not layout.panels:
        return notice("This workflow has no nodes to draw.")
    picture = _draw_layout(layout, with_values=True)
    if len(picture) > _MAX_BYTES:
        return _draw_layout(layout, with_values=False)
    return picture


def _draw_layout(layout: Layout, with_values: bool) -> bytes:
    elements: list[str] = []
    for panel in layout.panels:
        elements.extend(_panel(panel, with_values))
    return _document(layout.width, layout.height, "\n".join(elements))


def notice(sentence: str) -> bytes:
    """Return a picture of one sentence, to stand in for a workflow's."""
    return _document(640, 200, _text('x="320" y="106" text-anchor="middle" font-size="20" fill="#c9ccdb"', sentence))


def _document(width: int, height: int, body: str) -> bytes:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="system-ui, sans-serif" font-size="14" role="img">\n<title>Workflow graph</title>\n'
        f'<rect x="-100000" y="-100000" width="300000" height="300000" fill="#1b1c22"/>\n{body}\n</svg>'
    ).encode()


def _panel(panel: Panel, with_values: bool) -> Iterator[str]:
    yield f'<g transform="translate({panel.x - panel.left} {panel.y - panel.top})">'
    if panel.heading:
        yield (
            f'<rect x="{panel.left + 12}" y="{panel.top + 12}" width="{panel.width - 24}" height="{panel.height - 24}" '
            'rx="16" fill="#20222b" stroke="#4a4e63" stroke-width="2" stroke-dasharray="10 8"/>'
        )
        yield _text(f'x="{panel.left + 40}" y="{panel.top + 66}" font-size="32" fill="#c9ccdb"', panel.heading)
    for group in panel.groups:
        place = f'x="{group.x}" y="{group.y}" width="{group.width}" height="{group.height}"'
        yield f'<rect {place} rx="8" fill="#6f8fd0" fill-opacity=".12"/>'
        yield _text(f'x="{group.x + 10}" y="{group.y + 26}" font-size="22" fill="#9db2de"', group.title)
    for x1, y1, x2, y2, colour in panel.wires:
        bend = min(max(abs(x2 - x1) // 2, 40), 160)
        curve = f"M{x1} {y1}C{x1 + bend} {y1} {x2 - bend} {y2} {x2} {y2}"
        yield f'<path d="{curve}" fill="none" stroke="{colour}" stroke-width="4" stroke-opacity=".85"/>'
    for node in panel.nodes:
        yield from _node(node, with_values)
    for x1, y1, x2, y2, colour in panel.wires:
        yield f'<path d="M{x1} {y1}h0M{x2} {y2}h0" stroke="{colour}" stroke-width="11" stroke-linecap="round"/>'
    yield "</g>"


def _node(node: Box, with_values: bool) -> Iterator[str]:
    faded = ' opacity=".35"' if node.faded else ""
    yield (
        f'<g transform="translate({node.x} {node.y})"{faded}>'
        f'<rect width="{node.width}" height="{node.height}" rx="8" fill="#33353f" stroke="#585b6b"/>'
        f'<rect width="{node.width}" height="30" rx="8" fill="#484c61"/>'
    )
    yield _text('x="10" y="21" font-size="15" font-weight="600" fill="#fff"', node.title)
    if with_values:
        for row, line in enumerate(node.lines, 1):
            yield _text(f'x="16" y="{34 + 22 * row}" fill="#c4c7d4"', line)
    yield "</g>"


def _text(attributes: str, text: str) -> str:
    return f"<text {attributes}>{escape(text, quote=False)}</text>"
