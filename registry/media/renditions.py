"""An example's renditions are a poster, a still for cards, and a few silent seconds of what moves."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, chain
from typing import TYPE_CHECKING, cast

from PIL import ExifTags, Image, ImageSequence

from ..bundle.errors import InvalidApp
from ..bundle.limits import THUMBNAIL_EDGE
from . import recordings
from .playable import PICTURE_FORMATS, Playable
from .thumbnail import as_webp, open_image, shrink

if TYPE_CHECKING:
    from av import VideoCodecContext, VideoFrame
    from av.container import InputContainer

# FFmpeg's own decoders leave transparency out.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# Small enough for a first screen of cards, four of them moving, to stay under 500 KB.
_STILL_EDGE = 400
_STILL_BYTES = 14_000
_CLIP_EDGE = 352
_CLIP_BYTES = 36_000
_CLIP_SECONDS = 3
_CLIP_RATE = 10  # frames a second
_PIXELS_TO_DECODE = 250_000_000  # the clip of a huge video is shorter, so that it fits a worker's budget

_TimedPicture = tuple[float, Image.Image]  # the time is in seconds from the start


@dataclass(frozen=True)
class Renditions:
    """Renditions holds an example's size and its small forms. Audio has none of them."""

    width: int | None = None
    height: int | None = None
    poster: bytes | None = None  # as large as a thumbnail
    still: bytes | None = None
    clip: bytes | None = None


def render(example: Playable, what: str) -> Renditions:
    if example.media_type.startswith("audio/"):
        return Renditions()
    if example.media_type.startswith("video/"):
        return _render_video(example.data, what)
    return _render_picture(example.data, what)


def _render_picture(raw: bytes, what: str) -> Renditions:
    clip = None
    with open_image(raw, what, PICTURE_FORMATS) as image:
        if getattr(image, "is_animated", False):
            clip = _make_clip(_picture_frames(image))
    with open_image(raw, what, PICTURE_FORMATS) as image:
        lies_on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        size = image.size
        if lies_on_its_side:
            size = (image.height, image.width)
        return _with_stills(image, size, clip)


def _render_video(raw: bytes, what: str) -> Renditions:
    container = recordings.container_of(raw) or ""
    with recordings.open_recording(io.BytesIO(raw), container, what) as media:
        frames = _video_frames(media)
        first = next(frames, None)
        if first is None:
            raise InvalidApp(f"{what} has no frame that can be decoded")
        _, first_frame = first
        size = (first_frame.width, first_frame.height)
        if first_frame.rotation % 180:
            size = (first_frame.height, first_frame.width)
        poster = _as_picture(first_frame)
        later_pictures = ((seconds, _as_picture(frame)) for seconds, frame in frames)
        clip = _make_clip(chain([(0.0, poster.copy())], later_pictures))
    return _with_stills(poster, size, clip)


def _with_stills(image: Image.Image, size: tuple[int, int], clip: bytes | None) -> Renditions:
    width, height = size
    poster = shrink(image, THUMBNAIL_EDGE)
    return Renditions(width, height, poster=as_webp(poster), still=_make_still(poster), clip=clip)


def _make_still(poster: Image.Image) -> bytes:
    edge = _STILL_EDGE
    while True:
        still = as_webp(shrink(poster.copy(), edge), _STILL_BYTES)
        if len(still) <= 2 * _STILL_BYTES:
            return still
        edge = edge * 3 // 4


def _picture_frames(image: Image.Image) -> Iterator[_TimedPicture]:
    seconds = 0.0
    for count, frame in enumerate(ImageSequence.Iterator(image)):
        if seconds >= _CLIP_SECONDS or count * frame.width * frame.height > _PIXELS_TO_DECODE:
            return
        yield seconds, frame.convert("RGBA")
        milliseconds = frame.info.get("duration", 0)
        if milliseconds <= 10:  # browsers show such a frame for longer
            milliseconds = 100
        seconds += milliseconds / 1000


