"""Sizes in bytes are put into English here. The site translates its own, in `web/language.py`."""

from .limits import MIB


def in_mib(limit: int) -> str:
    """Return a limit as messages name it, such as "16 MiB"."""
    return f"{limit // MIB} MiB"


def size_in_words(size: int | None) -> str:
    """Return a file's size as download sites give it, such as "6.9 GB"."""
    if size is None:
        return "unknown"
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    if size >= 1e5:
        return f"{size / 1e6:.1f} MB"
    return f"{size:,} bytes"
