"""Seeded ways to make an input costly: repeat, stretch and nest its parts."""

import json
import zlib
from itertools import count

from tests.support import builders
from tests.support.pictures import PNG, blank_png, chunk, overlapping_exif

# What some scanner, folder or renderer takes a second look at.
UNITS = [
    *(
        "\ufdfa",
        "\u0345\u0334",
        "\ud800",
        "\U0001f600",
        "图",
        "a.pt",
        "a/",
        "\\",
        "0",
        "1:",
        "_",
        "a-",
        "aB",
        " ",
        "\n",
    ),
    *(
        "/home/a",
        "://a:b",
        "sk-",
        "eyJ",
        "api_key=",
        "Bearer ",
        '{"a":',
        "%2",
        "<&",
        "{a|",
        "<lora:a:1>",
        "embedding:a ",
    ),
]
MARKDOWN = [
    *("[", "![", "](", "*a ", "**", "_a", "`", "> ", "- ", "1. ", "#", "<", "&amp;", "~~", "\\", "\n\n", "  \n"),
    *("|a", "|-", "a\n", "[r]", "[r][]", "![r]", "<http://a.example>", "http://a.example/ ", "\ufdfa", "\u0345\u0334"),
]
_IDS = count(100_000)


def size_of(value):
    return len(json.dumps(value, separators=(",", ":")))


def grow(document, chance, size):
    """Change `document` at up to three places on one path, each by up to `size` bytes. Says what was done."""
    path, holder = [], document
    while isinstance(holder, dict | list) and holder:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        rich = [key for key in keys if holder[key] and isinstance(holder[key], dict | list)]
        key = chance.choice(rich if rich and chance.random() < 0.8 else keys)
        path.append((holder, key))
        holder = holder[key]
    done = []
    for depth in sorted(chance.choices(range(1, len(path)), k=chance.randint(1, 3)), reverse=True):
        holder, key = path[depth]
        if isinstance(holder, list) or key in holder:
            change = chance.choice([_repeat, _repeat, _repeat, _stretch, _stretch_sibling, _stretch_name, _nest])
            change(holder, key, chance, size)
            done.append(f"{change.__name__[1:]} {'/'.join(str(step)[:20] for _, step in path[: depth + 1])}")
    return ", ".join(done)


def _repeat(holder, key, chance, size):
    text = json.dumps(holder[key])
    distinct = chance.random() < 0.6
    for n in range(min(size // (len(text) + 8), chance.choice([190, 490, 990, 4900, size]))):
        copy = _distinct(json.loads(text), n) if distinct else holder[key]
        if isinstance(holder, list):
            holder.append(copy)
        else:
            holder[str(next(_IDS)) if key[:1].isdigit() else f"{key}{n}"] = copy


def _distinct(value, n):
    if isinstance(value, str):
        return f"{n}{value}"
    if isinstance(value, dict) and isinstance(value.get("id"), int):
        return {**value, "id": next(_IDS)}
    return value


def _stretch(holder, key, chance, size):
    value = holder[key]
    unit = value[-chance.randint(1, 30) :] if isinstance(value, str) and value and chance.random() < 0.4 else None
    unit = unit or chance.choice(UNITS)
    long = unit * (chance.choice([240, 990, size, size]) // (size_of(unit) - 2) + 1)
    holder[key] = long + value if isinstance(value, str) else chance.choice([long, [unit] * (len(long) // 2)])


def _stretch_sibling(holder, key, chance, size):
    _stretch(holder, chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder))), chance, size)


def _stretch_name(holder, key, chance, size):
    if isinstance(holder, dict):
        unit = chance.choice(UNITS)
        holder[unit * (chance.choice([900, 900, size // 4]) // len(unit)) + key] = holder.pop(key)


def _nest(holder, key, chance, size):
    """Put copies of the holder inside itself, a few at each level."""
    for _ in range(chance.randint(1, 40)):
        width = chance.choice([1, 1, 2, 10]) if isinstance(holder, list) else 1
        if size_of(holder) * width > size or _depth(holder) > 45:
            return
        inner = json.loads(json.dumps(holder))
        holder[key] = inner if width == 1 else [inner] * width


def _depth(value):
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if items is None else 1 + max(map(_depth, items), default=0)


def description(chance, real):
    """Runs of a few units, or of slices of a `real` description, after a definition that they may refer to."""
    text = chance.choice(["", f"[r]: http://a.example/{'a' * chance.choice([10, 2000])}\n\n"])
    runs = chance.randint(1, 4)
    for _ in range(runs):
        start = chance.randrange(len(real))
        units = chance.choices([*MARKDOWN, real[start : start + chance.randint(1, 40)]], k=chance.randint(1, 3))
        text += "".join(units) * ((4000 // runs) // len("".join(units))) + chance.choice(["", "\n"])
    if chance.random() < 0.2:
        columns = chance.randint(2, 400)
        text = f"{'|a' * columns}\n{'|-' * columns}\n{text}"
    return text[:4000]


def picture(chance, size):
    """A picture of at most a few megapixels, or a sliver of many, and what was done to it."""
    kind = chance.choice(["PNG", "PNG", "JPEG", "JPEG", "WEBP", "sliver"])
    if kind == "sliver":
        long = chance.choice([60_000, 1_000_000, 30_000_000])
        shape = chance.choice([(1, long), (long, 1)])
        return blank_png(*shape), f"a PNG of {shape}"
    options = {
        "icc_profile": bytes(chance.choice([100, 10**6 if kind == "PNG" else 100])),
        "exif": overlapping_exif(chance.choice([1, 8, 2500])),
    }
    options |= {"progressive": True} if kind == "JPEG" else {"text": {"a": "b"}} if kind == "PNG" else {}
    raw = builders.picture(chance.choice([(64, 48), (1600, 1200)]), kind=kind, **options)
    parts = {"PNG": _chunks, "JPEG": _segments, "WEBP": _riff_chunks}[kind](raw)
    index = chance.randrange(1, len(parts) - 1)
    if kind == "PNG" and chance.random() < 0.3:
        parts.insert(index := 2, chunk(b"zTXt", b"\0\0" + zlib.compress(bytes(10**6))))
    label, times = parts[index][:8], min(size // len(parts[index]), chance.choice([25, size]))
    parts[index] *= times + 1
    raw = b"".join(parts)
    raw = raw[:4] + (len(raw) - 8).to_bytes(4, "little") + raw[8:] if kind == "WEBP" else raw
    return raw, f"a {kind} with {label} {times} times"


def _chunks(raw):
    return _split(raw, len(PNG), lambda at: 12 + int.from_bytes(raw[at : at + 4]))


def _riff_chunks(raw):
    return _split(raw, 12, lambda at: 8 + (int.from_bytes(raw[at + 4 : at + 8], "little") + 1) // 2 * 2)


def _segments(raw):
    def length(at):
        end = at + 2 + int.from_bytes(raw[at + 2 : at + 4])
        while raw[at + 1] == 0xDA and not (raw[end] == 0xFF and raw[end + 1]):
            end += 1
        return end - at

    return _split(raw, 2, length)


def _split(raw, start, length_at):
    parts = [raw[:start]]
    while start < len(raw):
        parts.append(raw[start : (start := start + length_at(start))])
    return parts
