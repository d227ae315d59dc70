from collections.abc import Iterable


def distinct(names: Iterable[str]) -> list[str]:
    """The names in order, with a number added to each repeat: `text`, `text_2`."""
    wanted = list(names)
    reserved, last = set(wanted), dict[str, int]()
    result = []
    for name in wanted:
        candidate = name
        while name in last and candidate in reserved:
            last[name] += 1
            candidate = f"{name}_{last[name]}"
        last.setdefault(name, 1)
        reserved.add(candidate)
        result.append(candidate)
    return result
