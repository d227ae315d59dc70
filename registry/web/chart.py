"""The chart of an app's runs and stars. In a template, its sixty bars would cost as much as the rest of the page."""

from typing import NamedTuple

from .language import date


class Chart(NamedTuple):
    stars: int
    runs: int
    bars: str  # SVG


def draw(days: range, totals: list[tuple[int, int, int]], language: str) -> Chart:
    """`totals` has the day, stars and runs of those days that had any."""
    top = max((max(stars, runs) for _, stars, runs in totals), default=0)
    bars = [
        f'<rect class="{kind}" x="{(day - days[0]) * 10 + offset}" y="{63 - height}" width="4" height="{height}" '
        f'rx="1"><title>{date(day, language)}: {mark} {count}</title></rect>'
        for day, stars, runs in sorted(map(tuple, totals))
        for kind, mark, count, offset in (("runs", "▷", runs, 1), ("stars", "★", stars, 5))
        if count
        for height in [max(round(60 * count / top), 2)]
    ]
    return Chart(sum(day[1] for day in totals), sum(day[2] for day in totals), "".join(bars))
