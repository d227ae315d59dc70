"""Video and sound are opened and copied here, with FFmpeg.

FFmpeg is always told the container, or it would also take playlists, which name other files and URLs.
PyAV is imported inside each function, since it is slow to load and seldom needed.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any, NoReturn

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_PIXELS

if TYPE_CHECKING:
    from av import AudioStream, Packet
    from av.container import InputContainer, OutputContainer
    from av.stream import Stream

MAX_FRAME_PIXELS = 8192 * 4352  # cinema's 8K, as decoders round it up
SUFFIXES: dict[str, tuple[str, ...]] = {
    "mp4": (".mp4", ".mov", ".m4a"),
    "matroska": (".webm", ".mkv"),
    "flac": (".flac",),
    "ogg": (".ogg", ".opus"),
    "mp3": (".mp3",),
    "wav": (".wav",),
}
_SIGNATURES = {
    "mp4": rb"....ftyp",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "flac": rb"fLaC",
    "ogg": rb"OggS",
    "mp3": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "wav": rb"RIFF....WAVE",
}
# These pictures are packed as an MP4 is, and FFmpeg would take them for a video of one frame.
_PICTURE_BRANDS = {"an AVIF": rb"....ftypavi[fs]", "a HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)"}


def container_of(start: bytes) -> str | None:
    """Return FFmpeg's name for the container of a file that starts with these bytes, or None for no recording.

    A FLAC behind an ID3 tag passes for an MP3 if `start` ends inside the tag.
    """
    if start.startswith(b"fLaC", _id3_length(start)):
        return "flac"
    for container, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return container
    return None


def _id3_length(start: bytes) -> int:
    if not start.startswith(b"ID3") or len(start) < 10:
        return 0
    length = 0
    for byte in start[6:10]:  # seven bits each
        length = length * 128 + byte % 128
    has_footer = start[5] & 0x10
    return length + (20 if has_footer else 10)


@contextmanager
def open_recording(file: IO[bytes], container: str, what: str) -> Iterator["InputContainer"]:
    """Open a recording to read. FFmpeg's failures inside the block become `InvalidApp` too."""
    import av

    start = file.read(16)
    for name, signature in _PICTURE_BRANDS.items():
        if re.match(signature, start, re.DOTALL):
            raise InvalidApp(f"{what} is {name} picture: save it as PNG, JPEG or WebP")
    file.seek(_id3_length(start))
    if file.read(4) == b"fLaC":
        container = "flac"
    file.seek(0)
    try:
        with av.open(file, "r", container, io_open=_refuse_other_file, metadata_errors="replace") as media:
            yield media
    except av.FFmpegError as error:
        raise InvalidApp(f"{what} is damaged or cut short: {error.strerror}") from None


def _refuse_other_file(*_: Any) -> NoReturn:
    raise InvalidApp("the recording refers to another file")


def first_frame(media: "InputContainer") -> bytes | None:
    """Return the first frame as a JPEG, if there is one that can be decoded."""
    import av

    if not media.streams.video:
        return None
    video = media.streams.video[0]
    with suppress(av.FFmpegError, StopIteration):
        if not video.codec_context or not 0 < video.width * video.height <= MAX_FRAME_PIXELS:
            return None
        image = next(media.decode(video)).to_image()  # type: ignore[no-untyped-call]
        if image.width * image.height > MAX_PIXELS:
            image = image.reduce(2)
        picture = io.BytesIO()
        image.save(picture, "JPEG", quality=95)
        return picture.getvalue()
    return None


def tracks_of(media: "InputContainer", what: str) -> list["Stream"]:
    """Return the video and sound streams, of which there must be one. Cover art does not count."""
    from av.stream import Disposition

    tracks = []
    for stream in media.streams:
        if stream.type in ("video", "audio") and not stream.disposition & Disposition.attached_pic:
            tracks.append(stream)
    if not tracks:
        raise InvalidApp(f"{what} has neither video nor sound")
    return tracks


def is_transparent(track: "Stream") -> bool:
    """A WebM's transparency is stored beside its frames, and players use it only if this tag says so."""
    return any(name.lower() == "alpha_mode" and value == "1" for name, value in track.metadata.items())


def is_pcm(track: "Stream") -> bool:
    """Say whether the track is uncompressed sound."""
    return track.codec_context is not None and track.codec_context.name.startswith("pcm_")


def remux(raw: bytes, container: str, output_format: str, what: str, pcm_encoder: str | None = None) -> bytes:
    """Copy a recording's video and sound, and nothing else, into a new file of `output_format`.

    With `pcm_encoder`, uncompressed sound is encoded on the way.
    """
    import av

    options = {"fflags": "+bitexact"}  # or FFmpeg adds random ids and its version
    if container == "mp3":
        options["id3v2_version"] = "0"
    bare = io.BytesIO()
    has_content = False
    with open_recording(io.BytesIO(raw), container, what) as media:
        tracks = tracks_of(media, what)
        to_encode = [track for track in tracks if pcm_encoder and is_pcm(track)]
        with av.open(bare, "w", output_format, container_options=options) as output:
            copies = {}
            for track in tracks:
                encoder = pcm_encoder if track in to_encode else None
                try:
                    copies[track.index] = _add_track(output, track, encoder)
                except ValueError:
                    raise InvalidApp(f"{what} has a track of a kind that cannot be copied") from None
            for packet in media.demux(tracks):
                if packet.size:
                    has_content = True
                if packet.stream in to_encode:
                    _encode(packet, copies[packet.stream.index], output)
                elif packet.size:  # an empty one ends each track
                    packet.stream = copies[packet.stream.index]
                    output.mux(packet)
    if not has_content:
        raise InvalidApp(f"{what} has neither video nor sound")
    return bare.getvalue()


def _add_track(output: "OutputContainer", track: "Stream", encoder: str | None) -> Any:
    import av

    if encoder is None:
        copy = output.add_stream_from_template(track, opaque=True)
        if is_transparent(track):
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
