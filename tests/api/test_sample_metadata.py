"""What a sample loses before it is published, and what it must keep."""

import io

import av
import pytest
from PIL import Image, ImageOps, ImageSequence, PngImagePlugin

from registry.bundle.errors import InvalidApp
from registry.media.metadata import has_metadata, without_metadata

PRIVATE = "Ada's kitchen"


def picture(kind, mode, frames):
    first, *rest = (Image.frombytes("RGBA", (8, 6), bytes(range(n, n + 192))).convert(mode) for n in range(frames))
    exif, text, file = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
    exif.update({0x0112: 6, 0x010E: PRIVATE})
    text.add_text("workflow", PRIVATE)
    tags = {"exif": exif, "pnginfo": text, "comment": PRIVATE, "xmp": PRIVATE.encode(), "icc_profile": PRIVATE.encode()}
    first.save(file, kind, save_all=bool(rest), append_images=rest, progressive=True, **tags)
    return file.getvalue() + PRIVATE.encode()


def pixels(raw):
    upright = [ImageOps.exif_transpose(frame) for frame in ImageSequence.Iterator(Image.open(io.BytesIO(raw)))]
    return [(frame.size, frame.convert("RGBA").tobytes()) for frame in upright]


def recording(container, codec):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        output.metadata["comment"] = PRIVATE
        if codec in ("h264", "libvpx-vp9"):
            track = output.add_stream(codec, 10, width=32, height=16)
            track.set_display_rotation(90)
            frames = [av.VideoFrame.from_image(Image.new("RGB", (32, 16), (40 * n, 0, 0))) for n in range(5)]
        else:
            track = output.add_stream(codec, 48_000, layout="mono")
            frames = [av.AudioFrame("s16", "mono", 9600)]
            frames[0].planes[0].update(bytes(range(200)) * 96)
            frames[0].sample_rate, frames[0].pts = 48_000, 0
        track.metadata["title"] = PRIVATE
        for frame in [*frames, None]:
            output.mux(track.encode(frame))
    return file.getvalue()


def played(raw):
    with av.open(io.BytesIO(raw)) as media:
        if media.streams.video:
            return [(frame.rotation, frame.to_image().tobytes()) for frame in media.decode()]
        return b"".join(bytes(frame.planes[0])[: frame.samples * frame.format.bytes] for frame in media.decode())


def stripped(raw):
    bare = without_metadata(raw, "it")
    assert PRIVATE.encode() in raw and PRIVATE.encode() not in bare
    assert has_metadata(raw, "it") and not has_metadata(bare, "it")
    assert without_metadata(raw, "it") == bare
    return bare


@pytest.mark.parametrize(
    "made",
    ["PNG RGBA 1", "PNG P 1", "PNG RGBA 3", "JPEG RGB 1", "JPEG CMYK 1", "MPO RGB 1", "WEBP RGBA 1", "WEBP RGBA 3"],
)
def test_a_picture_keeps_its_pixels_mask_frames_and_orientation(made):
    kind, mode, frames = made.split()
    raw = picture(kind, mode, int(frames))
    assert pixels(stripped(raw)) == pixels(raw)


@pytest.mark.parametrize(
    "made",
    [
        *("mp4 h264", "mov h264", "webm libvpx-vp9", "matroska h264"),
        *("ipod aac", "flac flac", "ogg libopus", "mp3 mp3", "wav pcm_s16le"),
    ],
)
def test_a_recording_plays_the_same(made):
    raw = recording(*made.split())
    assert played(stripped(raw)) == played(raw)


@pytest.mark.parametrize("raw", [b"", b"GIF89a", b"#EXTM3U\nother.mp4", b"fLaC junk", picture("PNG", "RGB", 1)[:60]])
def test_anything_else_is_refused(raw):
    for check in (without_metadata, has_metadata):
        with pytest.raises(InvalidApp, match=r"^the sample (is|has) "):
            check(raw, "the sample")
