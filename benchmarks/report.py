"""The figures as a Markdown table, with each target held or missed at 100,000 apps."""

from .measure import Figures

_SHARE_OF_CEILING = {"First": 0.5, "List": 0.08, "Detail": 0.08, "50": 0.04, "Star": 0.04}
_AT_MOST = {
    "Search, p50": 10,
    "Search, p99": 50,
    "Search, worst query": 250,
    "List p99 during large publishes": 100,
    "Server process's peak memory": 500,
}
SMALL, LARGE = "10,000 apps", "100,000 apps"


def table(runs: dict[str, Figures]) -> str:
    first, judged = next(iter(runs.values())), runs.get(LARGE)
    rows = [["Path", *runs, "Target at 100,000"], ["---"] * (len(runs) + 2)]
    for name in first.rates:
        share = _SHARE_OF_CEILING[name.split()[0]]
        cells = [
            f"{ours:,.0f}/s, {ours / top:.2f} × {top:,.0f}" for ours, top in (r.rates[name] for r in runs.values())
        ]
        held = judged and judged.rates[name][0] >= share * judged.rates[name][1]
        rows.append([name, *cells, _verdict(f"{share} × ceiling", held)])
    for name in first.amounts:
        unit = "MB" if name.endswith("memory") else "ms"
        limit = _AT_MOST.get(name)
        target = _verdict(f"{limit} {unit}", judged and judged.amounts[name] <= limit) if limit else ""
        rows.append([name, *(f"{run.amounts[name]:,.1f} {unit}" for run in runs.values()), target])
    if judged and SMALL in runs:
        for name, growth, limit_times in _growth(runs[SMALL], judged):
            cells = [f"{growth:.2f} ×" if label == LARGE else "" for label in runs]
            rows.append(
                [f"Cost against 10,000 apps: {name}", *cells, _verdict(f"{limit_times} ×", growth <= limit_times)]
            )
    worst = [f"The worst query with {label} was `{run.worst_query[:80]}`." for label, run in runs.items()]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *worst])


def _growth(small: Figures, large: Figures) -> list[tuple[str, float, float]]:
    lists = "List pages that miss the cache"
    return [
        ("lists", small.rates[lists][0] / large.rates[lists][0], 1.5),
        ("publishing", large.amounts["Publish, p50"] / small.amounts["Publish, p50"], 1.5),
        ("search, mean", large.amounts["Search, mean"] / small.amounts["Search, mean"], 3),
    ]


def _verdict(target: str, held: object) -> str:
    return target if held is None else f"{target}: {'held' if held else 'MISSED'}"
