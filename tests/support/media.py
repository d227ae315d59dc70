"""Animations and recordings with a workflow in their metadata, as ComfyUI saves them."""

import io
from functools import cache

import av
from PIL import Image

SECRET = "my private workflow"


def frames(count=6, size=(64, 48)):
    return [Image.new("RGB", size, (40 * number % 256, 90, 200)) for number in range(count)]


@cache
def animation(kind):
    first, *rest = frames()
    hidden = {"comment": SECRET} if kind == "GIF" else {"xmp": SECRET.encode()}
    first.save(saved := io.BytesIO(), kind, save_all=True, append_images=rest, duration=100, loop=0, **hidden)
    return saved.getvalue()


@cache
def recording(container, *codecs, pixels="yuv420p"):
    saved = io.BytesIO()
    with av.open(saved, "w", container, options={"movflags": "use_metadata_tags"}) as output:
        output.metadata["workflow"] = SECRET
        is_video = {codec: av.Codec(codec, "w").type == "video" for codec in codecs}
        streams = [output.add_stream(codec, 10 if is_video[codec] else 48_000) for codec in codecs]
        for stream in output.streams.video:
            stream.width, stream.height, stream.pix_fmt = 64, 48, pixels
        for stream in streams:
            made = map(av.VideoFrame.from_image, frames()) if stream.type == "video" else [_silence()]
            for frame in [*made, None]:
                output.mux(stream.encode(frame))
    return saved.getvalue()


def _silence():
    frame = av.AudioFrame("s16", "stereo", 9_600)
    frame.sample_rate, frame.pts = 48_000, 0
    frame.planes[0].update(bytes(frame.planes[0].buffer_size))
    return frame
