"""What browsers play, without its metadata. The client and the registry both pass an example through this."""

import io
import re
from typing import NamedTuple

from PIL import GifImagePlugin

from ..bundle.errors import InvalidApp, TooLarge
from ..bundle.limits import MAX_EXAMPLE_BYTES, MIB
from . import metadata, recordings
from .thumbnail import open_image

PICTURES = {"PNG": rb"\x89PNG", "JPEG": rb"\xff\xd8\xff", "WEBP": rb"RIFF....WEBP"}
PICTURES[str(GifImagePlugin.GifImageFile.format)] = rb"GIF8[79]a"

# By format, the first that holds all of a file's codecs.
_VIDEO = {"webm": {"vp8", "vp9", "av1", "opus", "vorbis"}, "mp4": {"h264", "vp9", "av1", "aac", "mp3", "opus", "flac"}}
_AUDIO = {
    "mp3": {"mp3"},
    "flac": {"flac"},
    "ogg": {"opus", "vorbis"},
    "mp4": {"aac"},
    "wav": {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le"},
}
_TO_VIDEO = "save it as H.264 or VP9, for instance with: ffmpeg -i FILE -pix_fmt yuv420p example.mp4"
_TO_AUDIO = "save it as MP3, FLAC or Opus, for instance with: ffmpeg -i FILE example.mp3"
_GIF_TIMING, _GIF_LOOP = b"\x21\xf9", b"\x21\xff\x0bNETSCAPE2.0\x03"


class Playable(NamedTuple):
    data: bytes
    media_type: str


def playable(raw: bytes, what: str) -> Playable:
    if len(raw) > MAX_EXAMPLE_BYTES:
        raise TooLarge(f"{what} is larger than {MAX_EXAMPLE_BYTES // MIB} MiB: make it shorter or smaller")
    if container := recordings.container_of(raw):
        return _recording(raw, container, what)
    for name, mark in PICTURES.items():
        if re.match(mark, raw, re.DOTALL):
            bare = _gif(raw, what) if name == "GIF" else metadata.without_metadata(raw, what)
            return Playable(bare, f"image/{name.lower()}")
    raise InvalidApp(f"{what} is not what browsers show: save it as PNG, JPEG, WebP, GIF, MP4, WebM, MP3 or FLAC")


def _recording(raw: bytes, container: str, what: str) -> Playable:
    with recordings.opened(io.BytesIO(raw), container, what) as media:
        tracks = metadata.tracks_of(media, what)
        codecs = {track.codec_context.codec.canonical_name if track.codec_context else "unknown" for track in tracks}
        videos = [video.codec_context for video in media.streams.video if video in tracks and video.codec_context]
        if any(video.width * video.height > recordings.MAX_FRAME_PIXELS for video in videos):
            raise InvalidApp(f"{what} is larger than 8K: make it smaller")
        if any(video.name == "h264" and video.pix_fmt not in ("yuv420p", "yuvj420p") for video in videos):
            raise InvalidApp(f"{what} is H.264 in a colour format that phones do not play: {_TO_VIDEO}")
        is_video = any(track.type == "video" for track in tracks)
        pcm = {track.codec_context.name for track in tracks if metadata.is_pcm(track)}
    pcm_to = None
    if pcm and (is_video or not pcm <= _AUDIO["wav"]):  # as cameras and editors save it
        pcm_to = _encoder_for(codecs, is_video)
        codecs = codecs - pcm | {pcm_to.removeprefix("lib")}
    kind, formats, advice = ("video", _VIDEO, _TO_VIDEO) if is_video else ("audio", _AUDIO, _TO_AUDIO)
    if (into := next((name for name, held in formats.items() if codecs <= held), None)) is None:
        raise InvalidApp(f"{what} is {' with '.join(sorted(codecs))}, which not every browser plays: {advice}")
    return Playable(metadata.remuxed(raw, container, into, what, pcm_to), f"{kind}/{'mpeg' if into == 'mp3' else into}")


def _encoder_for(codecs: set[str], is_video: bool) -> str:
    """Returns what to make of uncompressed sound that browsers do not play."""
    if not is_video:
        return "pcm_s24le"
    return "libopus" if codecs & _VIDEO["webm"] else "aac"


def _gif(raw: bytes, what: str) -> bytes:
    """Its frames, their timing, and whether it loops."""
    with open_image(raw, what, ["GIF"]) as image:
        image.load()
    kept = [raw[: (position := 13 + _palette_bytes(raw[10]))]]
    try:
        while raw[position : position + 1] in (b",", b"!"):
            is_frame = raw.startswith(b",", position)
            end = position + (11 + _palette_bytes(raw[position + 9]) if is_frame else 2)
            while raw[end]:
                end += raw[end] + 1
            if is_frame or raw.startswith((_GIF_TIMING, _GIF_LOOP), position):
                kept.append(raw[position : end + 1])
            position = end + 1
    except IndexError:
        raise InvalidApp(f"{what} is cut short") from None
    return b"".join([*kept, b";"])


def _palette_bytes(flags: int) -> int:
    return 3 * (2 << (flags & 7)) if flags & 0x80 else 0