def _video_frames(media: "InputContainer") -> Iterator[tuple[float, "VideoFrame"]]:
    """Yield the frames that a clip shows, each with its time."""
    import av

    video = media.streams.video[0]
    decoder = video.codec_context
    if recordings.is_transparent(video) and decoder.name in _ALPHA_DECODERS:
        decoder = cast("VideoCodecContext", av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r"))
    decoder.thread_count = 1
    decoder.options = {"max_pixels": str(recordings.MAX_FRAME_PIXELS)}
    decoded = chain.from_iterable(decoder.decode(packet) for packet in media.demux(video))
    start = None
    next_tick = 0.0
    for count, frame in enumerate(decoded):
        time = float((frame.pts or 0) * (video.time_base or 0))
        if start is None:
            start = time
        seconds = time - start
        if seconds >= _CLIP_SECONDS or count * frame.width * frame.height > _PIXELS_TO_DECODE:
            return
        if seconds >= next_tick:
            next_tick = (int(seconds * _CLIP_RATE) + 1) / _CLIP_RATE
            yield seconds, frame


def _as_picture(frame: "VideoFrame") -> Image.Image:
    """Return the frame upright. It is shrunk first, since a few whole 8K pictures would use up a worker's memory."""
    scale = min(1.0, 2 * THUMBNAIL_EDGE / max(frame.width, frame.height))
    size = (max(1, round(frame.width * scale)), max(1, round(frame.height * scale)))
    plane = frame.reformat(*size, "rgba", interpolation="AREA", threads=1).planes[0]
    picture = Image.frombytes("RGBA", size, bytes(plane), "raw", "RGBA", plane.line_size)
    if not any(component.is_alpha for component in frame.format.components):
        picture = picture.convert("RGB")
    return picture.rotate(frame.rotation, expand=True)


def _on_grey(image: Image.Image) -> Image.Image:
    """A clip has no transparency, and any colour can lie under a transparent pixel."""
    backdrop = Image.new("RGBA", image.size, "grey")
    return Image.alpha_composite(backdrop, image.convert("RGBA")).convert("RGB")


def _make_clip(pictures: Iterable[_TimedPicture]) -> bytes | None:
    """Return a WebM, or None if nothing moves or too little of it fits."""
    by_tick: dict[int, Image.Image] = {}
    for seconds, image in pictures:
        tick = int(seconds * _CLIP_RATE)
        if tick not in by_tick:
            image.thumbnail((_CLIP_EDGE, _CLIP_EDGE), Image.Resampling.BILINEAR)
            by_tick[tick] = _on_grey(image)
    if len(by_tick) < 2:
        return None
    return _encode_clip(by_tick)


def _encode_clip(by_tick: dict[int, Image.Image]) -> bytes | None:
    import av

    bit_rate = str(_CLIP_BYTES * 7 // _CLIP_SECONDS)
    steady_rate = dict.fromkeys(("b", "minrate", "maxrate", "bufsize"), bit_rate)
    quickly = {"deadline": "realtime", "cpu-used": "7", "threads": "1"}
    clip = io.BytesIO()
    with av.open(clip, "w", "webm", container_options={"fflags": "+bitexact"}) as output:
        # An animated picture of the same seconds would be many times as large.
        stream = output.add_stream("libvpx-vp9", _CLIP_RATE, steady_rate | quickly)
        assert isinstance(stream, av.VideoStream)
        stream.width = _even(by_tick[0].width)
        stream.height = _even(by_tick[0].height)
        packets = []
        for tick, image in by_tick.items():
            frame = av.VideoFrame.from_image(image)  # type: ignore[no-untyped-call]
            frame = frame.reformat(stream.width, stream.height, "yuv420p", threads=1)
            frame.pts = tick
            frame.time_base = Fraction(1, _CLIP_RATE)
            packets += stream.encode(frame)
        packets += stream.encode()
        # An encoder overshoots on noise, so the clip ends where its bytes run out.
        totals = accumulate(packet.size for packet in packets)
        fitting = [packet for packet, total in zip(packets, totals, strict=True) if total <= _CLIP_BYTES]
        output.mux(fitting)
    if len(fitting) < 2:
        return None
    return clip.getvalue()


def _even(side: int) -> int:
    return max(2, side - side % 2)
