"""This module draws the chart of an app's runs and stars. In a template, its sixty bars would double a page's cost."""

from typing import NamedTuple

from .language import date


class Chart(NamedTuple):
    stars: int
    runs: int
    bars: str  # SVG


def draw(days: range, totals: list[tuple[int, int, int]], language: str) -> Chart:
    """Draw the chart. `totals` has the day, stars and runs of those days that had any."""
    highest = max((max(stars, runs) for _, stars, runs in totals), default=0)
    bars = []
    for day, stars, runs in sorted(map(tuple, totals)):
        left = (day - days[0]) * 10
        if runs:
            bars.append(_bar("runs", left + 1, runs, highest, f"{date(day, language)}: ▷ {runs}"))
        if stars:
            bars.append(_bar("stars", left + 5, stars, highest, f"{date(day, language)}: ★ {stars}"))
    all_stars = sum(stars for _, stars, _ in totals)
    all_runs = sum(runs for _, _, runs in totals)
    return Chart(all_stars, all_runs, "".join(bars))


def _bar(kind: str, x: int, count: int, highest: int, title: str) -> str:
    height = max(round(60 * count / highest), 2)
    place = f'x="{x}" y="{63 - height}" width="4" height="{height}"'
    return f'<rect class="{kind}" {place} rx="1"><title>{title}</title></rect>'
