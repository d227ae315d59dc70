"""Writes the figures as a Markdown table, and says of each target whether it was held."""

from collections.abc import Iterator

from .measure import SORTS, Figures, Rate

_LEAST_SHARE = {
    **{f"First page, {sort}": 0.5 for sort in SORTS},
    "List pages that miss the cache": 0.08,
    "Detail": 0.08,
    "50 KB bundle": 0.04,
    "Star": 0.04,
    "Home page": 0.5,
    "App pages": 0.15,
    "Lists with one star in 20": 0.7,
}
_AT_MOST = {
    "List p99 during large publishes": 100,
    "List p99 during large publishes and costly requests": 100,
    "Server process's peak memory": 500,
}
_AT_MOST_WITH_A_MILLION = {"Search, p50": 3, "Search, p99": 20, "Search, worst query": 80}  # list pages
SMALL = "10,000 apps"
LARGE = "100,000 apps"
MILLION = "1,000,000 apps"


def table(runs: dict[str, Figures]) -> str:
    """Return a table with a column for each run, and the runs' notes under it."""
    heading = ["Path", *runs, "Target at 100,000"]
    rows = [heading, ["---"] * len(heading), *_rate_rows(runs), *_amount_rows(runs), *_growth_rows(runs)]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([*lines, "", *_notes(runs)])


def _rate_rows(runs: dict[str, Figures]) -> Iterator[list[str]]:
    judged = runs.get(LARGE, Figures())
    all_rates: dict[str, Rate] = {}
    for run in runs.values():
        all_rates.update(run.rates)
    for name, any_rate in all_rates.items():
        target = ""
        if name in _LEAST_SHARE:
            share = _LEAST_SHARE[name]
            target = f"{share} × {any_rate.against}"
            if name in judged.rates:
                rate = judged.rates[name]
                target = _verdict(target, rate.ours >= share * rate.yardstick)
        yield [name, *(_rate_cell(run, name) for run in runs.values()), target]


def _rate_cell(run: Figures, name: str) -> str:
    if name not in run.rates:
        return ""
    rate = run.rates[name]
    return f"{rate.ours:,.0f}/s, {rate.ours / rate.yardstick:.2f} × {rate.yardstick:,.0f}"


def _amount_rows(runs: dict[str, Figures]) -> Iterator[list[str]]:
    judged = runs.get(LARGE, Figures())
    all_amounts: dict[str, float] = {}
    for run in runs.values():
        all_amounts.update(run.amounts)
    for name in all_amounts:
        unit = "MB" if name.endswith("memory") else "ms"
        target = ""
        if name in _AT_MOST:
            target = f"{_AT_MOST[name]} {unit}"
            if name in judged.amounts:
                target = _verdict(target, judged.amounts[name] <= _AT_MOST[name])
        yield [name, *(_amount_cell(run, name, unit) for run in runs.values()), target]


def _amount_cell(run: Figures, name: str, unit: str) -> str:
    if name not in run.amounts:
        return ""
    cell = f"{run.amounts[name]:,.1f} {unit}"
    if name in run.multiples:
        cell += f", {run.multiples[name]:.1f} × list page"
    return cell


def _growth_rows(runs: dict[str, Figures]) -> Iterator[list[str]]:
    if SMALL not in runs or LARGE not in runs:
        return
    for name, growth, limit in _growths(runs[SMALL], runs[LARGE]):
        cells = dict.fromkeys(runs, "")
        cells[LARGE] = f"{growth:.2f} ×"
        yield [f"Cost against 10,000 apps: {name}", *cells.values(), _verdict(f"{limit} ×", growth <= limit)]


def _growths(small: Figures, large: Figures) -> Iterator[tuple[str, float, float]]:
    """Yield each path's name, how many times as much it costs in the large catalogue, and the most that it may."""
    lists = "List pages that miss the cache"
    if lists in large.rates:
        yield "lists", small.rates[lists].ours / large.rates[lists].ours, 1.5
    for label, name, limit in (("publishing", "Publish, p50", 1.5), ("search, mean", "Search, mean", 3)):
        if name in large.amounts:
            yield label, large.amounts[name] / small.amounts[name], limit


def _notes(runs: dict[str, Figures]) -> Iterator[str]:
    for label, run in runs.items():
        for note in run.notes:
            yield f"{label}: {note}"
    multiples = runs.get(MILLION, Figures()).multiples
    for name, limit in _AT_MOST_WITH_A_MILLION.items():
        if name in multiples:
            yield f"{MILLION}: {name}, {_verdict(f'{limit} × list page', multiples[name] <= limit)}."


def _verdict(target: str, held: bool) -> str:
    return f"{target}: held" if held else f"{target}: MISSED"
