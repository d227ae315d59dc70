"""The figures as a Markdown table, with each target held or missed at 100,000 apps, and search's at a million too."""

from collections.abc import Iterator

from .measure import SORTS, Figures

_LEAST_SHARE = {
    **{f"First page, {sort}": 0.5 for sort in SORTS},
    "List pages that miss the cache": 0.08,
    "Detail": 0.08,
    "50 KB bundle": 0.04,
    "Star": 0.04,
    "Home page": 0.5,
    "App pages": 0.15,
    "Lists with one star in 20": 0.6,
}
_AT_MOST = {
    "Search, p50": 5,
    "Search, p99": 25,
    "Search, worst query": 100,
    "List p99 during large publishes": 100,
    "List p99 during large publishes and costly requests": 100,
    "Server process's peak memory": 500,
}
_AT_MOST_WITH_A_MILLION = {"Search, p50": 10, "Search, p99": 80, "Search, worst query": 300}
SMALL, LARGE, MILLION = "10,000 apps", "100,000 apps", "1,000,000 apps"


def table(runs: dict[str, Figures]) -> str:
    judged = runs.get(LARGE, Figures())
    rows = [["Path", *runs, "Target at 100,000"], ["---"] * (len(runs) + 2)]
    for name, (_, _, against) in {name: rate for run in runs.values() for name, rate in run.rates.items()}.items():
        share, rate = _LEAST_SHARE.get(name), judged.rates.get(name)
        target = _verdict(f"{share} × {against}", rate and rate.ours >= share * rate.yardstick) if share else ""
        rates = (run.rates.get(name) for run in runs.values())
        cells = [f"{r.ours:,.0f}/s, {r.ours / r.yardstick:.2f} × {r.yardstick:,.0f}" if r else "" for r in rates]
        rows.append([name, *cells, target])
    for name in dict.fromkeys(name for run in runs.values() for name in run.amounts):
        unit, limit, amount = "MB" if name.endswith("memory") else "ms", _AT_MOST.get(name), judged.amounts.get(name)
        target = _verdict(f"{limit} {unit}", None if amount is None else amount <= limit) if limit else ""
        cells = [_amount(run, name, unit) for run in runs.values()]
        rows.append([name, *cells, target])
    if SMALL in runs:
        for name, growth, limit_times in _growth(runs[SMALL], judged):
            cells = [f"{growth:.2f} ×" if label == LARGE else "" for label in runs]
            rows.append(
                [f"Cost against 10,000 apps: {name}", *cells, _verdict(f"{limit_times} ×", growth <= limit_times)]
            )
    notes = [f"{label}: {note}" for label, run in runs.items() for note in run.notes]
    for name, limit in _AT_MOST_WITH_A_MILLION.items():
        if amount := runs.get(MILLION, Figures()).amounts.get(name):
            notes.append(f"{MILLION}: {name}, {_verdict(f'{limit} ms', amount <= limit)}.")
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *notes])


def _amount(run: Figures, name: str, unit: str) -> str:
    multiple = f", {run.multiples[name]:.1f} × list page" if name in run.multiples else ""
    return f"{run.amounts[name]:,.1f} {unit}{multiple}" if name in run.amounts else ""


def _growth(small: Figures, large: Figures) -> Iterator[tuple[str, float, float]]:
    if (lists := "List pages that miss the cache") in large.rates:
        yield "lists", small.rates[lists].ours / large.rates[lists].ours, 1.5
    for label, name, limit in (("publishing", "Publish, p50", 1.5), ("search, mean", "Search, mean", 3)):
        if name in large.amounts:
            yield label, large.amounts[name] / small.amounts[name], limit


def _verdict(target: str, held: object) -> str:
    return target if held is None else f"{target}: {'held' if held else 'MISSED'}"
