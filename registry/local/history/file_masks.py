"""Hides credentials in the metadata of an output file.

Each is overwritten in place, so no container has to be rebuilt. The history keeps where, and never what.
"""

import json
import zlib
from collections.abc import Collection, Iterator

from ...media import recordings
from .credential_masks import SHORTEST_ECHO

# An offset, and the bytes to write there, in hex.
Patch = tuple[int, str]

_PNG = b"\x89PNG\r\n\x1a\n"
_LARGEST_TEXT = 64 * 1024 * 1024


def patches_for(raw: bytes, secrets: Collection[str]) -> list[Patch] | None:
    """Returns None for a file whose metadata cannot be overwritten in place."""
    if recordings.container_of(raw) == "ogg":  # its tags are cut into pages, each with a checksum
        return None
    patches = [(start, (b"*" * length).hex()) for secret in secrets for start, length in _places(raw, secret)]
    if not raw.startswith(_PNG):
        return patches
    masked = patched(raw, patches)
    for start, end in _png_chunks(raw):
        chunk = masked[start:end]
        if any(any(_places(_unpacked_text(chunk), secret)) for secret in secrets):
            return None
        if chunk != raw[start:end]:
            patches.append((end, zlib.crc32(chunk).to_bytes(4).hex()))
    return patches


def patched(raw: bytes, patches: list[Patch]) -> bytes:
    content = bytearray(raw)
    for offset, written in patches:
        replacement = bytes.fromhex(written)
        content[offset : offset + len(replacement)] = replacement
    return bytes(content)


def _places(raw: bytes, secret: str) -> Iterator[tuple[int, int]]:
    """Yields the offset and the length of each occurrence."""
    for before, spelling, after in _spellings(secret):
        wanted = before + spelling + after
        position = raw.find(wanted)
        while position >= 0:
            yield position + len(before), len(spelling)
            position = raw.find(wanted, position + 1)


def _spellings(secret: str) -> set[tuple[bytes, bytes, bytes]]:
    """Returns the ways in which nodes write it, each between the bytes that must stand around it."""
    in_json = {_escaped(secret), json.dumps(secret, ensure_ascii=False)[1:-1]}
    if len(secret) >= SHORTEST_ECHO:
        surroundings = [("", "")]
    else:  # only as a whole JSON value, or it would be found among the pixels
        surroundings = [(f"{lead}{quote}", quote) for lead in (": ", ", ", "[") for quote in ('"', '\\"')]
    texts = {secret, *in_json, *map(_escaped, in_json)}  # some nodes put JSON into JSON
    return {
        (before.encode(encoding), text.encode(encoding, "replace"), after.encode(encoding))
        for before, after in surroundings
        for text in texts
        for encoding in ("utf-8", "utf-16-le", "utf-16-be")
    }


def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1]


def _png_chunks(raw: bytes) -> Iterator[tuple[int, int]]:
    """Yields the span that each chunk's checksum covers: its kind and its data."""
    position = len(_PNG)
    while position + 12 <= len(raw):
        end = position + 8 + int.from_bytes(raw[position : position + 4])
        yield position + 4, end
        position = end + 4


def _unpacked_text(chunk: bytes) -> bytes:
    """Returns the text of a compressed chunk, and nothing for any other."""
    if not chunk.startswith((b"zTXt", b"iTXt")):
        return b""
    after_keyword = chunk.partition(b"\0")[2]
    packed = after_keyword[1:]
    if chunk.startswith(b"iTXt"):  # two flags, a language and a translated keyword come first
        packed = after_keyword[2:].split(b"\0", 2)[-1]
    try:
        return zlib.decompressobj().decompress(packed, _LARGEST_TEXT)
    except zlib.error:
        return b""
