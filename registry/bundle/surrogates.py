"""JSON and file names can hold half a surrogate pair, which has no UTF-8 form. These functions mend such text."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def mend_surrogates(text: str) -> str:
    """Return the text with U+FFFD in place of each half of a pair."""
    return _SURROGATE.sub("\ufffd", text)


def to_utf8(text: str) -> bytes:
    """Encode any text, with a question mark in place of each half of a pair. Stored digests depend on that mark."""
    return text.encode(errors="replace")
