"""An example becomes a file that browsers play, without its metadata. The client and the registry both do this."""

import io
from typing import TYPE_CHECKING, NamedTuple

from PIL import GifImagePlugin

from ..bundle.errors import InvalidApp, TooLarge
from ..bundle.limits import MAX_EXAMPLE_BYTES
from ..bundle.sizes import in_mib
from . import metadata, recordings
from .containers import picture_format
from .thumbnail import STILL_FORMATS

if TYPE_CHECKING:
    from av import VideoCodecContext

PICTURE_FORMATS = (*STILL_FORMATS, str(GifImagePlugin.GifImageFile.format))

# A recording goes into the first format that holds all of its codecs.
_VIDEO_CODECS = {
    "webm": {"vp8", "vp9", "av1", "opus", "vorbis"},
    "mp4": {"h264", "vp9", "av1", "aac", "mp3", "opus", "flac"},
}
_AUDIO_CODECS = {
    "mp3": {"mp3"},
    "flac": {"flac"},
    "ogg": {"opus", "vorbis"},
    "mp4": {"aac"},
    "wav": {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le"},
}
_VIDEO_ADVICE = "save it as H.264 or VP9, for instance with: ffmpeg -i FILE -pix_fmt yuv420p example.mp4"
_AUDIO_ADVICE = "save it as MP3, FLAC or Opus, for instance with: ffmpeg -i FILE example.mp3"


class Playable(NamedTuple):
    data: bytes
    media_type: str


def make_playable(raw: bytes, what: str) -> Playable:
    """Return the file as it is stored and served, or raise `InvalidApp` with advice on how to save it."""
    if len(raw) > MAX_EXAMPLE_BYTES:
        raise TooLarge(f"{what} is larger than {in_mib(MAX_EXAMPLE_BYTES)}: make it shorter or smaller")
    container = recordings.container_of(raw)
    if container:
        return _playable_recording(raw, container, what)
    picture = picture_format(raw)
    if picture is None:
        raise InvalidApp(f"{what} is not what browsers show: save it as PNG, JPEG, WebP, GIF, MP4, WebM, MP3 or FLAC")
    if picture == "GIF":
        return Playable(metadata.gif_without_metadata(raw, what), "image/gif")
    return Playable(metadata.without_metadata(raw, what), f"image/{picture.lower()}")


def _playable_recording(raw: bytes, container: str, what: str) -> Playable:
    with recordings.open_recording(io.BytesIO(raw), container, what) as media:
        tracks = recordings.tracks_of(media, what)
        codecs = {track.codec_context.codec.canonical_name if track.codec_context else "unknown" for track in tracks}
        videos = [video.codec_context for video in media.streams.video if video in tracks and video.codec_context]
        _check_videos(videos, what)
        is_video = any(track.type == "video" for track in tracks)
        pcm_codecs = {track.codec_context.name for track in tracks if recordings.is_pcm(track)}

    # Cameras and editors save uncompressed sound, which browsers play only from a plain WAV.
    pcm_encoder = None
    is_plain_wav = not is_video and pcm_codecs <= _AUDIO_CODECS["wav"]
    if pcm_codecs and not is_plain_wav:
        pcm_encoder = _choose_pcm_encoder(codecs, is_video)
        codecs -= pcm_codecs
        codecs.add(pcm_encoder.removeprefix("lib"))

    output_format = _choose_format(codecs, is_video, what)
    kind = "video" if is_video else "audio"
    subtype = "mpeg" if output_format == "mp3" else output_format
    return Playable(recordings.remux(raw, container, output_format, what, pcm_encoder), f"{kind}/{subtype}")


def _check_videos(videos: list["VideoCodecContext"], what: str) -> None:
    if any(video.width * video.height > recordings.MAX_FRAME_PIXELS for video in videos):
        raise InvalidApp(f"{what} is larger than 8K: make it smaller")
    if any(video.name == "h264" and video.pix_fmt not in ("yuv420p", "yuvj420p") for video in videos):
        raise InvalidApp(f"{what} is H.264 in a colour format that phones do not play: {_VIDEO_ADVICE}")


def _choose_pcm_encoder(codecs: set[str], is_video: bool) -> str:
    if not is_video:
        return "pcm_s24le"
    if codecs & _VIDEO_CODECS["webm"]:
        return "libopus"
    return "aac"


def _choose_format(codecs: set[str], is_video: bool, what: str) -> str:
    formats = _VIDEO_CODECS if is_video else _AUDIO_CODECS
    for name, supported in formats.items():
        if codecs <= supported:
            return name
    advice = _VIDEO_ADVICE if is_video else _AUDIO_ADVICE
    raise InvalidApp(f"{what} is {' with '.join(sorted(codecs))}, which not every browser plays: {advice}")
