"""Credentials in the metadata of an output file are hidden by patches.

Each is overwritten in place, so no container has to be rebuilt. The history keeps where, and never what.
"""

import json
import zlib
from collections.abc import Collection, Iterator

from ...media import recordings
from ...media.containers import PNG_SIGNATURE, png_chunks
from .credential_masks import SHORTEST_ECHO

# An offset, and the bytes to write there, in hex.
Patch = tuple[int, str]

_LARGEST_TEXT = 64 * 1024 * 1024
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be")


def patches_for(raw: bytes, secrets: Collection[str]) -> list[Patch] | None:
    """Return the patches that hide the secrets in a file, or None if its metadata cannot be overwritten in place."""
    if recordings.container_of(raw) == "ogg":  # its tags are cut into pages, each with a checksum
        return None
    patches = []
    for secret in secrets:
        for offset, length in _occurrences(raw, secret):
            patches.append((offset, (b"*" * length).hex()))
    if not raw.startswith(PNG_SIGNATURE):
        return patches

    masked = patched(raw, patches)
    for start, end in _checksummed_spans(raw):
        chunk = masked[start:end]
        if _has_secret(_decompressed_text(chunk), secrets):
            return None
        if chunk != raw[start:end]:
            checksum = zlib.crc32(chunk).to_bytes(4)
            patches.append((end, checksum.hex()))
    return patches


def patched(raw: bytes, patches: list[Patch]) -> bytes:
    """Return a file with the patches written over it."""
    content = bytearray(raw)
    for offset, in_hex in patches:
        replacement = bytes.fromhex(in_hex)
        content[offset : offset + len(replacement)] = replacement
    return bytes(content)


def _has_secret(raw: bytes, secrets: Collection[str]) -> bool:
    return any(any(_occurrences(raw, secret)) for secret in secrets)


def _occurrences(raw: bytes, secret: str) -> Iterator[tuple[int, int]]:
    """Yield the offset and the length of each occurrence of a secret."""
    for before, spelling, after in _spellings(secret):
        pattern = before + spelling + after
        position = raw.find(pattern)
        while position >= 0:
            yield position + len(before), len(spelling)
            position = raw.find(pattern, position + 1)


def _spellings(secret: str) -> set[tuple[bytes, bytes, bytes]]:
    """Return the ways in which nodes write a secret, each between the bytes that must stand around it."""
    in_json = {_escaped(secret), json.dumps(secret, ensure_ascii=False)[1:-1]}
    in_nested_json = {_escaped(text) for text in in_json}  # some nodes put JSON into JSON
    spellings = set()
    for before, after in _surroundings(secret):
        for text in {secret, *in_json, *in_nested_json}:
            for encoding in _ENCODINGS:
                spellings.add((before.encode(encoding), text.encode(encoding, "replace"), after.encode(encoding)))
    return spellings


def _surroundings(secret: str) -> list[tuple[str, str]]:
    """Return what must stand before and after a secret for it to count."""
    if len(secret) >= SHORTEST_ECHO:
        return [("", "")]
    # A short one counts only as a whole JSON value, or it would be found among the pixels.
    surroundings = []
    for lead in (": ", ", ", "["):
        for quote in ('"', '\\"'):
            surroundings.append((lead + quote, quote))
    return surroundings


def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1]


def _checksummed_spans(raw: bytes) -> Iterator[tuple[int, int]]:
    """Yield the span that each PNG chunk's checksum covers: its kind and its data."""
    for chunk in png_chunks(raw, past_end=True):
        if chunk.start + 12 > len(raw):  # too little is left for a chunk
            return
        yield chunk.start + 4, chunk.end - 4


def _decompressed_text(chunk: bytes) -> bytes:
    """Return the text of a compressed chunk, and nothing for any other."""
    after_keyword = chunk.partition(b"\0")[2]
    if chunk.startswith(b"zTXt"):
        compressed = after_keyword[1:]
    elif chunk.startswith(b"iTXt"):  # two flags, a language and a translated keyword come first
        compressed = after_keyword[2:].split(b"\0", 2)[-1]
    else:
        return b""
    try:
        return zlib.decompressobj().decompress(compressed, _LARGEST_TEXT)
    except zlib.error:
        return b""
