"""The small forms of an example: a poster, a still for cards, and a few silent seconds of what moves."""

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
from .playable import PICTURES, Playable
from .thumbnail import as_webp, open_image, shrunk

if TYPE_CHECKING:
    from av import VideoCodecContext, VideoFrame
    from av.container import InputContainer

# FFmpeg's own decoders leave transparency out.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# Small enough for a first screen of cards, four of them moving, to stay under 500 KB.
_STILL_EDGE, _STILL_BYTES = 400, 14_000
_CLIP_EDGE, _CLIP_BYTES, _CLIP_SECONDS, _CLIP_RATE = 352, 36_000, 3, 10
_PIXELS_TO_DECODE = 250_000_000  # the clip of a huge video is shorter, so that it fits a helper's budget

_Timed = tuple[float, Image.Image]


@dataclass(frozen=True)
class Renditions:
    """All None for audio."""

    width: int | None = None
    height: int | None = None
    poster: bytes | None = None  # as a thumbnail is
    still: bytes | None = None
    clip: bytes | None = None


def render(example: Playable, what: str) -> Renditions:
    if example.media_type.startswith("audio/"):
        return Renditions()
    if example.media_type.startswith("video/"):
        return _render_video(example.data, what)
    with open_image(example.data, what, list(PICTURES)) as image:
        clip = _clip(_picture_frames(image)) if getattr(image, "is_animated", False) else None
    with open_image(example.data, what, list(PICTURES)) as image:
        lies_on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return _with_stills(image, (image.height, image.width) if lies_on_its_side else image.size, clip)


def _render_video(raw: bytes, what: str) -> Renditions:
    with recordings.opened(io.BytesIO(raw), recordings.container_of(raw) or "", what) as media:
        frames = _video_frames(media)
        first = next(frames, None)
        if first is None:
            raise InvalidApp(f"{what} has no frame that can be decoded")
        frame = first[1]
        size = (frame.height, frame.width) if frame.rotation % 180 else (frame.width, frame.height)
        poster = _as_picture(frame)
        later = ((seconds, _as_picture(frame)) for seconds, frame in frames)
        clip = _clip(chain([(0.0, poster.copy())], later))
    return _with_stills(poster, size, clip)


def _with_stills(image: Image.Image, size: tuple[int, int], clip: bytes | None) -> Renditions:
    poster = shrunk(image, THUMBNAIL_EDGE)
    return Renditions(*size, as_webp(poster), _still(poster), clip)


def _still(poster: Image.Image) -> bytes:
    edge = _STILL_EDGE
    while len(still := as_webp(shrunk(poster.copy(), edge), _STILL_BYTES)) > 2 * _STILL_BYTES:
        edge = edge * 3 // 4
    return still


def _picture_frames(image: Image.Image) -> Iterator[_Timed]:
    seconds = 0.0
    for count, frame in enumerate(ImageSequence.Iterator(image)):
        if seconds >= _CLIP_SECONDS or count * frame.width * frame.height > _PIXELS_TO_DECODE:
            return
        yield seconds, frame.convert("RGBA")
        # Browsers show a frame of 10 ms or less for 100.
        seconds += shown / 1000 if (shown := frame.info.get("duration", 0)) > 10 else 0.1


def _video_frames(media: "InputContainer") -> Iterator[tuple[float, "VideoFrame"]]:
    """Yields the frames that a clip shows, each with its time."""
    import av

    video = media.streams.video[0]
    decoder = video.codec_context
    if recordings.is_transparent(video) and decoder.name in _ALPHA_DECODERS:
        decoder = cast("VideoCodecContext", av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r"))
    decoder.thread_count = 1
    decoder.options = {"max_pixels": str(recordings.MAX_FRAME_PIXELS)}
    decoded = (frame for packet in media.demux(video) for frame in decoder.decode(packet))
    start = None
    due = 0.0
    for count, frame in enumerate(decoded):
        time = float((frame.pts or 0) * (video.time_base or 0))
        if start is None:
            start = time
        seconds = time - start
        if seconds >= _CLIP_SECONDS or count * frame.width * frame.height > _PIXELS_TO_DECODE:
            return
        if seconds >= due:
            due = (int(seconds * _CLIP_RATE) + 1) / _CLIP_RATE
            yield seconds, frame


def _as_picture(frame: "VideoFrame") -> Image.Image:
    """Returns it upright. It is shrunk first, since a few whole 8K pictures would use up a helper's memory."""
    scale = min(1.0, 2 * THUMBNAIL_EDGE / max(frame.width, frame.height))
    size = (max(1, round(frame.width * scale)), max(1, round(frame.height * scale)))
    plane = frame.reformat(*size, "rgba", interpolation="AREA", threads=1).planes[0]
    picture = Image.frombytes("RGBA", size, bytes(plane), "raw", "RGBA", plane.line_size)
    if not any(component.is_alpha for component in frame.format.components):
        picture = picture.convert("RGB")
    return picture.rotate(frame.rotation, expand=True)


def _opaque(image: Image.Image) -> Image.Image:
    """A clip has no transparency, and any colour can lie under a transparent pixel."""
    backdrop = Image.new("RGBA", image.size, "grey")
    return Image.alpha_composite(backdrop, image.convert("RGBA")).convert("RGB")


def _clip(timed: Iterable[_Timed]) -> bytes | None:
    """As WebM. None if nothing moves, or too little of it fits."""
    import av

    frames: dict[int, Image.Image] = {}
    for seconds, image in timed:
        if (tick := int(seconds * _CLIP_RATE)) not in frames:
            image.thumbnail((_CLIP_EDGE, _CLIP_EDGE), Image.Resampling.BILINEAR)
            frames[tick] = _opaque(image)
    if len(frames) < 2:
        return None
    clip = io.BytesIO()
    with av.open(clip, "w", "webm", container_options={"fflags": "+bitexact"}) as output:
        rates = dict.fromkeys(("b", "minrate", "maxrate", "bufsize"), str(_CLIP_BYTES * 7 // _CLIP_SECONDS))
        quick = {"deadline": "realtime", "cpu-used": "7", "threads": "1"}
        stream = output.add_stream("libvpx-vp9", _CLIP_RATE, rates | quick)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = (max(2, side - side % 2) for side in frames[0].size)
        packets = []
        for tick, image in frames.items():
            frame = av.VideoFrame.from_image(image)  # type: ignore[no-untyped-call]
            frame = frame.reformat(stream.width, stream.height, "yuv420p", threads=1)
            frame.pts, frame.time_base = tick, Fraction(1, _CLIP_RATE)
            packets += stream.encode(frame)
        packets += stream.encode()
        fitting = sum(total <= _CLIP_BYTES for total in accumulate(packet.size for packet in packets))
        output.mux(packets[:fitting])  # an encoder overshoots on noise
    return clip.getvalue() if fitting > 1 else None
