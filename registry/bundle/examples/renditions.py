"""The small forms of an example: a poster, a still for cards, and a few silent seconds of what moves."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, chain

from PIL import ExifTags, Image, ImageSequence

from .. import recordings
from ..errors import InvalidApp
from ..limits import MAX_PIXELS, THUMBNAIL_EDGE
from ..thumbnail import as_webp, open_image, shrunk
from .playable import PICTURES, Playable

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
        frames = _video_frames(example.data, what)
        if (first := next(frames, None)) is None:
            raise InvalidApp(f"{what} has no frame that can be decoded")
        clip = _clip(chain([(0.0, first[1].copy())], frames))
        return _with_stills(first[1], first[1].size, clip)
    with open_image(example.data, what, list(PICTURES)) as image:
        clip = _clip(_picture_frames(image)) if getattr(image, "is_animated", False) else None
    with open_image(example.data, what, list(PICTURES)) as image:
        lies_on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return _with_stills(image, (image.height, image.width) if lies_on_its_side else image.size, clip)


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
        yield seconds, frame.convert("RGB")
        # Browsers show a frame of 10 ms or less for 100.
        seconds += shown / 1000 if (shown := frame.info.get("duration", 0)) > 10 else 0.1


def _video_frames(raw: bytes, what: str) -> Iterator[_Timed]:
    with recordings.opened(io.BytesIO(raw), recordings.container_of(raw[:16]) or "", what) as media:
        video, start, due = media.streams.video[0], None, 0.0
        video.codec_context.thread_count = 1
        video.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        for count, frame in enumerate(media.decode(video)):
            start = (frame.time or 0.0) if start is None else start
            seconds = (frame.time or 0.0) - start
            if seconds >= _CLIP_SECONDS or count * frame.width * frame.height > _PIXELS_TO_DECODE:
                return
            if seconds >= due:
                due = (int(seconds * _CLIP_RATE) + 1) / _CLIP_RATE
                picture = frame.to_image(threads=1)  # type: ignore[no-untyped-call]
                yield seconds, picture.rotate(frame.rotation, expand=True)


def _clip(timed: Iterable[_Timed]) -> bytes | None:
    """As WebM. None if nothing moves, or too little of it fits."""
    import av

    frames: dict[int, Image.Image] = {}
    for seconds, image in timed:
        if (tick := int(seconds * _CLIP_RATE)) not in frames:
            image.thumbnail((_CLIP_EDGE, _CLIP_EDGE), Image.Resampling.BILINEAR)
            frames[tick] = image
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
