"""Takes out of a picture or recording all that is not its content. Nothing is encoded anew, so nothing is lost."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from PIL import ExifTags

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_PICTURE_PARTS
from . import recordings
from .thumbnail import open_image, orientation

if TYPE_CHECKING:
    from av import AudioStream, Packet
    from av.container import InputContainer, OutputContainer
    from av.stream import Stream

_PICTURE_TYPES = {"image/png": rb"\x89PNG", "image/jpeg": rb"\xff\xd8\xff", "image/webp": rb"RIFF....WEBP"}
_RECORDING_TYPES = {
    "mp4": "video/mp4",
    "matroska": "video/webm",
    "flac": "audio/flac",
    "ogg": "audio/ogg",
    "mp3": "audio/mpeg",
    "wav": "audio/wav",
}
_PNG_KEPT = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"gAMA", b"cHRM", b"sRGB", b"cICP"}
_WEBP_KEPT = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF"}
_WEBP_ALPHA_AND_ANIMATION, _WEBP_EXIF = 0x12, 0x08
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # one that has a length, or the end
_JFIF = b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"  # without a preview
# What FFmpeg writes into every file, whichever release the creator has.
_OWN_TAG = re.compile(
    r"(major_brand|vendor_id)=(.{4}|(\[0\]){4})|minor_version=\d+|compatible_brands=[\w ]{0,40}|language=und"
    r"|alpha_mode=1|handler_name=(Video|Sound)Handler|duration=[\d:.]+|encoder=(lav[fc][\w. -]{0,30}|ffmpeg)",
    re.IGNORECASE,
)


def without_metadata(raw: bytes, what: str) -> bytes:
    """The same input gives the same bytes. A picture keeps one tag, if it has it: which way is up."""
    if container := recordings.container_of(raw):
        dialect = "mov" if raw[4:12] == b"ftypqt  " else "webm" if b"\x42\x82\x84webm" in raw[:64] else container
        return remuxed(raw, container, dialect, what)
    if not _picture_type(raw):
        raise InvalidApp(f"{what} is not a PNG, JPEG, WebP, MP4, WebM, Matroska, FLAC, Ogg, MP3 or WAV file")
    exif = _orientation(raw, what)
    return (_png if raw.startswith(b"\x89") else _webp if raw.startswith(b"RIFF") else _jpeg)(raw, exif, what)


def has_metadata(raw: bytes, what: str) -> bool:
    """Whether `without_metadata` has something to take out. It refuses the same files."""
    if (container := recordings.container_of(raw)) is None:
        return without_metadata(raw, what) != raw
    if container == "flac" and raw.startswith(b"ID3"):
        return True
    # Not by its bytes, which differ between releases of FFmpeg.
    with recordings.opened(io.BytesIO(raw), container, what) as media:
        tags = [*media.metadata.items(), *(tag for stream in media.streams for tag in stream.metadata.items())]
        extras = len(tracks_of(media, what)) < len(media.streams) or bool(media.chapters())
        return extras or not all(_OWN_TAG.fullmatch(f"{name}={value}") for name, value in tags)


def media_type(start: bytes) -> str | None:
    """Of a file that `without_metadata` takes, by its first 16 bytes."""
    return _picture_type(start) or _RECORDING_TYPES.get(recordings.container_of(start) or "")


def _picture_type(start: bytes) -> str | None:
    return next((name for name, mark in _PICTURE_TYPES.items() if re.match(mark, start, re.DOTALL)), None)


def _orientation(raw: bytes, what: str) -> bytes:
    """As EXIF with that tag alone. Empty for a picture that is upright."""
    with open_image(raw, what) as image:
        turn = orientation(image, what)
    if not isinstance(turn, int) or not 2 <= turn <= 8:
        return b""
    return b"MM\0*" + struct.pack(">IHHHIH6x", 8, 1, ExifTags.Base.Orientation, 3, 1, turn)


def _png(raw: bytes, exif: bytes, what: str) -> bytes:
    kept, position = [], 8
    while (kind := raw[position + 4 : position + 8]) not in (b"", b"IEND"):
        end = position + 12 + int.from_bytes(raw[position : position + 4])
        if end > len(raw):
            raise InvalidApp(f"{what} is cut short")
        if kind in _PNG_KEPT:
            kept.append(raw[position:end])
        position = end
    if exif:
        kept.insert(1, _png_chunk(b"eXIf", exif))
    return b"".join([raw[:8], *kept, _png_chunk(b"IEND", b"")])


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)


def _jpeg(raw: bytes, exif: bytes, what: str) -> bytes:
    kept, position, in_scan, jfif = [], 2, False, b""
    while found := _JPEG_MARKER.search(raw, position):
        if in_scan:
            kept.append(raw[position : found.start()])
        if (code := found[0][1]) == 0xD9:  # previews and films can follow
            turn = b"\xff\xe1%bExif\0\0%b" % ((len(exif) + 8).to_bytes(2), exif) if exif else b""
            return b"".join([raw[:2], jfif, turn, *kept, found[0]])
        position, in_scan = found.end() + int.from_bytes(raw[found.end() : found.end() + 2]), code == 0xDA
        data = raw[found.end() + 2 : position]
        # JFIF's and Adobe's segments say how the colours are coded.
        if code == 0xE0 and data.startswith(b"JFIF\0"):
            jfif = _JFIF
        elif code == 0xEE and data.startswith(b"Adobe") and len(data) >= 12:
            kept.append(b"\xff\xee\0\x0e" + data[:12])
        elif code < 0xE0:
            kept.append(raw[found.start() : position])
    raise InvalidApp(f"{what} is cut short")


def _webp(raw: bytes, exif: bytes, what: str) -> bytes:
    kept, extended = [], raw[12:16] == b"VP8X"
    for kind, data in _webp_chunks(raw[12 : 8 + int.from_bytes(raw[4:8], "little")], what):
        if kind == b"VP8X":
            data = bytes([sum(data[:1]) & _WEBP_ALPHA_AND_ANIMATION | (_WEBP_EXIF if exif else 0)]) + data[1:10]
        elif kind == b"ANMF":  # a frame has chunks of its own
            data = data[:16] + b"".join(_riff_chunk(*part) for part in _webp_chunks(data[16:], what))
        kept.append(_riff_chunk(kind, data))
    return _riff_chunk(b"RIFF", b"".join([b"WEBP", *kept, _riff_chunk(b"EXIF", exif) if exif and extended else b""]))


def _webp_chunks(raw: bytes, what: str) -> Iterator[tuple[bytes, bytes]]:
    position = 0
    for _ in range(MAX_PICTURE_PARTS + 1):
        if position + 8 > len(raw):
            return
        kind, size = struct.unpack_from("<4sI", raw, position)
        if kind in _WEBP_KEPT:
            yield kind, raw[position + 8 : position + 8 + size]
        position += 8 + size + size % 2
    raise InvalidApp(f"{what} is made of more than {MAX_PICTURE_PARTS:,} parts")


def _riff_chunk(kind: bytes, data: bytes) -> bytes:
    return kind + len(data).to_bytes(4, "little") + data + bytes(len(data) % 2)


def remuxed(raw: bytes, container: str, dialect: str, what: str, pcm_to: str | None = None) -> bytes:
    """Its video and sound alone, in the format that FFmpeg calls `dialect`.

    With `pcm_to`, uncompressed sound is encoded by that encoder.
    """
    import av

    # Without `bitexact`, FFmpeg adds random ids and its version.
    options = {"fflags": "+bitexact", **({"id3v2_version": "0"} if container == "mp3" else {})}
    bare, packets = io.BytesIO(), 0
    with recordings.opened(io.BytesIO(raw), container, what) as media:
        tracks = tracks_of(media, what)
        with av.open(bare, "w", dialect, container_options=options) as output:
            encoded = [track for track in tracks if pcm_to and is_pcm(track)]
            try:
                copies = {
                    track.index: _add_track(output, track, pcm_to if track in encoded else None) for track in tracks
                }
            except ValueError:
                raise InvalidApp(f"{what} has a track of a kind that cannot be copied") from None
            for packet in media.demux(tracks):
                packets += bool(packet.size)
                if packet.stream in encoded:
                    _encode(packet, copies[packet.stream.index], output)
                elif packet.size:  # an empty one ends each track
                    packet.stream = copies[packet.stream.index]
                    output.mux(packet)
    if not packets:
        raise InvalidApp(f"{what} has neither video nor sound")
    return bare.getvalue()


def is_pcm(track: "Stream") -> bool:
    return track.codec_context is not None and track.codec_context.name.startswith("pcm_")


def _add_track(output: "OutputContainer", track: "Stream", encoder: str | None) -> Any:
    import av

    if encoder is None:
        copy = output.add_stream_from_template(track, opaque=True)
        if recordings.is_transparent(track):
            copy.metadata["alpha_mode"] = "1"
        return copy
    assert isinstance(track, av.AudioStream)
    if encoder.startswith("pcm_"):
        return output.add_stream(encoder, track.rate, layout=track.layout.name)
    return output.add_stream(encoder, 48_000, layout="stereo")  # which every encoder takes


def _encode(packet: "Packet[Any]", target: "AudioStream", output: "OutputContainer") -> None:
    for frame in packet.decode():
        output.mux(target.encode(frame))
    if not packet.size:
        output.mux(target.encode(None))


def tracks_of(media: "InputContainer", what: str) -> list["Stream"]:
    from av.stream import Disposition

    playing = (stream for stream in media.streams if stream.type in ("video", "audio"))
    if not (tracks := [stream for stream in playing if not stream.disposition & Disposition.attached_pic]):
        raise InvalidApp(f"{what} has neither video nor sound")
    return tracks
